/* Eliminates the nodes of a circuit's conductance matrix, in place. */
#include "data.h"

typedef struct {
    int size, stride;
    double *entry;
} Matrix;

#define AT(m, row, col) ((m)->entry[(row) * (m)->stride + (col)])

void eliminate(Matrix *g) {
    int pivot, row, col;
    for (pivot = 0; pivot < g->size; pivot++)
        for (row = pivot + 1; row < g->size; row++) {
            AT(g, row, pivot) /= AT(g, pivot, pivot);
            for (col = pivot + 1; col < g->size; col++)
                AT(g, row, col) -= AT(g, row, pivot) * AT(g, pivot, col);
        }
}

int main(int argc, char **argv) {
    int n = atoi(argv[1]);
    Matrix g = {n, n + 3, new_doubles(n * (n + 3))};
    for (int round = atoi(argv[argc - 1]); round > 0; round--) {
        for (int i = 0; i < n; i++)
            AT(&g, i, i) += n;
        eliminate(&g);
    }
    print_hash(g.entry, sizeof(double) * n * g.stride);
}
