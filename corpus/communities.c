/* Analysis of a social network: its clusters, its cores and its central members. */
#include "corpus.h"

typedef struct { int nodes, *start, *target; float *weight; } Network;

static inline int degree(const Network *g, int node) { return g->start[node + 1] - g->start[node]; }

long count_triangles(const Network *g) {
    long triangles = 0;
    for (int u = 0; u < g->nodes; u++)
        for (int e = g->start[u]; e < g->start[u + 1] && g->target[e] < u; e++) {
            int v = g->target[e];
            for (int i = g->start[u], j = g->start[v]; i < e && j < g->start[v + 1];) {
                if (g->target[i] < g->target[j]) i++;
                else if (g->target[i] > g->target[j]) j++;
                else triangles++, i++, j++;
            }
        }
    return triangles;
}

void peel_cores(int *core, const Network *g, int *queue) {
    for (int u = 0; u < g->nodes; u++) core[u] = degree(g, u);
    for (int level = 0, front = 0, back = 0; back < g->nodes; level++) {
        for (int u = 0; u < g->nodes; u++)
            if (core[u] == level) queue[back++] = u;
        for (; front < back; front++)
            for (int e = g->start[queue[front]]; e < g->start[queue[front] + 1]; e++) {
                int v = g->target[e];
                if (core[v] > level && --core[v] == level) queue[back++] = v;
            }
    }
}

void find_brokers(double *dependency, const Network *g, int source, int *depth, int *order,
                  double *paths) {
    for (int u = 0; u < g->nodes; u++) depth[u] = -1, paths[u] = dependency[u] = 0;
    int reached = 1;
    order[0] = source, depth[source] = 0, paths[source] = 1;
    for (int i = 0; i < reached; i++)
        for (int u = order[i], e = g->start[u]; e < g->start[u + 1]; e++) {
            int v = g->target[e];
            if (depth[v] < 0) depth[v] = depth[u] + 1, order[reached++] = v;
            if (depth[v] == depth[u] + 1) paths[v] += paths[u];
        }
    while (--reached > 0)
        for (int u = order[reached], e = g->start[u]; e < g->start[u + 1]; e++) {
            int v = g->target[e];
            if (depth[v] == depth[u] + 1)
                dependency[u] += paths[u] / paths[v] * (1 + dependency[v]);
        }
}

void move_for_modularity(int *community, const Network *g, const double *strength, double *volume,
                         double *pull, int *adjacent, double total) {
    for (int u = 0; u < g->nodes; u++) community[u] = u, volume[u] = strength[u];
    for (int u = 0; u < g->nodes; u++) {
        int found = 0, best = community[u];
        for (int e = g->start[u]; e < g->start[u + 1]; e++) {
            int c = community[g->target[e]];
            if (pull[c] == 0) adjacent[found++] = c;
            pull[c] += g->weight[e];
        }
        volume[best] -= strength[u];
        double best_gain = pull[best] - volume[best] * strength[u] / total;
        for (int i = 0; i < found; i++) {
            int c = adjacent[i];
            double gain = pull[c] - volume[c] * strength[u] / total;
            if (gain > best_gain) best_gain = gain, best = c;
            pull[c] = 0;
        }
        volume[best] += strength[u];
        community[u] = best;
    }
}

/* Searches from 64 sources at once, one in each bit. */
double harmonic_closeness(const Network *g, uint64_t *seen, uint64_t *frontier, uint64_t *next) {
    double closeness = 0;
    for (int u = 0; u < g->nodes; u++) seen[u] = frontier[u] = u < 64 ? (uint64_t)1 << u : 0;
    for (int distance = 1, arrivals = 1; arrivals; distance++) {
        arrivals = 0;
        for (int u = 0; u < g->nodes; u++) {
            uint64_t incoming = 0;
            if (~seen[u])
                for (int e = g->start[u]; e < g->start[u + 1]; e++)
                    incoming |= frontier[g->target[e]];
            next[u] = incoming & ~seen[u];
            seen[u] |= incoming;
            arrivals += __builtin_popcountll(next[u]);
        }
        closeness += (double)arrivals / distance;
        uint64_t *spare = frontier;
        frontier = next, next = spare;
    }
    return closeness;
}

void take_random_walks(int *walks, const Network *g, int count, int length, uint64_t seed) {
    for (int w = 0; w < count; w++)
        for (int step = 0, node = w; step < length; step++) {
            seed = seed * 6364136223846793005u + 1;
            *walks++ = node;
            if ((seed >> 24 & 255) < 38) node = w;
            else node = g->target[g->start[node] + ((seed >> 32) * degree(g, node) >> 32)];
        }
}

void repel_for_layout(float *restrict push, const float *x, const float *y, const float *mass,
                      int count) {
    for (int i = 0; i < 2 * count; i++) push[i] = 0;
    for (int u = 1; u < count; u++)
        for (int v = 0; v < u; v++) {
            float dx = x[u] - x[v], dy = y[u] - y[v];
            float force = mass[u] * mass[v] / (dx * dx + dy * dy + 0.01f);
            push[2 * u] += dx * force, push[2 * u + 1] += dy * force;
            push[2 * v] -= dx * force, push[2 * v + 1] -= dy * force;
        }
}

/* Members link to earlier ones, either close by or famous. Each list comes out sorted. */
SETUP static Network random_network(int nodes) {
    int *ends = NEW(int, 32 * nodes), count = 0, *start = NEW(int, nodes + 2);
    for (int u = 1; u < nodes; u++) {
        int famous = below(1 + below(1 + below(u))), links = 1 + below(1 + below(15));
        for (int v = famous; v < u && links-- >= 0;) {
            ends[count++] = u, ends[count++] = v;
            start[u + 2]++, start[v + 2]++;
            int gap = 1 + below(6);
            v = MAX(v, u - 4 * links - 8) + gap;
        }
    }
    for (int u = 0; u < nodes; u++) start[u + 2] += start[u + 1];
    Network g = {nodes, start, NEW(int, count), NEW(float, count)};
    for (int i = 0; i < count; i++) {
        int at = start[ends[i] + 1]++;
        g.target[at] = ends[i ^ 1];
        g.weight[at] = 1 + (ends[i] + ends[i ^ 1]) % 3;
    }
    return g;
}

SETUP int main(void) {
    int n = 6000, *out = NEW(int, 40000), *spare = NEW(int, n);
    Network g = random_network(n), part = g;
    part.nodes = n / 2;
    double *strength = NEW(double, n), *reals = NEW(double, 2 * n), *pull = NEW(double, n), sum = 0;
    float *places = random_floats(800), *mass = NEW(float, n), *push = NEW(float, 800);
    for (int u = 0; u < n; u++) {
        for (int e = g.start[u]; e < g.start[u + 1]; e++) strength[u] += g.weight[e];
        sum += strength[u];
        mass[u] = 1 + degree(&g, u);
    }
    uint64_t *bits = NEW(uint64_t, 3 * n);
    EACH_ROUND {
        RUN(9, count_triangles, &part);
        FILL(13, out, n, peel_cores, out, &g, spare);
        FILL(8, reals, n, find_brokers, reals, &g, 17, out, spare, reals + n);
        FILL(18, out, n, move_for_modularity, out, &g, strength, reals, pull, spare, sum);
        RUN(21, harmonic_closeness, &g, bits, bits + n, bits + 2 * n);
        FILL(28, out, 40000, take_random_walks, out, &g, 1000, 40, 7);
        FILL(15, push, 800, repel_for_layout, push, places, places + 400, mass, 400);
    }
}
