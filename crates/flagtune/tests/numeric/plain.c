/* Nothing here may be reordered, so every option may reach it. */
#include "numeric.h"

double y[COUNT], grid[16][16];

KERNEL(plain) {
    long tally = 0;
    LANES_SUM(tally)
    for (int i = 0; i < n; i++) tally += (long)(f[i] * 100);
#pragma omp simd
    for (int i = 0; i < n; i++) y[i] = x[i] * x[n - 1 - i] + f[i] / 3;
    double sum = 0, step = 0;
    for (int i = 0; i < n; i++, step += 0.1) sum += y[i] * step + sqrt(x[i]) + sin(x[i]) * cos(x[i]);
    for (int i = 0; i < 16; i++)
        for (int j = 0; j < 16; j++)
            for (int k = 0; k < 16; k++) grid[j][i] += x[16 * i + k] * y[16 * k + j];
    SHOW(tally), SHOW(sum), SHOW(grid[3][5]), SHOW(grid[15][1]);
}
