/* Walks over a random directed graph. */
#include "corpus.h"

typedef struct {
    int nodes, *first, *target, *length;
} Graph;

void breadth_first(int *depth, const Graph *g, int *queue) {
    memset(depth, -1, g->nodes * sizeof *depth);
    depth[0] = queue[0] = 0;
    for (int front = 0, back = 1; front < back; front++)
        for (int node = queue[front], e = g->first[node]; e < g->first[node + 1]; e++)
            if (depth[g->target[e]] < 0) {
                depth[g->target[e]] = depth[node] + 1;
                queue[back++] = g->target[e];
            }
}

typedef struct {
    int distance, node;
} Visit;

void shortest_paths(int *distance, const Graph *g, Visit *heap, int most_visits) {
    memset(distance, 0x7f, g->nodes * sizeof *distance);
    heap[1] = (Visit){distance[0] = 0, 0};
    for (int size = 1; size && most_visits--;) {
        Visit nearest = heap[1], last = heap[size--];
        int at = 1;
        for (int child; (child = 2 * at) <= size; at = child) {
            child += child < size && heap[child + 1].distance < heap[child].distance;
            if (heap[child].distance >= last.distance) break;
            heap[at] = heap[child];
        }
        heap[at] = last;
        if (nearest.distance > distance[nearest.node]) continue;
        for (int e = g->first[nearest.node]; e < g->first[nearest.node + 1]; e++) {
            Visit next = {nearest.distance + g->length[e], g->target[e]};
            if (next.distance >= distance[next.node]) continue;
            distance[next.node] = next.distance;
            for (at = ++size; at > 1 && heap[at / 2].distance > next.distance; at /= 2)
                heap[at] = heap[at / 2];
            heap[at] = next;
        }
    }
}

static inline int find_root(int *parent, int node) {
    while (parent[node] != node) node = parent[node] = parent[parent[node]];
    return node;
}

int count_components(const Graph *g, int *parent) {
    int components = g->nodes;
    for (int node = 0; node < g->nodes; node++) parent[node] = node;
    for (int node = 0; node < g->nodes; node++)
        for (int e = g->first[node]; e < g->first[node + 1]; e++) {
            int a = find_root(parent, node), b = find_root(parent, g->target[e]);
            if (a != b) parent[MAX(a, b)] = MIN(a, b), components--;
        }
    return components;
}

void spread_rank(float *next, const float *rank, const Graph *g) {
    for (int node = 0; node < g->nodes; node++) next[node] = 0.15f;
    for (int node = 0; node < g->nodes; node++) {
        float share = 0.85f * rank[node] / (g->first[node + 1] - g->first[node]);
        for (int e = g->first[node]; e < g->first[node + 1]; e++) next[g->target[e]] += share;
    }
}

void colour_greedily(int *colour, const Graph *g) {
    memset(colour, 0, g->nodes * sizeof *colour);
    for (int node = 0; node < g->nodes; node++) {
        unsigned taken = 1;
        for (int e = g->first[node]; e < g->first[node + 1]; e++)
            taken |= 1u << colour[g->target[e]];
        while (taken >> colour[node] & 1) colour[node]++;
    }
}

SETUP int main(void) {
    int n = 4000, *out = NEW(int, n), *queue = NEW(int, n), *first = rising_ints(n + 1, 10);
    Graph g = {n, first, random_ints(first[n], n), random_ints(first[n], 100)};
    Visit *heap = NEW(Visit, first[n] + 2);
    float *rank = random_floats(n), *next = NEW(float, n);
    EACH_ROUND {
        FILL(95, out, n, breadth_first, out, &g, queue);
        FILL(27, out, n, shortest_paths, out, &g, heap, 2000);
        RUN(36, count_components, &g, out);
        FILL(140, next, n, spread_rank, next, rank, &g);
        FILL(120, out, n, colour_greedily, out, &g);
    }
}
