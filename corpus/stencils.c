/* Explicit steps of flows and reactions on regular grids. */
#include "corpus.h"

void advect_upwind(double *next, const double *dye, const double *u, const double *v, int n) {
    for (int y = 1; y < n - 1; y++)
        for (int x = 1; x < n - 1; x++) {
            int at = y * n + x;
            double east = u[at] - 0.5, south = v[at] - 0.5;
            double dx = east > 0 ? dye[at] - dye[at - 1] : dye[at + 1] - dye[at];
            double dy = south > 0 ? dye[at] - dye[at - n] : dye[at + n] - dye[at];
            next[at] = dye[at] - 0.4 * (east * dx + south * dy);
        }
}

static inline float curvature(const float *p, int n) {
    return p[-1] + p[1] + p[-n] + p[n] - 4 * p[0];
}

void react_and_diffuse(float *restrict next, const float *restrict food, const float *restrict germ,
                       int n) {
    for (int y = 1; y < n - 1; y++)
        for (int at = y * n + 1; at < (y + 1) * n - 1; at++) {
            float eaten = food[at] * germ[at] * germ[at];
            next[at] = food[at] + 0.2f * curvature(food + at, n) - eaten + 0.04f * (1 - food[at]);
            next[n * n + at] = germ[at] + 0.1f * curvature(germ + at, n) + eaten - 0.1f * germ[at];
        }
}

static inline double minmod(double a, double b) { return a * b <= 0 ? 0 : a * a < b * b ? a : b; }

void limited_fluxes(double *flux, const double *depth, const double *flow, int cells) {
    for (int i = 1; i < cells - 1; i++) {
        double h = 1 + depth[i] + 0.5 * minmod(depth[i] - depth[i - 1], depth[i + 1] - depth[i]);
        double q = flow[i] + 0.5 * minmod(flow[i] - flow[i - 1], flow[i + 1] - flow[i]);
        flux[i] = q * q / h + 4.9 * h * h;
    }
}

void acoustic_step(int n, float next[n][n][n], float now[n][n][n], float speed[n][n][n]) {
    static const float weight[] = {0, 1.5f, -0.15f, 0.0111f};
    for (int z = 3; z < n - 3; z++)
        for (int y = 3; y < n - 3; y++)
            for (int x = 3; x < n - 3; x++) {
                float sum = -8.1666f * now[z][y][x];
                for (int r = 1; r <= 3; r++)
                    sum += weight[r] * (now[z][y][x - r] + now[z][y][x + r] + now[z][y - r][x] +
                                        now[z][y + r][x] + now[z - r][y][x] + now[z + r][y][x]);
                next[z][y][x] = now[z][y][x] + speed[z][y][x] * sum;
            }
}

void blur_on_torus(float *next, const float *now, int n) {
    for (int y = 0; y < n; y++)
        for (int x = 0; x < n; x++) {
            float across = now[y * n + (x + 1) % n] + now[y * n + (x + n - 1) % n];
            float along = now[(y + 1) % n * n + x] + now[(y + n - 1) % n * n + x];
            next[y * n + x] = 0.5f * now[y * n + x] + 0.125f * (across + along);
        }
}

SETUP int main(void) {
    int n = 128, cells = n * n;
    double *dye = random_doubles(cells), *u = random_doubles(2 * cells), *next = NEW(double, cells);
    float *a = random_floats(2 * cells), *b = random_floats(2 * cells),
          *out = NEW(float, 2 * cells);
    EACH_ROUND {
        FILL(99, next, cells, advect_upwind, next, dye, u, u + cells, n);
        FILL(220, out, 2 * cells, react_and_diffuse, out, a, b, n);
        FILL(61, next, cells, limited_fluxes, next, dye, u, cells);
        FILL(44, out, 2 * cells, acoustic_step, 32, (void *)out, (void *)a, (void *)b);
        FILL(54, out, cells, blur_on_torus, out, a, n);
    }
}
