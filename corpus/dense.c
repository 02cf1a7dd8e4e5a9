/* Dense matrices in row-major order: reflections, rotations and rearrangements. */
#include "corpus.h"

/* Reflects every column in the plane normal to v. */
void reflect_columns(double *a, int rows, int columns, const double *v) {
    double length = 0;
    for (int i = 0; i < rows; i++) length += v[i] * v[i];
    for (int j = 0; j < columns; j++) {
        double along = 0;
        for (int i = 0; i < rows; i++) along += v[i] * a[i * columns + j];
        along *= 2 / length;
        for (int i = 0; i < rows; i++) a[i * columns + j] -= along * v[i];
    }
}

void rotate_row_pairs(double *a, int rows, int columns, double cosine, double sine) {
    for (int i = 1; i < rows; i++) {
        double *upper = a + (i - 1) * columns, *lower = a + i * columns;
        for (int j = 0; j < columns; j++) {
            double kept = upper[j];
            upper[j] = cosine * kept + sine * lower[j];
            lower[j] = cosine * lower[j] - sine * kept;
        }
    }
}

void kronecker_product(float *out, const float *a, int n, const float *b, int m) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < m; k++)
                for (int l = 0; l < m; l++)
                    out[(i * m + k) * n * m + j * m + l] = a[i * n + j] * b[k * m + l];
}

void transpose_in_tiles(float *restrict out, const float *restrict in, int n) {
    enum { TILE = 16 };
    for (int top = 0; top < n; top += TILE)
        for (int left = 0; left < n; left += TILE)
            for (int i = top; i < MIN(top + TILE, n); i++)
                for (int j = left; j < MIN(left + TILE, n); j++) out[j * n + i] = in[i * n + j];
}

void multiply_banded(double *y, const double *band, const double *x, int n, int reach) {
    for (int i = 0; i < n; i++) {
        const double *row = band + i * (2 * reach + 1);
        y[i] = 0;
        for (int j = MAX(0, i - reach); j <= MIN(n - 1, i + reach); j++)
            y[i] += row[j - i + reach] * x[j];
    }
}

SETUP int main(void) {
    int n = 150;
    double *a = random_doubles(n * n), *x = random_doubles(1000), *y = NEW(double, 1000);
    float *in = random_floats(200 * 200), *out = NEW(float, 200 * 200);
    EACH_ROUND {
        FILL(92, a, n * n, reflect_columns, a, n, n, x);
        FILL(190, a, n * n, rotate_row_pairs, a, n, n, 0.6, 0.8);
        FILL(240, out, 200 * 200, kronecker_product, out, in, 10, in + 100, 20);
        FILL(120, out, 200 * 200, transpose_in_tiles, out, in, 200);
        FILL(240, y, 1000, multiply_banded, y, a, x, 1000, 9);
    }
}
