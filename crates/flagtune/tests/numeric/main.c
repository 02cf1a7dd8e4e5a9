#include "numeric.h"

KERNEL(plain);
KERNEL(lanes);
KERNEL(hinted);
KERNEL(loosened);
KERNEL(constants);
KERNEL(powers);
KERNEL(complexes);
KERNEL(fused);

double x[COUNT];
real f[COUNT];

int main(int argc, char **argv) {
    unsigned state = argc + !argv;
    for (int i = 0; i < COUNT; i++) {
        state = state * 1664525 + 1013904223;
        f[i] = x[i] = (state >> 8) / 5592405.0;
    }
    KERNEL((*kernels[])) = {plain, lanes, hinted, loosened, constants, powers, complexes, fused};
    for (int k = 0; k < 8; k++) kernels[k](x, f, COUNT + 1 - argc);
}
