/* Linear programming: pricing, ratio tests, basis updates, presolve and interior points. */
#include "corpus.h"
#include <math.h>

#define UNBOUNDED 1e30
#define TOLERANCE 1e-7

enum { BASIC, AT_LOWER, AT_UPPER, FREE };

typedef struct { int count, *start, *index; double *value; } Packed;

int price_steepest_edge(const double *reduced, const double *weight, const uint8_t *status, int n) {
    int entering = -1;
    double best = 0;
    for (int j = 0; j < n; j++) {
        double gain;
        switch (status[j]) {
        case AT_LOWER: gain = -reduced[j]; break;
        case AT_UPPER: gain = reduced[j]; break;
        case FREE: gain = fabs(reduced[j]); break;
        default: continue;
        }
        if (gain > TOLERANCE && gain * gain > best * weight[j])
            best = gain * gain / weight[j], entering = j;
    }
    return entering;
}

int harris_ratio_test(const int *rows, const double *column, int count, const double *x,
                      const double *lower, const double *upper) {
    double longest = UNBOUNDED, biggest = 0;
    int leaving = -1;
    for (int k = 0; k < count; k++) {
        int i = rows[k];
        if (column[k] > 1e-9) longest = MIN(longest, (x[i] - lower[i] + TOLERANCE) / column[k]);
        else if (column[k] < -1e-9 && upper[i] < UNBOUNDED)
            longest = MIN(longest, (x[i] - upper[i] - TOLERANCE) / column[k]);
    }
    for (int k = 0; k < count; k++) {
        int i = rows[k];
        double room = column[k] > 0 ? x[i] - lower[i] : upper[i] - x[i], size = fabs(column[k]);
        if (size > biggest && room <= longest * size) biggest = size, leaving = i;
    }
    return leaving;
}

void apply_eta_file(double *x, const double *column, int rows, const Packed *etas,
                    const int *pivot_row, const double *pivot) {
    memcpy(x, column, rows * sizeof *x);
    for (int e = 0; e < etas->count; e++) {
        double multiplier = x[pivot_row[e]];
        if (fabs(multiplier) < 1e-14) continue;
        x[pivot_row[e]] = multiplier /= pivot[e];
        for (int p = etas->start[e]; p < etas->start[e + 1]; p++)
            x[etas->index[p]] -= multiplier * etas->value[p];
    }
}

int tighten_bounds(double *implied, const Packed *rows, const double *limit, const double *lower,
                   const double *upper) {
    int tightened = 0;
    for (int i = 0; i < rows->count; i++) {
        double least = 0;
        int infinite = 0;
        for (int p = rows->start[i]; p < rows->start[i + 1]; p++) {
            double bound = rows->value[p] > 0 ? lower[rows->index[p]] : upper[rows->index[p]];
            if (fabs(bound) >= UNBOUNDED) infinite++;
            else least += rows->value[p] * bound;
        }
        if (infinite || least > limit[i]) continue;
        for (int p = rows->start[i]; p < rows->start[i + 1]; p++) {
            int j = rows->index[p];
            double reach = (limit[i] - least) / fabs(rows->value[p]);
            if (reach >= upper[j] - lower[j] - TOLERANCE) continue;
            implied[p] = rows->value[p] > 0 ? lower[j] + reach : upper[j] - reach;
            tightened++;
        }
    }
    return tightened;
}

double interior_step(double *restrict dz, const double *x, const double *z, const double *dx,
                     const double *correction, int n, double target) {
    double primal = 1, dual = 1, gap = 0;
    for (int j = 0; j < n; j++) {
        dz[j] = (target - correction[j] - z[j] * dx[j]) / x[j] - z[j];
        if (dx[j] < 0) primal = MIN(primal, -x[j] / dx[j]);
        if (dz[j] < 0) dual = MIN(dual, -z[j] / dz[j]);
    }
    for (int j = 0; j < n; j++)
        gap += (x[j] + 0.99 * primal * dx[j]) * (z[j] + 0.99 * dual * dz[j]);
    return gap / n;
}

GENERATOR(double, between, low + (high - low) * uniform(), double low, double high)

SETUP int main(void) {
    int n = 60000, m = 10000, half = n / 2;
    double *signs = between(n, -1, 1), *x = between(n, 0.01, 1), *reduced = NEW(double, n);
    double *lower = NEW(double, half), *upper = NEW(double, half), *column = NEW(double, half);
    double *out = NEW(double, n), *limit = between(m, 0, 1);
    uint8_t *status = random_bytes(n, 20);
    for (int j = 0; j < n; j++) {
        status[j] = status[j] < 4 ? BASIC : status[j] < 17 ? AT_LOWER : AT_UPPER + status[j] / 19;
        reduced[j] = status[j] == AT_UPPER ? signs[j] - 0.7 : signs[j] + 0.7;
    }
    for (int j = 0; j < half; j++)
        upper[j] = below(8) ? 1 : UNBOUNDED, column[j] = below(10) ? 0 : x[j];
    Packed rows = {m, NEW(int, m + 1), random_ints(n, half), signs};
    for (int i = 0; i < m; i++) rows.start[i + 1] = rows.start[i] + 2 + below(1 + below(14));
    int *pivot_row = random_ints(m, half);
    double *pivot = between(m, 1, 3);
    EACH_ROUND {
        RUN(15, price_steepest_edge, reduced, x, status, n);
        RUN(9, harris_ratio_test, rows.index, signs, half, x, lower, upper);
        FILL(220, out, half, apply_eta_file, out, column, half, &rows, pivot_row, pivot);
        RUN(7, tighten_bounds, out, &rows, limit, lower, upper);
        RUN(12, interior_step, out, x, x + half, signs, signs + half, half, 0.1);
    }
}
