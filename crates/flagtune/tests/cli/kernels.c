/* Four loops whose counts are easy to work out. A comment names each on its line. */
#include <stdio.h>
#define N 4096
#define M 64
#define APART __attribute__((noinline))
double a[N], b[N], c[N], x[M][M], y[M][M], z[M][M];

APART void triad(double *to, const double *p, const double *q, double s, int n) {
    for (int i = 0; i < n; i++) /* triad */
        to[i] = p[i] + s * q[i];
}

APART void polynomial(double *to, const double *from, int n) {
    for (int i = 0; i < n; i++) { /* polynomial */
        double v = from[i];
        to[i] = ((((((v * 0.3 + 0.1) * v + 0.2) * v + 0.7) * v + 0.4) * v + 0.6) * v + 0.9) * v + 0.8;
    }
}

APART void product(int n) {
    for (int j = 0; j < n; j++)
        for (int k = 0; k < n; k++)
            for (int i = 0; i < n; i++) /* product */
                z[i][j] += x[i][k] * y[k][j];
}

APART unsigned scramble(unsigned state, int n) {
    for (int i = 0; i < n; i++) /* scramble */
        state = (state ^ state >> 7) * 2654435761u + i;
    return state;
}

int main(int argc, char **argv) {
    unsigned state = 1;
    for (int round = 0; round < 500; round++) {
        for (int again = 0; again < 60; again++) triad(a, b, c, round, N - argc);
        for (int again = 0; again < 20; again++) polynomial(c, b, N - argc);
        product(M - argc);
        state = scramble(state, 50000 + argc);
    }
    printf("%g %g %u\n", a[1] + c[1], z[1][1], state);
    return argv == 0;
}
