/* Solves a triangular system for each of many load cases, by back substitution. */
#include "data.h"

void substitute(int n, int cases, const double *upper, double *loads) {
    for (int c = 0; c < cases; c++)
        for (int i = n - 1; i >= 0; i--) {
            double x = loads[i * cases + c];
            for (int j = i + 1; j < n; j++)
                x -= upper[i * n + j] * loads[j * cases + c];
            loads[i * cases + c] = x / upper[i * n + i];
        }
}

int main(int argc, char **argv) {
    int n = atoi(argv[1]), cases = atoi(argv[2]);
    double *upper = new_doubles(n * n), *loads = new_doubles(n * cases);
    for (int i = 0; i < n; i++)
        upper[i * n + i] += 9;
    for (int round = atoi(argv[argc - 1]); round > 0; round--)
        substitute(n, cases, upper, loads);
    print_hash(loads, sizeof(double) * n * cases);
}
