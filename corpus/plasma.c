/* Particle-in-cell and Vlasov plasma codes: fields, pushers, currents and collisions. */
#include "corpus.h"
#include <math.h>

typedef struct { float x, y, ux, uy, uz, weight; } Particle;
typedef struct { float *ex, *ey, *ez, *bx, *by, *bz; } Fields;

void push_boris(float *restrict ux, float *restrict uy, float *restrict uz, const Fields *at,
                int count, float kick) {
    for (int p = 0; p < count; p++) {
        float ex = kick * at->ex[p], ey = kick * at->ey[p], ez = kick * at->ez[p];
        float x = ux[p] + ex, y = uy[p] + ey, z = uz[p] + ez;
        float turn = kick / sqrtf(1 + x * x + y * y + z * z);
        float tx = turn * at->bx[p], ty = turn * at->by[p], tz = turn * at->bz[p];
        float s = 2 / (1 + tx * tx + ty * ty + tz * tz);
        float hx = x + y * tz - z * ty, hy = y + z * tx - x * tz, hz = z + x * ty - y * tx;
        ux[p] = x + s * (hy * tz - hz * ty) + ex;
        uy[p] = y + s * (hz * tx - hx * tz) + ey;
        uz[p] = z + s * (hx * ty - hy * tx) + ez;
    }
}

static inline int quadratic_shape(float *share, float place) {
    int nearest = (int)(place + 0.5f);
    float d = place - nearest;
    share[0] = 0.5f * (0.5f - d) * (0.5f - d);
    share[1] = 0.75f - d * d;
    share[2] = 0.5f * (0.5f + d) * (0.5f + d);
    return nearest - 1;
}

static inline float weigh(const float *corner, int width, const float *sx, const float *sy) {
    float sum = 0;
    for (int j = 0; j < 3; j++)
        for (int i = 0; i < 3; i++) sum += sx[i] * sy[j] * corner[j * width + i];
    return sum;
}

void gather_staggered(Fields *at, const Fields *grid, int width, const Particle *in, int count) {
    for (int p = 0; p < count; p++) {
        float node_x[3], node_y[3], half_x[3], half_y[3];
        int i = quadratic_shape(node_x, in[p].x), ih = quadratic_shape(half_x, in[p].x - 0.5f);
        int j = quadratic_shape(node_y, in[p].y), jh = quadratic_shape(half_y, in[p].y - 0.5f);
        at->ex[p] = weigh(grid->ex + j * width + ih, width, half_x, node_y);
        at->ey[p] = weigh(grid->ey + jh * width + i, width, node_x, half_y);
        at->bz[p] = weigh(grid->bz + jh * width + ih, width, half_x, half_y);
    }
}

void deposit_current(float *jx, float *jy, int width, const Particle *in, int count, float step) {
    for (int p = 0; p < count; p++) {
        float old_x[5] = {0}, old_y[5] = {0}, new_x[5] = {0}, new_y[5] = {0}, column[5] = {0};
        float x = in[p].x + step * in[p].ux, y = in[p].y + step * in[p].uy;
        int left = quadratic_shape(old_x + 1, in[p].x) - 1;
        int bottom = quadratic_shape(old_y + 1, in[p].y) - 1;
        quadratic_shape(new_x + ((int)(x + 0.5f) - 1 - left), x);
        quadratic_shape(new_y + ((int)(y + 0.5f) - 1 - bottom), y);
        float charge = in[p].weight / (2 * step);
        for (int j = 0; j < 5; j++) {
            float row = 0;
            for (int i = 0; i < 5; i++) {
                row -= charge * (new_x[i] - old_x[i]) * (old_y[j] + new_y[j]);
                column[i] -= charge * (new_y[j] - old_y[j]) * (old_x[i] + new_x[i]);
                jx[(bottom + j) * width + left + i] += row;
                jy[(bottom + j) * width + left + i] += column[i];
            }
        }
    }
}

void advance_magnetic(Fields *f, int nx, int ny, int nz, float cx, float cy, float cz) {
    int plane = nx * ny;
    for (int k = 0; k < nz - 1; k++)
        for (int j = 0; j < ny - 1; j++)
            for (int i = 0; i < nx - 1; i++) {
                int c = k * plane + j * nx + i;
                f->bx[c] += cz * (f->ey[c + plane] - f->ey[c]) - cy * (f->ez[c + nx] - f->ez[c]);
                f->by[c] += cx * (f->ez[c + 1] - f->ez[c]) - cz * (f->ex[c + plane] - f->ex[c]);
                f->bz[c] += cy * (f->ex[c + nx] - f->ex[c]) - cx * (f->ey[c + 1] - f->ey[c]);
            }
}

int move_and_emigrate(Particle *staying, Particle *leaving, const Particle *in, int count,
                      float step, float low, float high) {
    int kept = 0, sent = 0;
    for (int i = 0; i < count; i++) {
        Particle p = in[i];
        float time = step / sqrtf(1 + p.ux * p.ux + p.uy * p.uy + p.uz * p.uz);
        p.x += time * p.ux;
        p.y += time * p.uy;
        if (p.y < low) p.y += high - low;
        else if (p.y >= high) p.y -= high - low;
        if (p.x < low || p.x >= high) leaving[sent++] = p;
        else staying[kept++] = p;
    }
    return kept;
}

void collide_pairs(Particle *out, const Particle *in, const int *order, int count,
                   const float *noise, float strength) {
    for (int n = 0; n + 1 < count; n += 2) {
        Particle a = in[order[n]], b = in[order[n + 1]];
        float x = a.ux - b.ux, y = a.uy - b.uy, z = a.uz - b.uz;
        float across = sqrtf(x * x + y * y) + 1e-12f, speed = sqrtf(x * x + y * y + z * z);
        float tangent = noise[n] * sqrtf(strength / (speed * speed * speed + 1e-12f));
        float sine = 2 * tangent / (1 + tangent * tangent), versine = sine * tangent;
        float t = noise[n + 1], around = sine / (1 + t * t);
        float c = around * (1 - t * t), s = around * 2 * t;
        float dx = 0.5f * ((x * z * c - y * speed * s) / across - x * versine);
        float dy = 0.5f * ((y * z * c + x * speed * s) / across - y * versine);
        float dz = 0.5f * (-across * c - z * versine);
        a.ux += dx, a.uy += dy, a.uz += dz;
        b.ux -= dx, b.uy -= dy, b.uz -= dz;
        out[order[n]] = a, out[order[n + 1]] = b;
    }
}

void stream_distribution(double *next, const double *f, const double *shift, int speeds, int n) {
    for (int v = 0; v < speeds; v++, f += n, next += n) {
        int whole = (int)floor(shift[v]);
        double t = shift[v] - whole;
        double w0 = -t * (t - 1) * (t - 2) / 6, w1 = (t + 1) * (t - 1) * (t - 2) / 2;
        double w2 = -(t + 1) * t * (t - 2) / 2, w3 = (t + 1) * t * (t - 1) / 6;
        for (int x = 0; x < n; x++) {
            int foot = x + whole + n;
            next[x] = w0 * f[(foot - 1) % n] + w1 * f[foot % n] + w2 * f[(foot + 1) % n] +
                      w3 * f[(foot + 2) % n];
        }
    }
}

GENERATOR(float, centred, 2 * uniform() - 1)

SETUP static Fields random_fields(int count) {
    float *all = centred(6 * count);
    return (Fields){all, all + count, all + 2 * count, all + 3 * count, all + 4 * count,
                    all + 5 * count};
}

SETUP int main(void) {
    int n = 20000, batch = 4000, width = 32, inner = width - 8, cells = 32 * 24 * 16;
    Fields grid = random_fields(cells), at = random_fields(batch);
    Particle *in = NEW(Particle, n), *out = NEW(Particle, n), *leaving = NEW(Particle, n);
    float *u = centred(3 * batch), *noise = centred(n), *current = NEW(float, 2 * width * width);
    int *order = NEW(int, n);
    for (int p = 0; p < n; p++) {
        int cell = p * inner * inner / n, other = p - below(p % 32 + 1);
        in[p].x = 4 + cell % inner + uniform(), in[p].y = 4 + cell / inner + uniform();
        in[p].ux = uniform() - 0.4, in[p].uy = uniform() - 0.5, in[p].uz = uniform() - 0.5;
        in[p].weight = 1;
        order[p] = order[other], order[other] = p;
    }
    double *f = random_doubles(96 * 128), *next = NEW(double, 96 * 128), shift[96];
    for (int v = 0; v < 96; v++) shift[v] = (v - 47.5) * 0.11;
    EACH_ROUND {
        FILL(57, at.ex, batch, gather_staggered, &at, &grid, width, in, batch);
        FILL(97, u, 3 * batch, push_boris, u, u + batch, u + 2 * batch, &at, batch, 0.001f);
        FILL(28, current, 2 * width * width, deposit_current, current, current + width * width,
             width, in, batch, 0.7f);
        FILL(160, grid.bx, 3 * cells, advance_magnetic, &grid, 32, 24, 16, 0.3f, 0.2f, 0.2f);
        RUN(65, move_and_emigrate, out, leaving, in, n, 0.7f, 4, 4 + inner);
        FILL(23, (float *)out, 6 * n, collide_pairs, out, in, order, n, noise, 1e-3f);
        FILL(45, next, 96 * 128, stream_distribution, next, f, shift, 96, 128);
    }
}
