/* Splines and interpolation: of curves, surfaces, tables and scattered points. */
#include "corpus.h"
#include <math.h>

enum { MOST_DEGREE = 7, LATTICE = 17 };

void fit_natural_spline(double *bend, double *scratch, const double *x, const double *y, int n) {
    bend[0] = bend[n - 1] = scratch[0] = 0;
    for (int i = 1; i < n - 1; i++) {
        double before = x[i] - x[i - 1], after = x[i + 1] - x[i];
        double kink = (y[i + 1] - y[i]) / after - (y[i] - y[i - 1]) / before;
        double pivot = 2 * (before + after) - before * scratch[i - 1];
        scratch[i] = after / pivot;
        bend[i] = (6 * kink - before * bend[i - 1]) / pivot;
    }
    for (int i = n - 2; i > 0; i--) bend[i] -= scratch[i] * bend[i + 1];
}

void monotone_slopes(double *slope, const double *x, const double *y, int n) {
    for (int i = 1; i < n - 1; i++) {
        double before = x[i] - x[i - 1], after = x[i + 1] - x[i];
        double left = (y[i] - y[i - 1]) / before, right = (y[i + 1] - y[i]) / after;
        if (left * right <= 0) slope[i] = 0;
        else {
            double a = 2 * after + before, b = after + 2 * before;
            slope[i] = (a + b) / (a / left + b / right);
        }
    }
}

void evaluate_nurbs(double *points, int count, const double *knots, const double *control,
                    int controls, int degree) {
    double first = knots[degree], step = (knots[controls] - first) / count;
    for (int i = 0, span = degree; i < count; i++) {
        double t = first + i * step, basis[MOST_DEGREE + 1] = {1}, sum[4] = {0};
        while (t >= knots[span + 1]) span++;
        for (int d = 1; d <= degree; d++) {
            double carried = 0;
            for (int k = 0; k < d; k++) {
                double high = knots[span + k + 1], low = knots[span + k + 1 - d];
                double share = basis[k] / (high - low);
                basis[k] = carried + (high - t) * share;
                carried = (t - low) * share;
            }
            basis[d] = carried;
        }
        for (int k = 0; k <= degree; k++)
            for (int c = 0; c < 4; c++) sum[c] += basis[k] * control[4 * (span - degree + k) + c];
        for (int c = 0; c < 3; c++) points[3 * i + c] = sum[c] / sum[3];
    }
}

static inline float catmull_rom(const float *p, float t) {
    float cubic = 3 * (p[1] - p[2]) + p[3] - p[0], square = 2 * p[0] - 5 * p[1] + 4 * p[2] - p[3];
    return p[1] + 0.5f * t * (p[2] - p[0] + t * (square + t * cubic));
}

void regrid_bicubic(float *out, int side, const float *in, int width, const float *affine) {
    for (int row = 0; row < side; row++)
        for (int column = 0; column < side; column++) {
            float x = affine[0] * column + affine[1] * row + affine[2];
            float y = affine[3] * column + affine[4] * row + affine[5], lines[4];
            x = MAX(1, MIN(x, width - 3)), y = MAX(1, MIN(y, width - 3));
            int i = (int)x, j = (int)y;
            for (int k = 0; k < 4; k++)
                lines[k] = catmull_rom(in + (j + k - 1) * width + i - 1, x - i);
            out[row * side + column] = catmull_rom(lines, y - j);
        }
}

void interpolate_barycentric(double *out, const double *at, int count, const double *nodes,
                             const double *values, const double *weights, int n) {
    for (int i = 0; i < count; i++) {
        double above = 0, under = 0;
        int j = 0;
        for (; j < n && at[i] != nodes[j]; j++) {
            double term = weights[j] / (at[i] - nodes[j]);
            above += term * values[j];
            under += term;
        }
        out[i] = j < n ? values[j] : above / under;
    }
}

void look_up_tetrahedral(uint8_t *out, const uint8_t *in, int count, const uint8_t *table) {
    enum { X = 3 * LATTICE * LATTICE, Y = 3 * LATTICE, Z = 3 };
    for (int i = 0; i < count; i++, in += 3, out += 3) {
        const uint8_t *corner = table + (in[0] >> 4) * X + (in[1] >> 4) * Y + (in[2] >> 4) * Z;
        int x = in[0] & 15, y = in[1] & 15, z = in[2] & 15, first, second;
        if (x >= y) first = x >= z ? X : Z, second = y >= z ? X + Y : X + Z;
        else first = y >= z ? Y : Z, second = x >= z ? X + Y : Y + Z;
        int most = MAX(x, MAX(y, z)), least = MIN(x, MIN(y, z)), middle = x + y + z - most - least;
        for (int c = 0; c < 3; c++)
            out[c] = ((16 - most) * corner[c] + (most - middle) * corner[first + c] +
                      (middle - least) * corner[second + c] + least * corner[X + Y + Z + c] + 8) /
                     16;
    }
}

void sum_radial_basis(float *restrict out, const float *x, const float *y, int count,
                      const float *centres, int n, float shape) {
    for (int i = 0; i < count; i++) {
        float sum = 0;
        for (int j = 0; j < n; j++) {
            float dx = x[i] - centres[3 * j], dy = y[i] - centres[3 * j + 1];
            sum += centres[3 * j + 2] * sqrtf(dx * dx + dy * dy + shape * shape);
        }
        out[i] = sum;
    }
}

GENERATOR(double, rising, (i ? values[i - 1] : 0) + 0.2 + uniform())
GENERATOR(double, wandering, (i ? values[i - 1] : 0) + uniform() - 0.3)

SETUP int main(void) {
    int n = 60000, pixels = 30000, width = 128, side = 120;
    double *x = rising(n), *y = wandering(n), *out = NEW(double, n), *at = random_doubles(2000);
    double nodes[33], weights[33];
    for (int j = 0; j < 33; j++)
        nodes[j] = cos(M_PI * j / 32), weights[j] = (j & 1 ? -1 : 1) * (j % 32 ? 1 : 0.5);
    float *field = random_floats(width * width), *grid = NEW(float, side * side);
    float affine[] = {0.9f, 0.2f, -4, -0.2f, 0.9f, 20};
    uint8_t *colours = random_image(3 * pixels, 600), *mapped = NEW(uint8_t, 3 * pixels);
    uint8_t *table = random_bytes(3 * LATTICE * LATTICE * LATTICE, 256);
    EACH_ROUND {
        FILL(98, out, 4000, fit_natural_spline, out, out + 4000, x, y, 4000);
        FILL(6, out, n, monotone_slopes, out, x, y, n);
        FILL(64, out, 9000, evaluate_nurbs, out, 3000, x, at, 80, 3);
        FILL(17, grid, side * side, regrid_bicubic, grid, side, field, width, affine);
        FILL(50, out, 2000, interpolate_barycentric, out, at, 2000, nodes, y, weights, 33);
        FILL(17, mapped, 3 * pixels, look_up_tetrahedral, mapped, colours, pixels, table);
        FILL(30, grid, 500, sum_radial_basis, grid, field, field + 500, 500, field + 1000, 200,
             0.1f);
    }
}
