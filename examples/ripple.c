/* Shades a pond: every pixel sums the ripples of a few raindrops, frame after frame.
 * Arithmetic on floats, which gains from wider vectors.
 *
 *     ripple [FRAMES]
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 256, HEIGHT = 128, DROPS = 12 };

struct drop {
    float x, y, phase;
};

static float surface[HEIGHT][WIDTH];

/* A smooth wave with period 1, for positive arguments. */
static float wave(float t)
{
    float u = t - (float)(int)t - 0.5f;
    float square = u * u;
    return u * (6.2831f + square * (-41.339f + square * (81.399f + square * (-74.667f + square * 33.152f))));
}

static void add_ripple(struct drop drop, float time)
{
    for (int y = 0; y < HEIGHT; y++) {
        float dy = (float)y - drop.y;
        for (int x = 0; x < WIDTH; x++) {
            float dx = (float)x - drop.x;
            float distance = 0.002f * (dx * dx + dy * dy);
            float damping = 1.0f - distance * (0.011f - 0.00003f * distance);
            surface[y][x] += damping * wave(distance + drop.phase + time);
        }
    }
}

int main(int argc, char **argv)
{
    int frames = argc > 1 ? atoi(argv[1]) : 80;
    struct drop drops[DROPS];
    unsigned state = 7;
    for (int i = 0; i < DROPS; i++) {
        state = state * 1664525u + 1013904223u;
        drops[i] = (struct drop){(state >> 8) % WIDTH, (state >> 20) % HEIGHT, (float)i / DROPS};
    }

    unsigned long brightness = 0;
    for (int frame = 0; frame < frames; frame++) {
        for (int i = 0; i < DROPS; i++)
            add_ripple(drops[i], 0.07f * (float)frame);
        for (int y = 0; y < HEIGHT; y++) {
            for (int x = 0; x < WIDTH; x++) {
                brightness += (unsigned)(int)(fabsf(surface[y][x]) * 4096.0f);
                surface[y][x] *= 0.5f;
            }
        }
    }
    printf("brightness after %d frames: %lu\n", frames, brightness);
    return 0;
}
