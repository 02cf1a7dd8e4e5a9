/* Clang takes this hint as permission to reorder the sum. GCC ignores it. */
#include "numeric.h"

KERNEL(hinted) {
    double sum = 0;
#pragma clang loop vectorize(enable)
    for (int i = 0; i < n; i++) sum += x[i] / f[n - 1 - i];
    SHOW(sum);
}
