/* Computes the groundwater head in a layered aquifer with wells by successive over-relaxation. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The head is fixed on the outer faces of the block. */
void relax(int layers, int rows, int cols, double head[layers][rows][cols],
           double pumping[layers][rows][cols], const double lateral[layers],
           const double leakage[layers], double omega)
{
    for (int l = 1; l < layers - 1; l++) {
        double conductance = 4.0 * lateral[l] + leakage[l - 1] + leakage[l];
        for (int r = 1; r < rows - 1; r++) {
            for (int c = 1; c < cols - 1; c++) {
                double sides = head[l][r - 1][c] + head[l][r + 1][c] +
                               head[l][r][c - 1] + head[l][r][c + 1];
                double inflow = lateral[l] * sides + leakage[l - 1] * head[l - 1][r][c] +
                                leakage[l] * head[l + 1][r][c];
                double balanced = (inflow - pumping[l][r][c]) / conductance;
                head[l][r][c] += omega * (balanced - head[l][r][c]);
            }
        }
    }
}

static double uniform(void)
{
    static uint32_t state = 1856;
    state = state * 1664525u + 1013904223u;
    return (state >> 8) / 16777216.0;
}

int main(int argc, char **argv)
{
    int layers, rows, cols, sweeps;
    if (argc != 5 || (layers = atoi(argv[1])) < 3 || (rows = atoi(argv[2])) < 3 ||
        (cols = atoi(argv[3])) < 3 || (sweeps = atoi(argv[4])) < 1) {
        fprintf(stderr, "usage: %s layers rows columns sweeps\n", argv[0]);
        return 2;
    }
    double (*head)[rows][cols] = malloc(layers * sizeof *head);
    double (*pumping)[rows][cols] = malloc(layers * sizeof *pumping);
    double lateral[layers], leakage[layers];
    if (!head || !pumping)
        return 1;

    for (int l = 0; l < layers; l++) {
        lateral[l] = 5.0 + 20.0 * uniform();
        leakage[l] = 0.1 + uniform();
        for (int r = 0; r < rows; r++) {
            for (int c = 0; c < cols; c++) {
                double u = uniform();
                head[l][r][c] = 80.0 - 0.05 * c + u;
                pumping[l][r][c] = u < 0.001 ? 40.0 : 0.0;
            }
        }
    }

    for (int sweep = 0; sweep < sweeps; sweep++)
        relax(layers, rows, cols, head, pumping, lateral, leakage, 1.4);

    uint64_t hash = 1;
    for (int l = 0; l < layers; l++) {
        for (int r = 0; r < rows; r++) {
            for (int c = 0; c < cols; c++) {
                uint64_t bits;
                memcpy(&bits, &head[l][r][c], sizeof bits);
                hash = (hash ^ bits) * 0x9e3779b97f4a7c15u;
                hash ^= hash >> 32;
            }
        }
    }
    printf("%016" PRIx64 "\n", hash);
    free(head);
    free(pumping);
    return 0;
}
