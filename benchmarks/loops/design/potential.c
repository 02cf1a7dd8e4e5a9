/* Relaxes an electric potential towards the solution of Poisson's equation, in place. */
#include "data.h"

void relax(int nx, int ny, double *phi, const double *charge, double omega) {
    const int stride = nx + 2;
    for (int y = 1; y <= ny; y++)
        for (int x = 1; x <= nx; x++) {
            const int at = y * stride + x;
            const double around = phi[at - 1] + phi[at + 1] + phi[at - stride] + phi[at + stride];
            phi[at] += omega * (0.25 * (around + charge[at]) - phi[at]);
        }
}

int main(int argc, char **argv) {
    int nx = atoi(argv[1]), ny = atoi(argv[2]), cells = (nx + 2) * (ny + 2);
    double *phi = new_doubles(cells), *charge = new_doubles(cells);
    for (int sweep = atoi(argv[argc - 1]); sweep > 0; sweep--)
        relax(nx, ny, phi, charge, 1.5);
    print_hash(phi, sizeof(double) * cells);
}
