/* Astronomy: tree gravity, gas particles, image stacks, light curves and radio data. */
#include "corpus.h"
#include <math.h>

enum { SUPPORT = 7, OVERSAMPLING = 8, PHASE_BINS = 200 };

/* Cells are in depth-first order, so opening one means going on to the next. */
typedef struct { float centre[3], mass, size_squared; int skip; } Cell;
typedef struct { float u, v, real, imaginary, weight; } Visibility;

void walk_gravity_tree(float (*pull)[3], float (*star)[3], int count, const Cell *tree, int cells,
                       float opening_squared, float softening) {
    for (int s = 0; s < count; s++) {
        float sum[3] = {0};
        for (int c = 0; c < cells;) {
            float d[3], r2 = 0;
            for (int k = 0; k < 3; k++) d[k] = tree[c].centre[k] - star[s][k], r2 += d[k] * d[k];
            if (tree[c].size_squared > opening_squared * r2) {
                c++;
                continue;
            }
            float inverse = 1 / sqrtf(r2 + softening);
            for (int k = 0; k < 3; k++) sum[k] += tree[c].mass * inverse * inverse * inverse * d[k];
            c = tree[c].skip;
        }
        for (int k = 0; k < 3; k++) pull[s][k] = sum[k];
    }
}

void gas_densities(double *density, double *response, float (*at)[3], const double *smoothing,
                   int count, const int *neighbours, int each) {
    for (int i = 0; i < count; i++) {
        double inverse = 1 / smoothing[i], norm = 8 / M_PI * inverse * inverse * inverse;
        density[i] = norm, response[i] = -3 * norm * inverse;
        for (int n = 0; n < each; n++) {
            const float *other = at[neighbours[i * each + n]];
            double dx = at[i][0] - other[0], dy = at[i][1] - other[1], dz = at[i][2] - other[2];
            double q = sqrt(dx * dx + dy * dy + dz * dz) * inverse, kernel, slope;
            if (q >= 1) continue;
            if (q < 0.5) kernel = 1 + 6 * q * q * (q - 1), slope = q * (18 * q - 12);
            else kernel = 2 * (1 - q) * (1 - q) * (1 - q), slope = -6 * (1 - q) * (1 - q);
            density[i] += norm * kernel;
            response[i] -= norm * inverse * (3 * kernel + q * slope);
        }
    }
}

void stack_with_clipping(float *out, const float *frames, int exposures, int pixels, float sigmas) {
    for (int p = 0; p < pixels; p++) {
        double low = -1e30, high = 1e30, mean = 0;
        for (int pass = 0, before = 0; pass < 5; pass++) {
            double sum = 0, squares = 0;
            int kept = 0;
            for (int e = 0; e < exposures; e++) {
                double value = frames[e * pixels + p];
                if (value < low || value > high) continue;
                sum += value, squares += value * value, kept++;
            }
            if (kept == before) break;
            before = kept, mean = sum / kept;
            double spread = sigmas * sqrt(squares / kept - mean * mean);
            low = mean - spread, high = mean + spread;
        }
        out[p] = mean;
    }
}

void search_transits(double *power, int trials, double first, double step, const double *time,
                     const double *dimming, int count, int longest) {
    for (int trial = 0; trial < trials; trial++) {
        double folded[PHASE_BINS] = {0}, frequency = first + trial * step, best = 0;
        int members[PHASE_BINS] = {0};
        for (int i = 0; i < count; i++) {
            double phase = time[i] * frequency;
            int bin = (int)(PHASE_BINS * (phase - (int)phase));
            folded[bin] += dimming[i], members[bin]++;
        }
        for (int start = 0; start < PHASE_BINS; start++) {
            double depth = 0;
            for (int width = 0, inside = 0; width < longest; width++) {
                int bin = (start + width) % PHASE_BINS;
                depth += folded[bin], inside += members[bin];
                if (inside < 5) continue;
                double signal = depth * depth / ((double)inside * (count - inside));
                if (signal > best) best = signal;
            }
        }
        power[trial] = sqrt(best);
    }
}

void grid_visibilities(float *grid, int side, const Visibility *in, int count, const float *taps) {
    for (int n = 0; n < count; n++) {
        int u = (int)in[n].u, v = (int)in[n].v;
        const float *across = taps + (int)((in[n].u - u) * OVERSAMPLING) * SUPPORT;
        const float *down = taps + (int)((in[n].v - v) * OVERSAMPLING) * SUPPORT;
        for (int y = 0; y < SUPPORT; y++) {
            float *row = grid + 2 * ((v + y - SUPPORT / 2) * side + u - SUPPORT / 2);
            for (int x = 0; x < SUPPORT; x++) {
                float share = in[n].weight * down[y] * across[x];
                row[2 * x] += share * in[n].real;
                row[2 * x + 1] += share * in[n].imaginary;
            }
        }
    }
}

void clean_image(float *residual, const float *dirty, const float *beam, int side, int components,
                 float gain) {
    memcpy(residual, dirty, side * side * sizeof *residual);
    while (components--) {
        int brightest = 0;
        float peak = 0;
        for (int i = 0; i < side * side; i++)
            if (fabsf(residual[i]) > peak) peak = fabsf(residual[i]), brightest = i;
        float flux = gain * residual[brightest];
        const float *shifted =
            beam + (side - brightest / side) * 2 * side + side - brightest % side;
        for (int y = 0; y < side; y++)
            for (int x = 0; x < side; x++)
                residual[y * side + x] -= flux * shifted[y * 2 * side + x];
    }
}

void dedisperse(float *series, int trials, int length, const uint8_t *spectra, int channels,
                int samples, const float *delay) {
    for (int trial = 0; trial < trials; trial++, series += length) {
        for (int t = 0; t < length; t++) series[t] = 0;
        for (int c = 0; c < channels; c++) {
            const uint8_t *late = spectra + c * samples + (int)(trial * delay[c] + 0.5f);
            for (int t = 0; t < length; t++) series[t] += late[t];
        }
    }
}

/* Scatters stars in a cube as it divides it, which leaves them clustered and in tree order. */
SETUP static int grow(Cell *tree, int at, float (*star)[3], int *stars, const float *centre,
                      float size, int depth) {
    int next = at + 1, before = *stars;
    for (int octant = 0; depth && octant < 8; octant++) {
        float inner[3];
        for (int k = 0; k < 3; k++) inner[k] = centre[k] + size * ((octant >> k & 1) - 0.5f) / 2;
        if (below(4)) next = grow(tree, next, star, stars, inner, size / 2, depth - 1);
    }
    if (next == at + 1) {
        for (int k = 0; k < 3; k++) star[*stars][k] = centre[k] + size * (uniform() - 0.5);
        centre = star[(*stars)++], size = 0;
    }
    tree[at] = (Cell){{centre[0], centre[1], centre[2]}, *stars - before, size * size, next};
    return next;
}

SETUP int main(void) {
    int stars = 0, each = 64, pixels = 4000, exposures = 16, points = 3000, side = 128, seen = 5000;
    float (*star)[3] = calloc(4096, sizeof *star), (*pull)[3] = calloc(4096, sizeof *pull);
    Cell *tree = NEW(Cell, 4681);
    int cells = grow(tree, 0, star, &stars, (float[]){0, 0, 0}, 1, 4);
    int *neighbours = NEW(int, stars * each);
    double *smoothing = random_doubles(stars), *out = NEW(double, 2 * stars);
    for (int i = 0; i < stars; i++) smoothing[i] = 0.3 + 0.1 * smoothing[i];
    for (int i = 0; i < stars * each; i++)
        neighbours[i] = (i / each + i % each + stars - each / 2) % stars;
    float *frames = random_floats(exposures * pixels), *image = NEW(float, side * side);
    for (int hit = 0; hit < 1000; hit++) frames[below(exposures * pixels)] += 30;
    double *time = NEW(double, points), *dimming = random_doubles(points);
    for (int i = 0; i < points; i++) time[i] = i * 0.0204, dimming[i] -= i % 170 < 6 ? 0 : 0.52;
    Visibility *in = NEW(Visibility, seen);
    for (int i = 0; i < seen; i++) {
        float radius = 5 + i / 100, angle = i / 100 * 2.4f + i % 100 * 0.004f;
        in[i] = (Visibility){64 + radius * cosf(angle), 64 + radius * sinf(angle), frames[i],
                             frames[seen + i], 1};
    }
    float *taps = random_floats(SUPPORT * OVERSAMPLING), *grid = NEW(float, 2 * side * side);
    float *beam = NEW(float, 4 * side * side), delay[128];
    for (int i = 0; i < 4 * side * side; i++) {
        int x = i % (2 * side) - side, y = i / (2 * side) - side;
        beam[i] = 4.0f / (4 + x * x + y * y);
    }
    uint8_t *spectra = random_bytes(128 * 1200, 64);
    for (int c = 0; c < 128; c++) delay[c] = c * (0.1f + c * 0.0005f);
    EACH_ROUND {
        FILL(19, (float *)pull, 3 * 600, walk_gravity_tree, pull, star, 600, tree, cells, 0.4f,
             1e-4f);
        FILL(5, out, stars, gas_densities, out, out + stars, star, smoothing, stars, neighbours,
             each);
        FILL(24, image, pixels, stack_with_clipping, image, frames, exposures, pixels, 2.5f);
        FILL(19, out, 30, search_transits, out, 30, 0.27, 0.001, time, dimming, points, 16);
        FILL(20, grid, 2 * side * side, grid_visibilities, grid, side, in, seen, taps);
        FILL(25, image, side * side, clean_image, image, frames, beam, side, 12, 0.1f);
        FILL(38, image, 8 * 1024, dedisperse, image, 8, 1024, spectra, 128, 1200, delay);
    }
}
