/* Lets heat spread through a large plate, from one grid to another and back. */
#include "data.h"

void diffuse(int steps, int rows, int cols, float (*now)[cols], float (*next)[cols], float rate) {
    for (int step = 0; step < steps; step++) {
        for (int r = 1; r < rows - 1; r++)
            for (int c = 1; c < cols - 1; c++)
                next[r][c] = now[r][c] + rate * (now[r - 1][c] + now[r + 1][c] + now[r][c - 1] +
                                                 now[r][c + 1] - 4 * now[r][c]);
        for (int r = 1; r < rows - 1; r++)
            for (int c = 1; c < cols - 1; c++)
                now[r][c] = next[r][c];
    }
}

int main(int argc, char **argv) {
    int rows = atoi(argv[1]), cols = atoi(argv[2]);
    void *now = new_floats(rows * cols), *next = calloc(rows * cols, sizeof(float));
    diffuse(atoi(argv[argc - 1]), rows, cols, now, next, 0.2f);
    print_hash(now, sizeof(float) * rows * cols);
}
