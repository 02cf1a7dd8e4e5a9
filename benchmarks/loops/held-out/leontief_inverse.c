/* Computes the Leontief inverse of an economy's input-output table by Gauss-Jordan elimination. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint32_t seed = 1941;

static double uniform(void)
{
    seed = seed * 1664525u + 1013904223u;
    return ((seed >> 8) + 1) / 16777216.0;
}

/* Inverts in place. Neither a diagonally dominant table nor its inverse needs pivoting. */
static void invert_table(double **table, int sectors)
{
    int p, row, col;
    double scale, factor;

    for (p = 0; p < sectors; p++) {
        scale = 1.0 / table[p][p];
        table[p][p] = 1.0;
        for (col = 0; col < sectors; col++)
            table[p][col] *= scale;

        for (row = 0; row < sectors; row++) {
            if (row == p)
                continue;
            factor = table[row][p];
            table[row][p] = 0.0;
            for (col = 0; col < sectors; col++)
                table[row][col] -= factor * table[p][col];
        }
    }
}

int main(int argc, char **argv)
{
    int sectors, rounds, r, i, j;
    double **table;
    uint64_t hash = 1, bits;

    if (argc != 3 || (sectors = atoi(argv[1])) < 1 || (rounds = atoi(argv[2])) < 1) {
        fprintf(stderr, "usage: %s sectors rounds\n", argv[0]);
        return 2;
    }
    table = malloc(sectors * sizeof *table);
    if (!table)
        return 1;
    for (i = 0; i < sectors; i++) {
        table[i] = malloc(sectors * sizeof **table);
        if (!table[i])
            return 1;
    }

    for (i = 0; i < sectors; i++) {
        for (j = 0; j < sectors; j++)
            table[i][j] = -0.9 / sectors * uniform();
        table[i][i] += 1.0;
    }

    /* Each round inverts the last result, so an odd count ends on the inverse. */
    for (r = 0; r < rounds; r++)
        invert_table(table, sectors);

    for (i = 0; i < sectors; i++) {
        for (j = 0; j < sectors; j++) {
            memcpy(&bits, &table[i][j], sizeof bits);
            hash = (hash ^ bits) * 0x9e3779b97f4a7c15u;
            hash ^= hash >> 32;
        }
    }
    printf("%016" PRIx64 "\n", hash);

    for (i = 0; i < sectors; i++)
        free(table[i]);
    free(table);
    return 0;
}
