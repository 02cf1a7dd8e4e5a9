/* A plume of particles falls through a mostly empty tank, by the particle-in-cell method.
 *
 *     flagtune fuse examples/particles.c
 *
 * Each step goes over the whole grid twice, with the particles' visits to some of its nodes in
 * between. Arguments: the number of steps, and of nodes along a side. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct node {
    double mass, momentum[2], force[2], heat;
};

struct particle {
    double position[2], velocity[2], heat;
};

struct grid {
    struct node *nodes;
    int side, count;
};

static const double GRAVITY = -0.4;

static void update_nodes(struct grid *grid, double dt)
{
    for (int i = 0; i < grid->count; i++) {
        struct node *node = &grid->nodes[i];
        node->momentum[0] += dt * node->force[0];
        node->momentum[1] += dt * node->force[1];
        node->heat *= 1 - dt / 8;
    }
}

/* The share of a particle that belongs to one corner of its cell. */
static double weight(const struct particle *particle, int corner)
{
    double x = particle->position[0] - (int)particle->position[0];
    double y = particle->position[1] - (int)particle->position[1];
    return (corner & 1 ? x : 1 - x) * (corner & 2 ? y : 1 - y);
}

static int node_at(const struct grid *grid, const struct particle *particle, int corner)
{
    int column = (int)particle->position[0] + corner % 2;
    int row = (int)particle->position[1] + corner / 2;
    return row * grid->side + column;
}

static void move_particles(struct grid *grid, struct particle *particles, int count, double dt)
{
    for (int p = 0; p < count; p++) {
        struct particle *particle = &particles[p];
        double velocity[2] = {0, 0}, heat = 0;
        for (int corner = 0; corner < 4; corner++) {
            const struct node *node = &grid->nodes[node_at(grid, particle, corner)];
            if (node->mass < 1e-9) /* too light to have a velocity */
                continue;
            double share = weight(particle, corner) / node->mass;
            velocity[0] += share * node->momentum[0];
            velocity[1] += share * node->momentum[1];
            heat += share * node->heat;
        }
        particle->heat = heat;
        for (int axis = 0; axis < 2; axis++) {
            double position = particle->position[axis] + dt * velocity[axis];
            int is_inside = position >= 0 && position < grid->side - 1;
            particle->velocity[axis] = is_inside ? velocity[axis] : -velocity[axis];
            if (is_inside)
                particle->position[axis] = position;
        }
    }
}

/* The tank keeps a little of the heat; all else is deposited anew. */
static void clear_nodes(struct grid *grid)
{
    for (int i = 0; i < grid->count; i++) {
        struct node *node = &grid->nodes[i];
        node->mass = 0;
        node->momentum[0] = node->momentum[1] = 0;
        node->force[0] = node->force[1] = 0;
        node->heat = node->heat / 16 + 0.01;
    }
}

static void deposit(struct grid *grid, const struct particle *particles, int count)
{
    for (int p = 0; p < count; p++) {
        for (int corner = 0; corner < 4; corner++) {
            struct node *node = &grid->nodes[node_at(grid, &particles[p], corner)];
            double share = weight(&particles[p], corner);
            node->mass += share;
            node->momentum[0] += share * particles[p].velocity[0];
            node->momentum[1] += share * particles[p].velocity[1];
            node->force[1] += share * GRAVITY;
            node->heat += share * particles[p].heat;
        }
    }
}

static void advance(struct grid *grid, struct particle *particles, int count, double dt)
{
    update_nodes(grid, dt);
    move_particles(grid, particles, count, dt);
    clear_nodes(grid);
}

/* Changes with any bit of the state. */
static unsigned long long digest(const void *data, size_t size)
{
    unsigned long long sum = 0, word;
    for (size_t at = 0; at < size; at += sizeof word) {
        memcpy(&word, (const char *)data + at, sizeof word);
        sum = (sum ^ word ^ sum >> 29) * 0x9e3779b97f4a7c15;
    }
    return sum;
}

int main(int argc, char **argv)
{
    int steps = argc > 1 ? atoi(argv[1]) : 40, side = argc > 2 ? atoi(argv[2]) : 1400;
    if (side < 16 || side > 20000) {
        fprintf(stderr, "usage: %s [STEPS [SIDE, from 16 to 20000]]\n", argv[0]);
        return 2;
    }
    int across = side / 8, count = across * across;
    struct grid grid = {calloc((size_t)side * side, sizeof(struct node)), side, side * side};
    struct particle *particles = malloc(count * sizeof *particles);
    if (!grid.nodes || !particles) {
        perror(argv[0]);
        return 1;
    }
    /* Four particles to a cell, so each node of the plume is visited sixteen times a step. */
    for (int p = 0; p < count; p++) {
        double x = p % across / 2.0, y = p / across / 2.0;
        particles[p] = (struct particle){{side / 2 + x, side / 2 + y}, {y / across - 0.25, 0}, 1 + x};
    }

    clock_t advancing = 0;
    for (int step = 0; step < steps; step++) {
        deposit(&grid, particles, count);
        clock_t start = clock();
        advance(&grid, particles, count, 0.25);
        advancing += clock() - start;
    }
    printf("particles %016llx\n", digest(particles, count * sizeof *particles));
    printf("nodes %016llx\n", digest(grid.nodes, grid.count * sizeof *grid.nodes));
    printf("time in advance: %.6f s\n", (double)advancing / CLOCKS_PER_SEC);
    free(particles);
    free(grid.nodes);
    return 0;
}
