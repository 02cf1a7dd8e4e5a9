/* Molecular dynamics: neighbour search, force fields, constraints and analysis. */
#include "corpus.h"
#include <math.h>

enum { SIDE = 12, ATOMS = SIDE * SIDE * SIDE, CELLS = 6, MOST_NEIGHBOURS = 64, MESH = 32 };
enum { KNOTS = 500, CLUSTER = 4, PARTNERS = 24 };

typedef struct { double x, y, z; } Vec;
typedef struct { int count, atom[MOST_NEIGHBOURS]; } Neighbours;
typedef struct { float x[CLUSTER], y[CLUSTER], z[CLUSTER], charge[CLUSTER]; } Cluster;
typedef struct { int first, second; double length_squared; } Bond;

static inline Vec minus(Vec a, Vec b) { return (Vec){a.x - b.x, a.y - b.y, a.z - b.z}; }
static inline double dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

static inline Vec cross(Vec a, Vec b) {
    return (Vec){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

static inline void add_scaled(Vec *to, double scale, Vec v) {
    to->x += scale * v.x;
    to->y += scale * v.y;
    to->z += scale * v.z;
}

long list_neighbours(Neighbours *lists, const Vec *at, int count, const int *head, const int *next,
                     double reach) {
    long pairs = 0;
    for (int i = 0; i < count; i++) {
        int cx = at[i].x / reach, cy = at[i].y / reach, cz = at[i].z / reach, found = 0;
        for (int z = MAX(cz - 1, 0); z <= MIN(cz + 1, CELLS - 1); z++)
            for (int y = MAX(cy - 1, 0); y <= MIN(cy + 1, CELLS - 1); y++)
                for (int x = MAX(cx - 1, 0); x <= MIN(cx + 1, CELLS - 1); x++)
                    for (int j = head[(z * CELLS + y) * CELLS + x]; j > i; j = next[j]) {
                        Vec d = minus(at[i], at[j]);
                        if (dot(d, d) < reach * reach) lists[i].atom[found++] = j;
                    }
        lists[i].count = found;
        pairs += found;
    }
    return pairs;
}

void reaction_field_forces(float *restrict force, const Cluster *restrict clusters, int count,
                           const int *restrict partners, float cutoff_squared, float screening) {
    for (int c = 0; c < count; c++) {
        const Cluster *a = &clusters[c];
        float sum[3][CLUSTER] = {{0}};
        for (int p = 0; p < PARTNERS; p++) {
            const Cluster *b = &clusters[partners[c * PARTNERS + p]];
            for (int j = 0; j < CLUSTER; j++)
                for (int i = 0; i < CLUSTER; i++) {
                    float dx = a->x[i] - b->x[j], dy = a->y[i] - b->y[j], dz = a->z[i] - b->z[j];
                    float r2 = dx * dx + dy * dy + dz * dz, inverse = 1 / sqrtf(r2);
                    float push = a->charge[i] * b->charge[j] * (r2 < cutoff_squared) *
                                 (inverse * inverse * inverse - screening);
                    sum[0][i] += push * dx;
                    sum[1][i] += push * dy;
                    sum[2][i] += push * dz;
                }
        }
        memcpy(force + c * 3 * CLUSTER, sum, sizeof sum);
    }
}

void embedding_densities(double *density, const Vec *at, const Neighbours *lists, int count,
                         const double *table, double knots_per_length) {
    memset(density, 0, count * sizeof *density);
    for (int i = 0; i < count; i++)
        for (int n = 0; n < lists[i].count; n++) {
            int j = lists[i].atom[n];
            Vec d = minus(at[i], at[j]);
            double place = sqrt(dot(d, d)) * knots_per_length;
            int knot = MIN((int)place, KNOTS - 1);
            double t = place - knot;
            const double *cubic = table + 4 * knot;
            double share = ((cubic[3] * t + cubic[2]) * t + cubic[1]) * t + cubic[0];
            density[i] += share;
            density[j] += share;
        }
}

double torsion_forces(Vec *force, const Vec *at, const int *quads, int count, const double *c) {
    double energy = 0;
    for (const int *q = quads; q < quads + 4 * count; q += 4) {
        Vec first = minus(at[q[0]], at[q[1]]), axis = minus(at[q[2]], at[q[1]]);
        Vec last = minus(at[q[2]], at[q[3]]), m = cross(first, axis), n = cross(axis, last);
        double mm = dot(m, m), nn = dot(n, n), axis2 = dot(axis, axis), length = sqrt(axis2);
        double norm = 1 / sqrt(mm * nn), cosine = dot(m, n) * norm;
        double sine = dot(first, n) * length * norm;
        double torque = sine * (c[1] + cosine * (2 * c[2] + cosine * 3 * c[3])) * length;
        double near = torque / mm, far = -torque / nn;
        double p = dot(first, axis) / axis2, r = dot(last, axis) / axis2;
        energy += c[0] + cosine * (c[1] + cosine * (c[2] + cosine * c[3]));
        add_scaled(&force[q[0]], near, m);
        add_scaled(&force[q[1]], (p - 1) * near, m);
        add_scaled(&force[q[1]], -r * far, n);
        add_scaled(&force[q[2]], -p * near, m);
        add_scaled(&force[q[2]], (r - 1) * far, n);
        add_scaled(&force[q[3]], far, n);
    }
    return energy;
}

static inline int spline_weights(float *weight, double place) {
    float t = place - (int)place, s = 1 - t;
    weight[0] = s * s * s / 6;
    weight[1] = 2.0f / 3 - t * t * (1 - t / 2);
    weight[2] = 2.0f / 3 - s * s * (1 - s / 2);
    weight[3] = t * t * t / 6;
    return (int)place;
}

void spread_charges(float *mesh, const Vec *at, const float *charge, int count, double scale) {
    for (int a = 0; a < count; a++) {
        float wx[4], wy[4], wz[4];
        int x = spline_weights(wx, at[a].x * scale), y = spline_weights(wy, at[a].y * scale);
        int z = spline_weights(wz, at[a].z * scale);
        for (int k = 0; k < 4; k++)
            for (int j = 0; j < 4; j++) {
                float *row = mesh + ((z + k) * MESH + y + j) * MESH + x;
                float share = charge[a] * wz[k] * wy[j];
                for (int i = 0; i < 4; i++) row[i] += share * wx[i];
            }
    }
}

void shake_bonds(Vec *at, const Vec *drifted, const Vec *before, int atoms, const Bond *bonds,
                 int count, const double *lightness) {
    memcpy(at, drifted, atoms * sizeof *at);
    for (int pass = 0, moved = 1; moved && pass < 40; pass++) {
        moved = 0;
        for (int b = 0; b < count; b++) {
            int i = bonds[b].first, j = bonds[b].second;
            Vec now = minus(at[i], at[j]);
            double error = bonds[b].length_squared - dot(now, now);
            if (fabs(error) < 1e-8 * bonds[b].length_squared) continue;
            Vec old = minus(before[i], before[j]);
            double pull = error / (2 * (lightness[i] + lightness[j]) * dot(old, now));
            add_scaled(&at[i], pull * lightness[i], old);
            add_scaled(&at[j], -pull * lightness[j], old);
            moved = 1;
        }
    }
}

static inline double nearest_image(double d, double box) {
    return d > box / 2 ? d - box : d < -box / 2 ? d + box : d;
}

void radial_distribution(int *shells, int size, const Vec *at, int count, double box) {
    for (int i = 0; i < count; i++)
        for (int j = i + 1; j < count; j++) {
            Vec d = minus(at[i], at[j]);
            d = (Vec){nearest_image(d.x, box), nearest_image(d.y, box), nearest_image(d.z, box)};
            int shell = sqrt(dot(d, d)) * 2 * size / box;
            if (shell < size) shells[shell] += 2;
        }
}

SETUP static Vec jitter(Vec v, double width) {
    v.x += width * (uniform() - 0.5);
    v.y += width * (uniform() - 0.5);
    v.z += width * (uniform() - 0.5);
    return v;
}

SETUP int main(void) {
    int n = ATOMS, links = 6000, groups = n / CLUSTER, sampled = 400;
    Vec *at = NEW(Vec, n), *gas = NEW(Vec, sampled), *chain = NEW(Vec, links);
    Vec *drifted = NEW(Vec, links), *out = NEW(Vec, links);
    int *head = NEW(int, CELLS * CELLS * CELLS), *next = NEW(int, n), *shells = NEW(int, 200);
    int *partners = NEW(int, groups * PARTNERS), *quads = NEW(int, 4 * links);
    float *charge = random_floats(n), *force = NEW(float, 3 * n);
    float *mesh = NEW(float, MESH * MESH * MESH);
    double *table = random_doubles(4 * KNOTS), *density = NEW(double, n);
    double *lightness = NEW(double, links), series[] = {9.3, 12.2, -13.1, -3.1};
    Neighbours *lists = NEW(Neighbours, n);
    Cluster *clusters = NEW(Cluster, groups);
    Bond *bonds = NEW(Bond, links);
    for (int i = 0; i < n; i++) {
        Vec v = jitter((Vec){i % SIDE + 0.5, i / SIDE % SIDE + 0.5, i / SIDE / SIDE + 0.5}, 0.7);
        int cell = ((int)v.z / 2 * CELLS + (int)v.y / 2) * CELLS + (int)v.x / 2, k = i % CLUSTER;
        at[i] = v, next[i] = head[cell], head[cell] = i;
        Cluster *c = &clusters[i / CLUSTER];
        c->x[k] = v.x, c->y[k] = v.y, c->z[k] = v.z, c->charge[k] = charge[i] - 0.4f;
    }
    for (int i = 0; i < groups * PARTNERS; i++)
        partners[i] = (i / PARTNERS + 1 + i % 12 + i / 12 % 2 * 30) % groups;
    for (int i = 0; i < sampled; i++) gas[i] = jitter((Vec){4, 4, 4}, 8);
    for (int i = 0; i < links; i++) {
        chain[i] = jitter((Vec){i * 0.8, i % 2, 0}, 0.5);
        drifted[i] = jitter(chain[i], 0.02);
        lightness[i] = i % 3 == 1 ? 1 / 12.0 : 1;
        for (int k = 0; k < 4; k++) quads[4 * i + k] = i + k;
    }
    for (int i = 0; i + 1 < links; i++) {
        Vec d = minus(chain[i], chain[i + 1]);
        if (i % 3 < 2) bonds[i - i / 3] = (Bond){i, i + 1, dot(d, d)};
        if (i % 3 == 1) lightness[i] = 1 / (2 + 10 * uniform());
    }
    EACH_ROUND {
        RUN(11, list_neighbours, lists, at, n, head, next, 2.0);
        FILL(6, force, 3 * n, reaction_field_forces, force, clusters, groups, partners, 25, 0.008f);
        FILL(45, density, n, embedding_densities, density, at, lists, n, table, KNOTS / 2.0);
        RUN(29, torsion_forces, out, chain, quads, links - 3, series);
        FILL(60, mesh, MESH * MESH * MESH, spread_charges, mesh, at, charge, n, 2.4);
        FILL(39, (double *)out, 3 * links, shake_bonds, out, drifted, chain, links, bonds,
             links / 3 * 2, lightness);
        FILL(2, shells, 200, radial_distribution, shells, 200, gas, sampled, 8);
    }
}
