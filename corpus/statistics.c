/* Statistics: resampling, smoothing, regression, survival and time series. */
#include "corpus.h"
#include <math.h>

#define MISSING (-999.0)

enum { COVARIATES = 6 };

void correlate_complete_pairs(double *out, const double *data, int rows, int columns) {
    for (int a = 0; a < columns; a++)
        for (int b = 0; b < a; b++) {
            const double *x = data + a * rows, *y = data + b * rows;
            double sx = 0, sy = 0, xx = 0, yy = 0, xy = 0;
            int n = 0;
            for (int i = 0; i < rows; i++) {
                if (x[i] == MISSING || y[i] == MISSING) continue;
                n++, sx += x[i], sy += y[i];
                xx += x[i] * x[i], yy += y[i] * y[i], xy += x[i] * y[i];
            }
            out[a * columns + b] = out[b * columns + a] =
                (n * xy - sx * sy) / sqrt((n * xx - sx * sx) * (n * yy - sy * sy));
        }
}

static inline uint32_t draw_index(uint64_t *state, uint32_t bound) {
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return (*state >> 32) * bound >> 32;
}

void bootstrap_ratios(double *ratios, int replicates, const double *top, const double *bottom,
                      int n, uint64_t seed) {
    for (int r = 0; r < replicates; r++) {
        double above = 0, under = 0;
        for (int i = 0; i < n; i++) {
            uint32_t pick = draw_index(&seed, n);
            above += top[pick], under += bottom[pick];
        }
        ratios[r] = above / under;
    }
}

void smooth_locally(double *fitted, const double *x, const double *y, int n, int window) {
    for (int i = 0, left = 0; i < n; i++) {
        while (left + window < n && x[i] - x[left] > x[left + window] - x[i]) left++;
        double reach = MAX(x[i] - x[left], x[left + window - 1] - x[i]);
        double sw = 0, sx = 0, sy = 0, sxx = 0, sxy = 0;
        for (int j = left; j < left + window; j++) {
            double d = x[j] - x[i], u = fabs(d) / reach, w = 1 - u * u * u;
            w = w * w * w;
            sw += w, sx += w * d, sy += w * y[j], sxx += w * d * d, sxy += w * d * y[j];
        }
        fitted[i] = (sxx * sy - sx * sxy) / (sw * sxx - sx * sx);
    }
}

void fit_lasso(double *beta, double *residual, const double *x, const double *y, int rows,
               int columns, double penalty, int sweeps) {
    memset(beta, 0, columns * sizeof *beta);
    memcpy(residual, y, rows * sizeof *residual);
    for (int sweep = 0; sweep < sweeps; sweep++)
        for (int j = 0; j < columns; j++) {
            const double *column = x + j * rows;
            double slope = 0;
            for (int i = 0; i < rows; i++) slope += column[i] * residual[i];
            double free = beta[j] + slope / rows;
            double change = copysign(MAX(fabs(free) - penalty, 0), free) - beta[j];
            if (change == 0) continue;
            beta[j] += change;
            for (int i = 0; i < rows; i++) residual[i] -= change * column[i];
        }
}

/* Subjects come latest first, so the set at risk only grows. */
void cox_information(double *information, const double *z, const double *risk, const uint8_t *died,
                     int subjects, int p) {
    double total = 0, first[COVARIATES] = {0}, second[COVARIATES][COVARIATES] = {{0}};
    memset(information, 0, p * p * sizeof *information);
    for (int s = 0; s < subjects; s++, z += p) {
        total += risk[s];
        for (int i = 0; i < p; i++) {
            first[i] += risk[s] * z[i];
            for (int j = 0; j <= i; j++) second[i][j] += risk[s] * z[i] * z[j];
        }
        if (!died[s]) continue;
        for (int i = 0; i < p; i++)
            for (int j = 0; j <= i; j++)
                information[i * p + j] += (second[i][j] - first[i] * first[j] / total) / total;
    }
}

void pool_violators(double *level, int *size, const double *y, int n) {
    int blocks = 0;
    for (int i = 0; i < n; i++) {
        double mean = y[i];
        int members = 1;
        while (blocks > 0 && level[blocks - 1] >= mean) {
            blocks--;
            mean = (mean * members + level[blocks] * size[blocks]) / (members + size[blocks]);
            members += size[blocks];
        }
        level[blocks] = mean, size[blocks++] = members;
    }
    while (blocks--)
        for (int k = 0; k < size[blocks]; k++) level[--n] = level[blocks];
}

double arma_sum_of_squares(double *shock, const double *series, int n, const double *ar, int p,
                           const double *ma, int q) {
    double squares = 0;
    for (int t = 0; t < p; t++) shock[t] = 0;
    for (int t = p; t < n; t++) {
        double surprise = series[t];
        for (int lag = 1; lag <= p; lag++) surprise -= ar[lag - 1] * series[t - lag];
        for (int lag = 1; lag <= MIN(q, t); lag++) surprise -= ma[lag - 1] * shock[t - lag];
        shock[t] = surprise;
        squares += surprise * surprise;
    }
    return squares;
}

GENERATOR(double, standardised, (uniform() - 0.5) * 3.4641)
GENERATOR(double, rising, (i ? values[i - 1] : 0) + uniform())

SETUP int main(void) {
    int n = 60000, rows = 400, columns = 150, subjects = 10000, *size = NEW(int, n);
    double *x = standardised(n), *survey = random_doubles(20 * 1000), *out = NEW(double, n);
    double *trend = random_doubles(n), *times = rising(800), *y = standardised(rows);
    double ar[] = {0.5, -0.2, 0.1}, ma[] = {0.4, 0.15};
    uint8_t *died = random_bytes(subjects, 2);
    for (int i = 0; i < 1200; i++) survey[below(20 * 1000)] = MISSING;
    for (int i = 0; i < n; i++) trend[i] += 3.0 * i / n;
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j += 12) y[i] += 0.5 * x[j * rows + i];
    EACH_ROUND {
        FILL(9, out, 400, correlate_complete_pairs, out, survey, 1000, 20);
        FILL(45, out, 100, bootstrap_ratios, out, 100, trend, trend + 1000, 500, 88172645463325u);
        FILL(19, out, 800, smooth_locally, out, times, trend, 800, 120);
        FILL(23, out, columns, fit_lasso, out, out + columns, x, y, rows, columns, 0.1, 5);
        FILL(21, out, 36, cox_information, out, x, trend, died, subjects, COVARIATES);
        FILL(3, out, n, pool_violators, out, size, trend, n);
        RUN(110, arma_sum_of_squares, out, x, 5000, ar, 3, ma, 2);
    }
}
