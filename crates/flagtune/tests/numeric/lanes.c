/* A sum in vector lanes, whose directive and type both come from a header. */
#include "numeric.h"

KERNEL(lanes) {
    real sum = 0;
    LANES_SUM(sum)
    for (int i = 0; i < n; i++) sum += f[i] / (real)x[n - 1 - i];
    SHOW(sum);
}
