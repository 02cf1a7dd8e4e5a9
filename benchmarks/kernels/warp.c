/* Finds the stored gesture that is closest to each new one, by dynamic time warping.
 *
 *     warp SEED
 */
#include <stdio.h>
#include <stdlib.h>

enum { STORED = 60, ASKED = 12, LENGTH = 160, AXES = 6, FAR = 1 << 29 };

typedef short gesture[LENGTH][AXES];

static int smaller(int a, int b) { return a < b ? a : b; }

static int distance(gesture a, gesture b)
{
    int rows[2][LENGTH + 1] = {{0}};
    for (int j = 1; j <= LENGTH; j++)
        rows[0][j] = FAR;
    for (int i = 0; i < LENGTH; i++) {
        int *above = rows[i % 2], *row = rows[1 - i % 2];
        row[0] = FAR;
        for (int j = 0; j < LENGTH; j++) {
            int cost = 0;
            for (int axis = 0; axis < AXES; axis++)
                cost += abs(a[i][axis] - b[j][axis]);
            row[j + 1] = cost + smaller(smaller(above[j], above[j + 1]), row[j]);
        }
    }
    return rows[LENGTH % 2][LENGTH];
}

int main(int argc, char **argv)
{
    static gesture all[STORED + ASKED];
    srand48(argc > 1 ? atoi(argv[1]) : 1);
    for (int g = 0; g < STORED + ASKED; g++)
        for (int t = 1; t < LENGTH; t++)
            for (int axis = 0; axis < AXES; axis++)
                all[g][t][axis] = all[g][t - 1][axis] + lrand48() % 41 - 20;
    for (int asked = STORED; asked < STORED + ASKED; asked++) {
        int best = FAR;
        for (int stored = 0; stored < STORED; stored++)
            best = smaller(best, distance(all[asked], all[stored]));
        printf("%d\n", best);
    }
    return 0;
}
