/* The covariance of the daily returns of every pair of assets. */
#include "data.h"

void covary(int days, int assets, double **returns, const double *mean, double **covariance) {
    int a, b, day;
    double sum;
    for (a = 0; a < assets; a++)
        for (b = a; b < assets; b++) {
            sum = 0.0;
            for (day = 0; day < days; day++)
                sum += (returns[day][a] - mean[a]) * (returns[day][b] - mean[b]);
            covariance[a][b] = sum / (days - 1);
        }
}

static double **new_table(int rows, int cols) {
    double **table = malloc(rows * sizeof *table), *cells = new_doubles(rows * cols);
    for (int row = 0; row < rows; row++)
        table[row] = cells + row * cols;
    return table;
}

int main(int argc, char **argv) {
    int days = atoi(argv[1]), assets = atoi(argv[2]);
    double **returns = new_table(days, assets), **covariance = new_table(assets, assets);
    double *mean = new_doubles(assets);
    for (int round = atoi(argv[argc - 1]); round > 0; round--) {
        covary(days, assets, returns, mean, covariance);
        mean[round] = covariance[0][round];
    }
    print_hash(covariance[0], sizeof(double) * assets * assets);
}
