/* Many small matrices and vectors of fixed size, as in animation. */
#include "corpus.h"

typedef struct {
    float x, y, z;
} Vector;

static inline Vector cross(Vector a, Vector b) {
    return (Vector){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

void compose_poses(float (*out)[4][4], float (*parent)[4][4], float (*local)[4][4], int count) {
    for (int n = 0; n < count; n++)
        for (int i = 0; i < 4; i++)
            for (int j = 0; j < 4; j++) {
                float sum = 0;
                for (int k = 0; k < 4; k++) sum += parent[n][i][k] * local[n][k][j];
                out[n][i][j] = sum;
            }
}

void find_cofactors(double (*restrict out)[3][3], double (*restrict m)[3][3], int count) {
    for (int n = 0; n < count; n++)
        for (int i = 0; i < 3; i++)
            for (int j = 0; j < 3; j++) {
                int r = (i + 1) % 3, s = (i + 2) % 3, c = (j + 1) % 3, d = (j + 2) % 3;
                out[n][i][j] = m[n][r][c] * m[n][s][d] - m[n][r][d] * m[n][s][c];
            }
}

void rotate_by_quaternion(Vector *points, int count, Vector axis, float w) {
    for (Vector *p = points; p < points + count; p++) {
        Vector once = cross(axis, *p), twice = cross(axis, once);
        p->x += 2 * (w * once.x + twice.x);
        p->y += 2 * (w * once.y + twice.y);
        p->z += 2 * (w * once.z + twice.z);
    }
}

void skin_vertices(float *out, const Vector *rest, float (*bones)[4][4], const uint8_t *joints,
                   const float *weights, int count) {
    for (int v = 0; v < count; v++) {
        float moved[3] = {0};
        for (int k = 0; k < 4; k++)
            for (int axis = 0; axis < 3; axis++) {
                const float *row = bones[joints[4 * v + k]][axis];
                moved[axis] += weights[4 * v + k] * (row[0] * rest[v].x + row[1] * rest[v].y +
                                                     row[2] * rest[v].z + row[3]);
            }
        memcpy(out + 3 * v, moved, sizeof moved);
    }
}

void sample_bezier(float *restrict out, const float (*control)[2], int steps) {
    for (int i = 0; i < steps; i++) {
        float t = (float)i / steps, u = 1 - t;
        for (int axis = 0; axis < 2; axis++)
            out[2 * i + axis] = u * u * (u * control[0][axis] + 3 * t * control[1][axis]) +
                                t * t * (3 * u * control[2][axis] + t * control[3][axis]);
    }
}

SETUP int main(void) {
    int n = 500;
    float *a = random_floats(16 * n), *b = random_floats(16 * n), *out = NEW(float, 16 * n);
    float *points = random_floats(12 * n);
    double *m = random_doubles(9 * n), *cofactors = NEW(double, 9 * n);
    uint8_t *joints = random_bytes(16 * n, 60);
    EACH_ROUND {
        FILL(350, out, 16 * n, compose_poses, (void *)out, (void *)a, (void *)b, n);
        FILL(2000, cofactors, 9 * n, find_cofactors, (void *)cofactors, (void *)m, n);
        FILL(530, points, 12 * n, rotate_by_quaternion, (void *)points, 4 * n,
             (Vector){.5f, .5f, .5f}, .5f);
        FILL(130, out, 12 * n, skin_vertices, out, (void *)points, (void *)a, joints, b, 4 * n);
        FILL(660, out, 16 * n, sample_bezier, out, (void *)a, 8 * n);
    }
}
