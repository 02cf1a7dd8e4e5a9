// Finding the stored vectors that are nearest to a query, exactly or nearly.
#include "corpus.h"
#include <algorithm>
#include <array>

namespace {

constexpr int dimensions = 64, subspaces = 16, centroids = 256, degree = 16;

using Point = std::array<float, 3>;
using Code = std::array<uint8_t, subspaces>;
using Links = std::array<int, degree>;

struct Candidate {
    float distance;
    int id;
    bool expanded;
};

struct ProximityGraph {
    const float *vectors;
    const Links *links;
    unsigned *visited, stamp;
};

inline float squared_distance(const float *a, const float *b, size_t width) {
    float sum = 0;
    for (size_t i = 0; i < width; i++) sum += (a[i] - b[i]) * (a[i] - b[i]);
    return sum;
}

} // namespace

extern "C" float fill_distance_tables(float *tables, const float *queries, int count,
                                      const float *codebooks, size_t width) {
    float *entry = tables;
    for (int q = 0; q < count; q++)
        for (int s = 0; s < subspaces; s++) {
            const float *part = queries + (q * subspaces + s) * width;
            for (int c = 0; c < centroids; c++)
                *entry++ = squared_distance(part, codebooks + (s * centroids + c) * width, width);
        }
    return entry[-1];
}

extern "C" size_t scan_product_codes(int *found, const Code *codes, size_t count,
                                     const float *table, float radius) {
    size_t hits = 0;
    for (size_t i = 0; i < count; i++) {
        float distance = 0;
        for (int s = 0; s < subspaces; s++) distance += table[s * centroids + codes[i][s]];
        if (distance < radius) found[hits++] = int(i);
    }
    return hits;
}

extern "C" float search_graph(ProximityGraph *graph, const float *queries, int count) {
    float total = 0;
    for (const float *query = queries; count-- > 0; query += dimensions) {
        std::array<Candidate, 24> beam;
        beam.fill({1e30f, 0, false});
        unsigned stamp = ++graph->stamp;
        for (size_t next = 0; next < beam.size();) {
            Candidate &nearest = beam[next++];
            if (nearest.expanded) continue;
            nearest.expanded = true;
            for (int id : graph->links[nearest.id]) {
                if (graph->visited[id] == stamp) continue;
                graph->visited[id] = stamp;
                float d = squared_distance(query, graph->vectors + id * dimensions, dimensions);
                if (d >= beam.back().distance) continue;
                size_t at = beam.size() - 1;
                for (; at > 0 && beam[at - 1].distance > d; at--) beam[at] = beam[at - 1];
                beam[at] = {d, id, false};
                next = std::min(next, at);
            }
        }
        total += beam[0].distance;
    }
    return total;
}

// The tree is implicit: each range has its splitting point in the middle.
extern "C" double search_kd_tree(const Point *tree, int size, const Point *queries, int count) {
    struct Range { int low, high, axis; float bound; };
    double total = 0;
    for (int q = 0; q < count; q++) {
        std::array<Range, 32> pending;
        pending[0] = {0, size, 0, 0};
        float best = 1e30f;
        for (int top = 1; top > 0;) {
            auto [low, high, axis, bound] = pending[--top];
            if (bound >= best) continue;
            while (low < high) {
                int middle = (low + high) / 2;
                best = std::min(best, squared_distance(queries[q].data(), tree[middle].data(), 3));
                float gap = queries[q][axis] - tree[middle][axis];
                axis = (axis + 1) % 3;
                if (gap < 0) pending[top++] = {middle + 1, high, axis, gap * gap}, high = middle;
                else pending[top++] = {low, middle, axis, gap * gap}, low = middle + 1;
            }
        }
        total += best;
    }
    return total;
}

extern "C" int match_descriptors(int *match, const uint8_t *ours, const uint8_t *theirs, int count,
                                 int length) {
    int accepted = 0;
    for (int i = 0; i < count; i++) {
        int best = INT32_MAX, second = INT32_MAX;
        for (int j = 0; j < count; j++) {
            int distance = 0;
            for (int k = 0; k < length; k++) {
                int gap = ours[i * length + k] - theirs[j * length + k];
                distance += gap * gap;
            }
            if (distance < best) second = best, best = distance, match[i] = j;
            else if (distance < second) second = distance;
        }
        if (best < 0.64f * second) accepted++;
        else match[i] = -1;
    }
    return accepted;
}

extern "C" uint32_t hash_by_hyperplanes(uint32_t *buckets, const float *vectors, int count,
                                        const float *planes, int bits) {
    uint32_t digest = 0;
    for (int i = 0; i < count; i++, vectors += dimensions) {
        std::array<float, 32> side{};
        for (int k = 0; k < dimensions; k++)
            for (int b = 0; b < bits; b++) side[b] += vectors[k] * planes[k * bits + b];
        uint32_t bucket = 0;
        for (int b = 0; b < bits; b++) bucket |= uint32_t(side[b] > 0) << b;
        digest += buckets[i] = bucket;
    }
    return digest;
}

extern "C" double nearest_series(const double *series, int length, const double *query,
                                 const int *order, int width) {
    double best = 1e300;
    for (int start = 0; start + width <= length; start++) {
        double level = series[start], distance = 0;
        for (int k = 0; k < width && distance < best; k++) {
            double gap = series[start + order[k]] - level - query[order[k]];
            distance += gap * gap;
        }
        best = std::min(best, distance);
    }
    return best;
}

GENERATOR(float, random_centred, uniform() - 0.5)
GENERATOR(double, random_walk, (i ? values[i - 1] : 0) + uniform() - 0.5)

SETUP static void plant(Point *tree, int size, int axis, Point low, Point high) {
    if (size == 0) return;
    Point &split = tree[size / 2], lower_end = high, upper_start = low;
    for (int k = 0; k < 3; k++)
        split[k] = low[k] + (high[k] - low[k]) * (k == axis ? 0.4 + 0.2 * uniform() : uniform());
    lower_end[axis] = upper_start[axis] = split[axis];
    plant(tree, size / 2, (axis + 1) % 3, low, lower_end);
    plant(tree + size / 2 + 1, (size - 1) / 2, (axis + 1) % 3, upper_start, high);
}

SETUP int main(void) {
    int n = 3000, coded = 12000, points = 16000, *found = NEW(int, coded), order[128];
    float *vectors = random_centred(n * dimensions), *queries = random_centred(40 * dimensions);
    float *tables = NEW(float, 8 * subspaces * centroids);
    Code *codes = NEW(Code, coded);
    for (int i = 0; i < coded; i++)
        for (uint8_t &part : codes[i]) part = below(centroids);
    Links *links = NEW(Links, n);
    for (int i = 0; i < n; i++)
        for (int &id : links[i]) id = (i + 1 + below(1 + below(n - 1))) % n;
    ProximityGraph graph{vectors, links, NEW(unsigned, n), 0};
    Point *tree = NEW(Point, points), *probes = NEW(Point, 2000);
    plant(tree, points, 0, {0, 0, 0}, {1, 1, 1});
    for (int i = 0; i < 2000; i++)
        for (float &coordinate : probes[i]) coordinate = uniform();
    uint8_t *descriptors = random_bytes(200 * 128, 120);
    uint32_t *buckets = NEW(uint32_t, n);
    double *series = random_walk(12000), *shape = random_walk(128);
    for (int k = 0; k < 128; k++) order[k] = 127 - k * 37 % 128;
    EACH_ROUND {
        RUN(100, fill_distance_tables, tables, queries, 8, vectors, dimensions / subspaces);
        RUN(89, scan_product_codes, found, codes, coded, tables, 8.5f);
        RUN(8, search_graph, &graph, queries, 40);
        RUN(5, search_kd_tree, tree, points, probes, 2000);
        RUN(25, match_descriptors, found, descriptors, descriptors + 60 * 128, 128, 128);
        RUN(50, hash_by_hyperplanes, buckets, vectors, 500, queries, 24);
        RUN(16, nearest_series, series, 12000, shape, order, 128);
    }
}
