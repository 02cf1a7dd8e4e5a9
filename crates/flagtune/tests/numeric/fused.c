/* Calls that are rounded once on any processor, beside a product and a sum that are not. */
#include "numeric.h"

double once[COUNT], twice[COUNT];

KERNEL(fused) {
    for (int i = 0; i < n; i++) once[i] = fma(x[i], x[i], -1) + __builtin_fmaf(f[i], f[i], 0.5f);
    for (int i = 0; i < n; i++) twice[i] = fma(x[i], x[i] * f[i] + 0.1, 3);
    for (int i = 0; i < n; i += 10) SHOW(once[i]), SHOW(twice[i]);
}
