/* Complex products, of which some could be worked out while compiling. */
#include <complex.h>

#include "numeric.h"

double complex waves[COUNT];

KERNEL(complexes) {
    double complex turn = 1;
    for (int i = 0; i < 12; i++) turn *= 0.6 + 0.79 * I;
    for (int i = 0; i < n; i++) waves[i] = x[i] + I * f[n - 1 - i];
    for (int i = 0; i < n; i++) waves[i] = waves[i] * waves[i] / (turn + x[i]);
    for (int i = 0; i < n; i += 20) SHOW(creal(waves[i])), SHOW(cabs(waves[i]));
}
