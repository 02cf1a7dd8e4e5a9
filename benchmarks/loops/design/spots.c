/* Grows the spots of a reaction and diffusion model on a periodic grid. */
#include "data.h"

typedef struct {
    int width, height;
    float *u, *v;
} Dish;

void react(const Dish *now, Dish *next) {
    const int w = now->width, h = now->height;
    for (int y = 0; y < h; y++) {
        const int up = (y + h - 1) % h, down = (y + 1) % h;
        for (int x = 0; x < w; x++) {
            const int left = (x + w - 1) % w, right = (x + 1) % w;
            const float u = now->u[y * w + x], v = now->v[y * w + x];
            const float near_u = now->u[y * w + left] + now->u[y * w + right] + now->u[up * w + x] + now->u[down * w + x];
            const float near_v = now->v[y * w + left] + now->v[y * w + right] + now->v[up * w + x] + now->v[down * w + x];
            next->u[y * w + x] = u + 0.2f * (near_u - 4 * u) - u * v * v + 0.04f * (1 - u);
            next->v[y * w + x] = v + 0.1f * (near_v - 4 * v) + u * v * v - 0.09f * v + 0.001f;
        }
    }
}

int main(int argc, char **argv) {
    int w = atoi(argv[1]), h = atoi(argv[2]);
    Dish a = {w, h, new_floats(w * h), new_floats(w * h)}, b = {w, h, new_floats(w * h), new_floats(w * h)};
    for (int step = atoi(argv[argc - 1]); step > 0; step--) {
        react(&a, &b);
        react(&b, &a);
    }
    print_hash(a.v, sizeof(float) * w * h);
}
