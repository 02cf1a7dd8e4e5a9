/* Values that some options let the compiler work out, with its own rounding. */
#include "numeric.h"

static double root_of(double base) {
    double sum = 0;
    for (int i = 0; i < 3; i++) sum += cbrt(base + i) + tgamma(base / (i + 2)) + sinh(base / 9);
    return sum;
}

KERNEL(constants) {
    double z = 0.3;
    for (int i = 0; i < 24; i++) z = z * 3.83 * (1 - z) + 0.007;
    SHOW(z);
    double table[20];
    for (int i = 0; i < 20; i++) table[i] = erfc(0.13 * i) + log10(i + 1.7) + sinf(0.37f * i);
    for (int i = 0; i < n / 15; i++) SHOW(table[i] * f[i]);
    SHOW(root_of(5.1)), SHOW(root_of(11.3)), SHOW(root_of(x[0])), SHOW(root_of(x[1]));
}
