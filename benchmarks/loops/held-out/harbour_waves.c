/* Computes the water height in a harbour of varying depth as waves bounce off its walls. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    int width, height;
    float *cell;
} Field;

static Field field_new(int width, int height)
{
    Field f = {width, height, calloc((size_t)width * height, sizeof(float))};
    if (!f.cell)
        exit(1);
    return f;
}

void advance(Field *surface, Field *velocity, const Field *depth, float dt, float drag)
{
    const float gravity = 9.81f;
    int w = surface->width, h = surface->height;

    for (int y = 0; y < h; y++) {
        for (int x = 0; x < w; x++) {
            int at = y * w + x;
            float here = surface->cell[at];
            /* A wall mirrors the water next to it. */
            float west = x > 0 ? surface->cell[at - 1] : here;
            float east = x < w - 1 ? surface->cell[at + 1] : here;
            float north = y > 0 ? surface->cell[at - w] : here;
            float south = y < h - 1 ? surface->cell[at + w] : here;
            float pull = gravity * depth->cell[at] * (west + east + north + south - 4.0f * here);
            velocity->cell[at] = (1.0f - drag) * velocity->cell[at] + dt * pull;
        }
    }
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++)
            surface->cell[y * w + x] += dt * velocity->cell[y * w + x];
}

static uint64_t field_hash(uint64_t hash, const Field *f)
{
    for (int i = 0; i < f->width * f->height; i++) {
        uint32_t bits;
        memcpy(&bits, &f->cell[i], sizeof bits);
        hash = (hash ^ bits) * 0x100000001b3u;
    }
    return hash;
}

int main(int argc, char **argv)
{
    int width, height, steps;
    if (argc != 4 || (width = atoi(argv[1])) < 1 || (height = atoi(argv[2])) < 1 ||
        (steps = atoi(argv[3])) < 1) {
        fprintf(stderr, "usage: %s width height steps\n", argv[0]);
        return 2;
    }
    Field surface = field_new(width, height);
    Field velocity = field_new(width, height);
    Field depth = field_new(width, height);

    uint32_t state = 77;
    for (int i = 0; i < width * height; i++) {
        state = state * 1664525u + 1013904223u;
        surface.cell[i] = ((int)(state >> 16) - 32768) / 131072.0f;
        depth.cell[i] = 4.0f + ((state >> 8) & 255) / 64.0f;
    }

    for (int step = 0; step < steps; step++)
        advance(&surface, &velocity, &depth, 0.04f, 0.0005f);

    printf("%016" PRIx64 "\n", field_hash(field_hash(1, &surface), &velocity));
    free(surface.cell);
    free(velocity.cell);
    free(depth.cell);
    return 0;
}
