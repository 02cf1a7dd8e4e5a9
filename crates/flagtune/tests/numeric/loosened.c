/* One function asks for fast maths. */
#include "numeric.h"

#ifndef __clang__
__attribute__((optimize("fast-math")))
#endif
KERNEL(loosened) {
#ifdef __clang__
#pragma clang fp reassociate(on)
#endif
    real sum = 0;
    for (int i = 0; i < n; i++) sum += f[i] / (real)x[n - 1 - i];
    SHOW(sum);
}
