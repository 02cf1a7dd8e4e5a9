/* Factorises a structure's stiffness matrix by Cholesky's method. */
#include <math.h>
#include "data.h"

void factorise(size_t n, const double *stiffness, double *lower) {
    for (size_t row = 0; row < n; row++) {
        for (size_t col = 0; col <= row; col++) {
            double rest = stiffness[row * n + col];
            for (size_t k = 0; k < col; k++)
                rest -= lower[row * n + k] * lower[col * n + k];
            lower[row * n + col] = row == col ? sqrt(rest) : rest / lower[col * n + col];
        }
    }
}

int main(int argc, char **argv) {
    size_t n = atoi(argv[1]);
    double *stiffness = new_doubles(n * n), *lower = calloc(n * n, sizeof(double));
    for (int round = atoi(argv[argc - 1]); round > 0; round--) {
        for (size_t i = 0; i < n; i++)
            stiffness[i * n + i] += n;
        factorise(n, stiffness, lower);
    }
    print_hash(lower, sizeof(double) * n * n);
}
