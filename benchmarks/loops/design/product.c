/* The textbook product of two square matrices, several times over. */
#include "data.h"

void multiply(int n, const double *a, const double *b, double *c) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int k = 0; k < n; k++)
                sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
}

int main(int argc, char **argv) {
    int n = atoi(argv[1]), rounds = atoi(argv[argc - 1]);
    double *a = new_doubles(n * n), *b = new_doubles(n * n), *c = new_doubles(n * n);
    for (int round = 0; round < rounds; round++) {
        multiply(n, a, b, c);
        a[round] = c[round];
    }
    print_hash(c, sizeof(double) * n * n);
}
