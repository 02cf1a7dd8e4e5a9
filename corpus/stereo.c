/* Depth from a pair of images, and optical flow between two frames. */
#include "corpus.h"

enum { DISPARITIES = 64 };

typedef struct { float *dx, *dy, *dt; } Gradients;

void census_transform(uint32_t *out, const uint8_t *in, int width, int height) {
    for (int y = 2; y < height - 2; y++)
        for (int x = 2; x < width - 2; x++) {
            const uint8_t *centre = in + y * width + x;
            uint32_t signature = 0;
            for (int v = -2; v <= 2; v++)
                for (int u = -2; u <= 2; u++)
                    if (u || v) signature = signature << 1 | (centre[v * width + u] < *centre);
            out[y * width + x] = signature;
        }
}

void fill_cost_volume(uint8_t *costs, const uint32_t *left, const uint32_t *right, int width,
                      int rows) {
    for (int y = 0; y < rows; y++, left += width, right += width)
        for (int x = 0; x < width; x++, costs += DISPARITIES) {
            int reach = MIN(x + 1, DISPARITIES);
            for (int d = 0; d < reach; d++) costs[d] = __builtin_popcount(left[x] ^ right[x - d]);
            for (int d = reach; d < DISPARITIES; d++) costs[d] = 24;
        }
}

void aggregate_along_path(int16_t *restrict out, const uint8_t *restrict costs, int length,
                          int16_t small_jump, int16_t large_jump) {
    int16_t previous[DISPARITIES + 2] = {0}, floor = 0;
    previous[0] = previous[DISPARITIES + 1] = 30000;
    for (int x = 0; x < length; x++, costs += DISPARITIES, out += DISPARITIES) {
        int16_t least = INT16_MAX, anywhere = floor + large_jump;
        for (int d = 0; d < DISPARITIES; d++) {
            int16_t nearby = MIN(previous[d], previous[d + 2]) + small_jump;
            out[d] = costs[d] + MIN(MIN(previous[d + 1], nearby), anywhere) - floor;
            least = MIN(least, out[d]);
        }
        memcpy(previous + 1, out, DISPARITIES * sizeof *out);
        floor = least;
    }
}

void track_points(float *flow, const int *points, int count, const float *first,
                  const float *second, int width, int radius) {
    for (int i = 0; i < count; i++) {
        float u = 0, v = 0;
        for (int step = 0; step < 4 && u * u + v * v < 16; step++) {
            int left = (int)(u + 8) - 8, top = (int)(v + 8) - 8;
            float a = u - left, b = v - top, xx = 1, xy = 0, yy = 1, xt = 0, yt = 0;
            for (int y = -radius; y <= radius; y++) {
                const float *p = first + points[i] + y * width;
                const float *q = second + points[i] + (y + top) * width + left;
                for (int x = -radius; x <= radius; x++) {
                    float dx = (p[x + 1] - p[x - 1]) / 2, dy = (p[x + width] - p[x - width]) / 2;
                    float dt = (1 - b) * ((1 - a) * q[x] + a * q[x + 1]) +
                               b * ((1 - a) * q[x + width] + a * q[x + width + 1]) - p[x];
                    xx += dx * dx, xy += dx * dy, yy += dy * dy, xt += dx * dt, yt += dy * dt;
                }
            }
            float determinant = xx * yy - xy * xy;
            u -= (yy * xt - xy * yt) / determinant;
            v -= (xx * yt - xy * xt) / determinant;
        }
        flow[2 * i] = u, flow[2 * i + 1] = v;
    }
}

void smooth_flow(float *next_u, float *next_v, const float *u, const float *v, const Gradients *g,
                 int width, int height, float stiffness) {
    for (int y = 1; y < height - 1; y++)
        for (int i = y * width + 1; i < (y + 1) * width - 1; i++) {
            float mean_u = 0.25f * (u[i - 1] + u[i + 1] + u[i - width] + u[i + width]);
            float mean_v = 0.25f * (v[i - 1] + v[i + 1] + v[i - width] + v[i + width]);
            float dx = g->dx[i], dy = g->dy[i];
            float error = (dx * mean_u + dy * mean_v + g->dt[i]) / (stiffness + dx * dx + dy * dy);
            next_u[i] = mean_u - dx * error;
            next_v[i] = mean_v - dy * error;
        }
}

void threshold_flow(float *next_u, float *next_v, const float *u, const float *v,
                    const Gradients *g, int count, float reach) {
    for (int i = 0; i < count; i++) {
        float dx = g->dx[i], dy = g->dy[i], slope = dx * dx + dy * dy;
        float residual = g->dt[i] + dx * u[i] + dy * v[i], step = 0;
        if (residual < -reach * slope) step = reach;
        else if (residual > reach * slope) step = -reach;
        else if (slope > 1e-6f) step = -residual / slope;
        next_u[i] = u[i] + step * dx;
        next_v[i] = v[i] + step * dy;
    }
}

GENERATOR(float, brightness, image[i], const uint8_t *image)
GENERATOR(float, half_way, (image[i] + image[i + 1]) * 0.5f, const float *image)
GENERATOR(float, differences, (a[i] - b[i]) * 0.5f, const float *a, const float *b)

SETUP int main(void) {
    int width = 320, height = 192, n = width * height, pixels = 10 * width, points[100];
    uint8_t *image = random_image(n + 2 * width, width), *costs = NEW(uint8_t, pixels * 64);
    uint32_t *census = NEW(uint32_t, n), *left = NEW(uint32_t, pixels);
    uint32_t *right = random_words(pixels);
    for (int i = 0; i < pixels; i++) right[i] >>= 8;
    int16_t *sums = NEW(int16_t, pixels * DISPARITIES);
    float *first = brightness(n + 2 * width, image), *second = half_way(n, first);
    float *u = random_floats(n + width), *v = u + width, *flow = NEW(float, 2 * n);
    Gradients g = {.dx = differences(n, first + 2, first), .dt = differences(n, second, first)};
    g.dy = differences(n, first + 2 * width, first);
    for (int i = 0; i < 100; i++) points[i] = (20 + i * 3 / 2) * width + 20 + below(width - 40);
    for (int i = 40; i < pixels; i++) left[i] = right[i - 8 - i / 50 % 32] ^ (below(256) << i % 16);
    EACH_ROUND {
        FILL(8, census, n, census_transform, census, image, width, height);
        FILL(13, costs, pixels * 64, fill_cost_volume, costs, left, right, width, 10);
        FILL(91, sums, pixels * 64, aggregate_along_path, sums, costs, pixels, 3, 20);
        FILL(30, flow, 200, track_points, flow, points, 100, first, second, width, 7);
        FILL(30, flow, 2 * n, smooth_flow, flow, flow + n, u, v, &g, width, height, 100);
        FILL(7, flow, 2 * n, threshold_flow, flow, flow + n, u, v, &g, n, 0.1f);
    }
}
