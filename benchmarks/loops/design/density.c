/* Estimates a density on a grid, with Epanechnikov's kernel. */
#include "data.h"

void estimate(int points, const double *grid, int count, const double *samples, double width,
              double *density) {
    for (int p = 0; p < points; p++) {
        density[p] = 0;
        for (int s = 0; s < count; s++) {
            const double u = (grid[p] - samples[s]) * width;
            const double weight = 1 - u * u;
            density[p] += weight > 0 ? weight : 0;
        }
        density[p] *= 0.75 * width / count;
    }
}

int main(int argc, char **argv) {
    int points = atoi(argv[1]), count = atoi(argv[argc - 1]);
    double *grid = new_doubles(points), *samples = new_doubles(count), *density = new_doubles(points);
    estimate(points, grid, count, samples, 0.9, density);
    print_hash(density, sizeof(double) * points);
}
