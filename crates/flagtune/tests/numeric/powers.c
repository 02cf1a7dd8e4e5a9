/* Inlining makes an exponent constant for some callers, and the call then becomes arithmetic. */
#include "numeric.h"

static unsigned long bits_of_powers(const double *x, int n, double exponent) {
    union { double number; unsigned long bits; } power;
    unsigned long hash = 0;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j += 9) {
            power.number = pow(x[i] + x[j], exponent);
            hash = hash * 31 + power.bits;
        }
    return hash >> 12;
}

KERNEL(powers) {
    SHOW(bits_of_powers(x, n, 2)), SHOW(bits_of_powers(x, n, -1));
    SHOW(bits_of_powers(x, n, f[0])), SHOW(bits_of_powers(x, n, f[1]));
}
