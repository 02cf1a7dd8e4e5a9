/* Geographic data: tracks, projections, spatial indexes and elevation rasters. */
#include "corpus.h"
#include <math.h>

enum { FANOUT = 16, NO_DATA = -32768 };

typedef struct { double x, y; } Point;
typedef struct { double west, south, east, north; } Extent;
typedef struct { double x, y, reading; } Station;

static inline double squared_gap(Point p, Point a, Point b) {
    double dx = b.x - a.x, dy = b.y - a.y, length = dx * dx + dy * dy;
    double t = length > 0 ? ((p.x - a.x) * dx + (p.y - a.y) * dy) / length : 0;
    t = t < 0 ? 0 : t > 1 ? 1 : t;
    double x = a.x + t * dx - p.x, y = a.y + t * dy - p.y;
    return x * x + y * y;
}

int simplify_track(Point *out, const Point *track, int count, double tolerance, int *ends) {
    int kept = 0, pending = 0, start = 0;
    out[kept++] = track[0];
    for (ends[pending++] = count - 1; pending > 0;) {
        int end = ends[pending - 1], farthest = 0;
        double worst = tolerance * tolerance;
        for (int i = start + 1; i < end; i++) {
            double gap = squared_gap(track[i], track[start], track[end]);
            if (gap > worst) {
                worst = gap;
                farthest = i;
            }
        }
        if (farthest) ends[pending++] = farthest;
        else out[kept++] = track[start = ends[--pending]];
    }
    return kept;
}

void index_along_hilbert_curve(uint32_t *keys, const Point *points, size_t count, Extent world) {
    for (size_t i = 0; i < count; i++) {
        uint32_t x = 65535 * (points[i].x - world.west) / (world.east - world.west);
        uint32_t y = 65535 * (points[i].y - world.south) / (world.north - world.south);
        uint32_t key = 0;
        for (uint32_t bit = 1 << 15; bit; bit >>= 1) {
            uint32_t east = (x & bit) != 0, north = (y & bit) != 0;
            key = key << 2 | (3 * east ^ north);
            if (north) continue;
            uint32_t turned = east ? ~x : x;
            x = east ? ~y : y;
            y = turned;
        }
        keys[i] = key;
    }
}

/* Level by level, the children of node n are FANOUT * n + 1 and those after it. */
long query_packed_tree(const Extent *nodes, int first_leaf, const Point *centres, int count,
                       double reach) {
    long found = 0;
    for (int q = 0; q < count; q++) {
        int stack[8 * FANOUT], depth = 0;
        for (stack[depth++] = 0; depth > 0;) {
            int first = FANOUT * stack[--depth] + 1;
            for (int child = first; child < first + FANOUT; child++) {
                const Extent *e = &nodes[child];
                if (e->east < centres[q].x - reach || e->west > centres[q].x + reach) continue;
                if (e->north < centres[q].y - reach || e->south > centres[q].y + reach) continue;
                if (child >= first_leaf) found++;
                else stack[depth++] = child;
            }
        }
    }
    return found;
}

void interpolate_stations(float *grid, int side, double pitch, const Station *stations, int count) {
    for (int row = 0; row < side; row++)
        for (int column = 0; column < side; column++) {
            double sum = 0, weights = 0;
            for (int s = 0; s < count; s++) {
                double dx = stations[s].x - column * pitch, dy = stations[s].y - row * pitch;
                double weight = 1 / (dx * dx + dy * dy + 1e-9);
                sum += weight * stations[s].reading;
                weights += weight;
            }
            grid[row * side + column] = sum / weights;
        }
}

void shade_relief(uint8_t *out, const int16_t *elevation, int width, int height, float pitch) {
    for (int y = 1; y < height - 1; y++) {
        const int16_t *row = elevation + y * width, *up = row - width, *down = row + width;
        for (int x = 1; x < width - 1; x++) {
            int window[9] = {up[x - 1], up[x], up[x + 1], row[x - 1], row[x], row[x + 1],
                             down[x - 1], down[x], down[x + 1]};
            for (int k = 0; k < 9; k++)
                if (window[k] == NO_DATA) window[k] = row[x];
            int falling = window[8] - window[0], rising = window[2] - window[6];
            float east = (falling + rising + 2 * (window[5] - window[3])) / (8 * pitch);
            float south = (falling - rising + 2 * (window[7] - window[1])) / (8 * pitch);
            float lit = (0.7071f + 0.5f * (east + south)) / sqrtf(1 + east * east + south * south);
            out[y * width + x] = lit > 0 ? (uint8_t)(1 + 254 * lit) : 1;
        }
    }
}

/* The map is a quadratic fitted to control points, with terms 1, x, y, xx, xy and yy. */
void rectify_raster(float *out, int side, const int16_t *in, int width, const double (*map)[6]) {
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++, out++) {
            double at[2];
            for (int k = 0; k < 2; k++)
                at[k] = map[k][0] + x * (map[k][1] + x * map[k][3] + y * map[k][4]) +
                        y * (map[k][2] + y * map[k][5]);
            *out = -1;
            if (at[0] < 0 || at[1] < 0 || at[0] >= width - 1 || at[1] >= width - 1) continue;
            int column = (int)at[0], row = (int)at[1];
            double u = at[0] - column, v = at[1] - row, sum = 0, weights = 0;
            for (int k = 0; k < 4; k++) {
                int value = in[(row + k / 2) * width + column + k % 2];
                if (value == NO_DATA) continue;
                double weight = (k % 2 ? u : 1 - u) * (k / 2 ? v : 1 - v);
                sum += weight * value;
                weights += weight;
            }
            if (weights > 1e-5) *out = sum / weights;
        }
}

SETUP static void divide(Extent *nodes, int node, int first_leaf) {
    if (node >= first_leaf) return;
    Extent e = nodes[node];
    double width = (e.east - e.west) / 4, height = (e.north - e.south) / 4;
    for (int k = 0; k < FANOUT; k++) {
        double x = e.west + k % 4 * width, y = e.south + k / 4 * height, size = 0.8 + uniform() / 3;
        nodes[FANOUT * node + 1 + k] = (Extent){x, y, x + size * width, y + size * height};
        divide(nodes, FANOUT * node + 1 + k, first_leaf);
    }
}

SETUP int main(void) {
    int n = 8000, side = 200, first_leaf = 1 + 16 + 256, *ends = NEW(int, n);
    Point *track = NEW(Point, n), *simple = NEW(Point, n), heading = {0, 0};
    for (int i = 1; i < n; i++) {
        heading.x = 0.95 * heading.x + 4 * uniform() - 2;
        heading.y = 0.95 * heading.y + 4 * uniform() - 2;
        track[i] = (Point){track[i - 1].x + heading.x, track[i - 1].y + heading.y};
    }
    Point *places = (Point *)random_doubles(2 * n);
    Station *stations = (Station *)random_doubles(3 * 60);
    Extent world = {0, 0, 1, 1}, *nodes = NEW(Extent, first_leaf + 4096);
    nodes[0] = world;
    divide(nodes, 0, first_leaf);
    int16_t *elevation = NEW(int16_t, side * side);
    float wave[400], *grid = NEW(float, side * side);
    for (int i = 0; i < 400; i++) wave[i] = 90 * sinf(i * 0.05f) + 25 * sinf(i * 0.23f);
    for (int i = 0; i < side * side; i++) {
        int metres = 200 + wave[i % side] + wave[i / side + i % side / 3] + below(8);
        elevation[i] = metres < 60 ? NO_DATA : metres;
    }
    const double map[2][6] = {{-9, 0.97, 0.12, 1e-5, 3e-5, 0}, {14, -0.11, 0.98, 0, 2e-5, -4e-5}};
    uint8_t *image = NEW(uint8_t, side * side);
    uint32_t *keys = NEW(uint32_t, n);
    EACH_ROUND {
        RUN(15, simplify_track, simple, track, n, 3, ends);
        FILL(18, keys, n, index_along_hilbert_curve, keys, places, n, world);
        RUN(22, query_packed_tree, nodes, first_leaf, places, 1500, 0.02);
        FILL(27, grid, 48 * 48, interpolate_stations, grid, 48, 1 / 48.0, stations, 60);
        FILL(23, image, side * side, shade_relief, image, elevation, side, side, 30);
        FILL(12, grid, side * side, rectify_raster, grid, side, elevation, side, map);
    }
}
