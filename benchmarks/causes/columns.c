// It walks down the columns of flat arrays that may overlap, which no compiler will reorder.
#include <stdio.h>
#include <stdlib.h>

__attribute__((noipa)) void blend(int n, float *a, const float *b) {
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
            a[i * n + j] = a[i * n + j] * 0.5f + b[i * n + j];
}

int main(void) {
    int n = 512;
    float *a = calloc(n * n, sizeof *a), *b = calloc(n * n, sizeof *b);
    for (int i = 0; i < n * n; i++) b[i] = i % 7;
    for (int round = 0; round < 60; round++) blend(n, a, b);
    printf("%a\n", a[1234]);
}
