/* Birds that steer towards the mean heading of their neighbours, and away from the closest.
 *
 *     swarm SEED
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { BIRDS = 700, STEPS = 160 };

static float x[BIRDS], y[BIRDS], vx[BIRDS], vy[BIRDS], ax[BIRDS], ay[BIRDS];

/* What one bird does to all the others. */
static void influence(int bird)
{
    for (int other = 0; other < BIRDS; other++) {
        float dx = x[other] - x[bird], dy = y[other] - y[bird];
        float squared = dx * dx + dy * dy + 0.001f;
        float follow = squared < 0.02f ? 0.002f : 0.0f;
        float avoid = 0.000002f / squared;
        ax[other] += follow * (vx[bird] - vx[other]) + avoid * dx;
        ay[other] += follow * (vy[bird] - vy[other]) + avoid * dy;
    }
}

int main(int argc, char **argv)
{
    srand48(argc > 1 ? atoi(argv[1]) : 1);
    for (int i = 0; i < BIRDS; i++)
        x[i] = drand48(), y[i] = drand48(), vx[i] = drand48() - 0.5, vy[i] = drand48() - 0.5;
    for (int step = 0; step < STEPS; step++) {
        for (int bird = 0; bird < BIRDS; bird++)
            influence(bird);
        for (int i = 0; i < BIRDS; i++) {
            vx[i] += ax[i], vy[i] += ay[i], ax[i] = ay[i] = 0;
            x[i] += 0.01f * vx[i], y[i] += 0.01f * vy[i];
            x[i] -= floorf(x[i]), y[i] -= floorf(y[i]);
        }
    }
    double energy = 0;
    for (int i = 0; i < BIRDS; i++)
        energy += vx[i] * vx[i] + vy[i] * vy[i];
    printf("%.17g\n", energy);
    return 0;
}
