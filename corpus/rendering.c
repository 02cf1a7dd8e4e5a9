/* Casting rays and filling triangles. */
#include <math.h>

#include "corpus.h"

typedef struct {
    float x, y, z;
} Vec;
typedef struct {
    Vec centre;
    float radius;
} Sphere;

static inline Vec minus(Vec a, Vec b) { return (Vec){a.x - b.x, a.y - b.y, a.z - b.z}; }
static inline float dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

void trace_spheres(float *depth, const Vec *rays, int count, const Sphere *spheres, int size) {
    for (int i = 0; i < count; i++) {
        float nearest = 9, length = dot(rays[i], rays[i]);
        for (const Sphere *s = spheres; s < spheres + size; s++) {
            float along = dot(rays[i], s->centre);
            float inside = along * along - length * (dot(s->centre, s->centre) - 0.04f * s->radius);
            if (inside > 0) nearest = MIN(nearest, (along - sqrtf(inside)) / length);
        }
        depth[i] = nearest;
    }
}

int count_box_hits(const float (*corners)[3], int boxes, const float *inverse_direction) {
    int hits = 0;
    for (int box = 0; box < boxes; box++) {
        float enter = 0, leave = 1e9f;
        for (int axis = 0; axis < 3; axis++) {
            float a = corners[2 * box][axis] * inverse_direction[axis],
                  b = corners[2 * box + 1][axis] * inverse_direction[axis];
            enter = MAX(enter, MIN(a, b));
            leave = MIN(leave, MAX(a, b));
        }
        hits += enter <= leave;
    }
    return hits;
}

void march_to_ring(float *depth, const Vec *rays, int count) {
    for (int i = 0; i < count; i++) {
        float t = 0, gap = 1;
        for (int step = 0; step < 24 && gap > 1e-3f && t < 8; step++, t += gap / 2) {
            Vec p = minus((Vec){t * rays[i].x, t * rays[i].y, t * rays[i].z}, (Vec){1, 1, 1});
            float ring = sqrtf(p.x * p.x + p.z * p.z) - 0.7f;
            gap = sqrtf(ring * ring + p.y * p.y) - 0.2f;
        }
        depth[i] = t;
    }
}

static inline int edge(const int *a, const int *b, int x, int y) {
    return (b[0] - a[0]) * (y - a[1]) - (b[1] - a[1]) * (x - a[0]);
}

void fill_triangles(int *depth, int width, const int *corners, int count) {
    memset(depth, 0, width * width * sizeof *depth);
    for (const int *a = corners; count--; a += 9) {
        const int *b = a + 3, *c = a + 6;
        for (int y = MIN(a[1], MIN(b[1], c[1])); y <= MAX(a[1], MAX(b[1], c[1])); y++)
            for (int x = MIN(a[0], MIN(b[0], c[0])); x <= MAX(a[0], MAX(b[0], c[0])); x++) {
                int u = edge(b, c, x, y), v = edge(c, a, x, y), w = edge(a, b, x, y),
                    z = u * a[2] + v * b[2] + w * c[2];
                if (u >= 0 && v >= 0 && w >= 0 && z > depth[y * width + x])
                    depth[y * width + x] = z;
            }
    }
}

void shade(float *restrict out, const Vec *normals, int count, Vec light, int shiny) {
    for (int i = 0; i < count; i++) {
        float facing = dot(normals[i], light) / (0.1f + dot(normals[i], normals[i]));
        if (shiny) facing += 0.3f * facing * facing * facing * facing;
        out[i] = facing / (1 + fabsf(facing));
    }
}

SETUP int main(void) {
    int n = 6000, *corners = random_ints(9 * 60, 64), *pixels = NEW(int, 64 * 64);
    float *out = NEW(float, n), *numbers = random_floats(3 * n);
    Vec *rays = (Vec *)numbers;
    Sphere *spheres = (Sphere *)random_floats(4 * 24);
    EACH_ROUND {
        FILL(36, out, 1000, trace_spheres, out, rays, 1000, spheres, 24);
        RUN(270, count_box_hits, (void *)numbers, n / 2, (float[]){1.2f, 1.7f, 1.4f});
        FILL(35, out, 300, march_to_ring, out, rays, 300);
        FILL(12, pixels, 64 * 64, fill_triangles, pixels, 64, corners, 60);
        FILL(160, out, n, shade, out, rays, n, (Vec){0.6f, 0, 0.8f}, 1);
    }
}
