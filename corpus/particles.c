/* Forces between particles, and their motion. */
#include <math.h>

#include "corpus.h"

typedef struct {
    double position[3], mass;
} Body;
typedef struct {
    float *x, *speed;
    int count;
} Drops;

void attract_all(double (*pull)[3], const Body *bodies, int count) {
    for (int i = 0; i < count; i++) {
        pull[i][0] = pull[i][1] = pull[i][2] = 0;
        for (int j = 0; j < count; j++) {
            double apart[3], squared = 0.01;
            for (int k = 0; k < 3; k++) {
                apart[k] = bodies[j].position[k] - bodies[i].position[k];
                squared += apart[k] * apart[k];
            }
            for (int k = 0; k < 3; k++)
                pull[i][k] += apart[k] * bodies[j].mass / (squared * sqrt(squared));
        }
    }
}

float energy_with_neighbours(const float *x, const float *y, const int *near, int count, int each) {
    float energy = 0;
    for (int i = 0; i < count; i++)
        for (int k = 0; k < each; k++) {
            float dx = x[i] - x[near[i * each + k]], dy = y[i] - y[near[i * each + k]];
            float squared = dx * dx + dy * dy + 0.05f;
            if (squared > 0.4f) continue;
            float sixth = 1e-4f / (squared * squared * squared);
            energy += sixth * (sixth - 1);
        }
    return energy;
}

void fall_and_bounce(Drops *drops, float step) {
    for (int i = 0; i < drops->count; i++) {
        drops->speed[i] -= 9.8f * step;
        drops->x[i] += drops->speed[i] * step;
        if (drops->x[i] < 0) {
            drops->x[i] = -drops->x[i];
            drops->speed[i] = 4;
        }
    }
}

void deposit_mass(double *grid, int n, const Body *bodies, int count) {
    for (const Body *b = bodies; b < bodies + count; b++) {
        double x = b->position[0] * (n - 1), y = b->position[1] * (n - 1);
        double *cell = grid + (int)y * n + (int)x, right = x - (int)x, down = y - (int)y;
        cell[0] += b->mass * (1 - right) * (1 - down);
        cell[1] += b->mass * right * (1 - down);
        cell[n] += b->mass * (1 - right) * down;
        cell[n + 1] += b->mass * right * down;
    }
}

void chain_forces(float *restrict force, const float *restrict x, const float *restrict speed,
                  int count) {
    for (int i = 1; i < count - 1; i++) {
        float left = x[i] - x[i - 1], right = x[i + 1] - x[i];
        force[i] =
            right - left + 0.25f * (right * right * right - left * left * left) - 0.01f * speed[i];
    }
}

SETUP int main(void) {
    int n = 3000, *near = random_ints(8 * n, n);
    Body *bodies = (Body *)random_doubles(4 * n);
    double *pull = NEW(double, 300), *grid = NEW(double, 48 * 48);
    float *x = random_floats(n), *y = random_floats(n), *force = NEW(float, n);
    Drops drops = {random_floats(n), random_floats(n), n};
    EACH_ROUND {
        FILL(39, pull, 300, attract_all, (void *)pull, bodies, 100);
        RUN(64, energy_with_neighbours, x, y, near, n, 8);
        FILL(2000, drops.x, n, fall_and_bounce, &drops, 0.01f);
        FILL(320, grid, 48 * 48, deposit_mass, grid, 48, bodies, n);
        FILL(2200, force, n, chain_forces, force, x, y, n);
    }
}
