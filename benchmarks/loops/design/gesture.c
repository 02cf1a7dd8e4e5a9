/* Compares two gestures by dynamic time warping. */
#include <math.h>
#include "data.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))

void warp(int n, const float *first, int m, const float *second, float *cost) {
    for (int i = 1; i <= n; i++)
        for (int j = 1; j <= m; j++) {
            const float step = MIN(cost[(i - 1) * (m + 1) + j], cost[i * (m + 1) + j - 1]);
            cost[i * (m + 1) + j] = fabsf(first[i - 1] - second[j - 1]) + MIN(step, cost[(i - 1) * (m + 1) + j - 1]);
        }
}

int main(int argc, char **argv) {
    int n = atoi(argv[1]), m = atoi(argv[2]);
    float *first = new_floats(n), *second = new_floats(m), *cost = new_floats((n + 1) * (m + 1));
    for (int round = atoi(argv[argc - 1]); round > 0; round--) {
        warp(n, first, m, second, cost);
        first[round % n] = cost[n * (m + 1) + m] / m;
    }
    print_hash(cost, sizeof(float) * (n + 1) * (m + 1));
}
