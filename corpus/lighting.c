/* What a camera can see, and how much light reaches it. */
#include "corpus.h"
#include <math.h>

enum { WIDTH = 160, HEIGHT = 96, TAPS = 12 };

typedef struct { float x, y, z; } Vec;
typedef struct { Vec centre; float radius; } Sphere;
typedef struct { Vec normal; float offset; } Plane;
typedef struct { Vec corner, first, second; } Triangle;

static inline float dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static inline Vec subtract(Vec a, Vec b) { return (Vec){a.x - b.x, a.y - b.y, a.z - b.z}; }
static inline Vec cross(Vec a, Vec b) {
    return (Vec){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
static inline Vec unit(Vec v) {
    float shrink = 1 / sqrtf(dot(v, v));
    return (Vec){v.x * shrink, v.y * shrink, v.z * shrink};
}

int cull_to_frustum(int *visible, const Sphere *objects, int count, const Plane planes[6]) {
    int kept = 0;
    for (int i = 0; i < count; i++) {
        int side = 0;
        for (; side < 6; side++)
            if (dot(planes[side].normal, objects[i].centre) + planes[side].offset <
                -objects[i].radius)
                break;
        if (side == 6) visible[kept++] = i;
    }
    return kept;
}

static inline float outside(float at, float low, float high) {
    return at < low ? low - at : at > high ? at - high : 0;
}

void assign_lights(uint32_t *masks, const Vec *corners, int clusters, const Sphere *lights,
                   int count) {
    for (int c = 0; c < clusters; c++, masks += count / 32) {
        Vec low = corners[2 * c], high = corners[2 * c + 1];
        for (int word = 0; word < count / 32; word++) masks[word] = 0;
        for (int i = 0; i < count; i++) {
            Vec at = lights[i].centre;
            Vec gap = {outside(at.x, low.x, high.x), outside(at.y, low.y, high.y),
                       outside(at.z, low.z, high.z)};
            if (dot(gap, gap) < lights[i].radius * lights[i].radius) masks[i / 32] |= 1u << i % 32;
        }
    }
}

void soften_shadows(float *lit, const Vec *points, int count, const float *map, int side) {
    for (int i = 0; i < count; i++) {
        int u = (int)(points[i].x * side), v = (int)(points[i].y * side), open = 0;
        for (int dv = -2; dv <= 2; dv++)
            for (int du = -2; du <= 2; du++) {
                int x = MAX(0, MIN(u + du, side - 1)), y = MAX(0, MIN(v + dv, side - 1));
                open += points[i].z - 0.002f <= map[y * side + x];
            }
        lit[i] = open / 25.0f;
    }
}

void occlude_ambient(uint8_t *restrict out, const float *restrict depth, const int *offsets,
                     float range) {
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
            const int *tap = offsets + (y % 4 * 4 + x % 4) * 2 * TAPS;
            float hidden = 0;
            for (int k = 0; k < TAPS; k++) {
                int u = x + tap[2 * k], v = y + tap[2 * k + 1];
                if (u < 0 || u >= WIDTH || v < 0 || v >= HEIGHT) continue;
                float rise = depth[y * WIDTH + x] - depth[v * WIDTH + u];
                if (rise > 0.002f && rise < range) hidden += 1 - rise / range;
            }
            out[y * WIDTH + x] = (uint8_t)(255 * (1 - hidden / TAPS));
        }
}

void project_to_harmonics(float (*probe)[3], const Vec *directions, const float *rgb, int count) {
    memset(probe, 0, 9 * sizeof *probe);
    for (int i = 0; i < count; i++) {
        float x = directions[i].x, y = directions[i].y, z = directions[i].z;
        float basis[9] = {0.2821f, 0.4886f * y, 0.4886f * z, 0.4886f * x, 1.0925f * x * y,
                          1.0925f * y * z, 0.3154f * (3 * z * z - 1), 1.0925f * x * z,
                          0.5463f * (x * x - y * y)};
        for (int k = 0; k < 9; k++)
            for (int colour = 0; colour < 3; colour++)
                probe[k][colour] += basis[k] * rgb[3 * i + colour];
    }
}

void reflect_microfacets(float *out, const Vec *positions, const Vec *normals,
                         const float *roughness, int count, const Sphere *lights, int lamps) {
    for (int i = 0; i < count; i++) {
        Vec view = unit(subtract((Vec){0.5f, 0.5f, 3}, positions[i])), n = normals[i];
        float spread = roughness[i] * roughness[i] + 0.01f, seen = fabsf(dot(n, view)), sum = 0;
        for (int k = 0; k < lamps; k++) {
            Vec ray = subtract(lights[k].centre, positions[i]), l = unit(ray);
            float facing = dot(n, l);
            if (facing <= 0) continue;
            Vec half = unit((Vec){l.x + view.x, l.y + view.y, l.z + view.z});
            float aligned = dot(n, half), lobe = aligned * aligned * (spread - 1) + 1;
            float graze = 1 - dot(half, view);
            float fresnel = 0.04f + 0.96f * graze * graze * graze * graze * graze;
            float masking = 0.5f / (2 * facing * seen * (1 - spread) + (facing + seen) * spread);
            sum += spread / (3.14159f * lobe * lobe) * fresnel * masking * facing / dot(ray, ray);
        }
        out[i] = sum;
    }
}

int count_shadowed(const Vec *points, int count, Vec lamp, const Triangle *mesh, int faces) {
    int shadowed = 0;
    for (int i = 0; i < count; i++) {
        Vec ray = subtract(lamp, points[i]);
        for (const Triangle *t = mesh; t < mesh + faces; t++) {
            Vec across = cross(ray, t->second), from = subtract(points[i], t->corner);
            float volume = dot(t->first, across);
            if (fabsf(volume) < 1e-8f) continue;
            float inverse = 1 / volume, u = dot(from, across) * inverse;
            if (u < 0 || u > 1) continue;
            Vec up = cross(from, t->first);
            float v = dot(ray, up) * inverse, along = dot(t->second, up) * inverse;
            if (v < 0 || u + v > 1 || along < 1e-4f || along > 1) continue;
            shadowed++;
            break;
        }
    }
    return shadowed;
}

SETUP static Vec random_offset(float size) {
    Vec v;
    v.x = (uniform() - 0.5) * size;
    v.y = (uniform() - 0.5) * size;
    v.z = (uniform() - 0.5) * size;
    return v;
}

SETUP int main(void) {
    int n = 20000, pixels = WIDTH * HEIGHT, clusters = 512, *visible = NEW(int, n);
    int *offsets = random_ints(32 * TAPS, 17);
    for (int i = 0; i < 32 * TAPS; i++) offsets[i] -= 8;
    Sphere *objects = NEW(Sphere, n);
    for (int i = 0; i < n; i++) objects[i] = (Sphere){random_offset(80), 1 + i % 9};
    Plane planes[6] = {{{0.7f, 0, 0.7f}, 15}, {{-0.7f, 0, 0.7f}, 15}, {{0, 0.8f, 0.6f}, 15},
                       {{0, -0.8f, 0.6f}, 15}, {{0, 0, 1}, 20}, {{0, 0, -1}, 35}};
    Vec *corners = NEW(Vec, 2 * clusters), *points = NEW(Vec, pixels), *normals = NEW(Vec, pixels);
    for (int c = 0; c < clusters; c++) {
        corners[2 * c] = (Vec){c % 8 * 10 - 40, c / 8 % 8 * 10 - 40, c / 64 * 10 - 40};
        corners[2 * c + 1] = subtract(corners[2 * c], (Vec){-10, -10, -10});
    }
    float *depth = NEW(float, pixels), *map = NEW(float, 256 * 256), *out = NEW(float, pixels);
    float *reals = random_floats(3 * 4096);
    for (int i = 0; i < pixels; i++) {
        int x = i % WIDTH, y = i / WIDTH;
        depth[i] = 0.3f + y * 0.002f + reals[x / 11 + y / 9 * 16] * 0.2f + 0.01f * uniform();
        points[i] = (Vec){(float)x / WIDTH, (float)y / HEIGHT, depth[i]};
        normals[i] = unit(subtract(random_offset(1), (Vec){0, 0, -0.6f}));
    }
    for (int i = 0; i < 256 * 256; i++) map[i] = 0.2f + 0.6f * reals[i % 256 / 7 + i / 2048 * 40];
    Triangle mesh[48];
    for (int i = 0; i < 48; i++) {
        mesh[i].corner = subtract(random_offset(1), (Vec){-0.5f, -0.5f, -1.2f});
        mesh[i].first = random_offset(0.5f);
        mesh[i].second = random_offset(0.5f);
    }
    Vec *samples = NEW(Vec, 2000), lamp = {0.5f, 0.5f, 4};
    for (int i = 0; i < 2000; i++) samples[i] = points[below(pixels)];
    uint32_t *masks = NEW(uint32_t, 4 * clusters);
    uint8_t *ambient = NEW(uint8_t, pixels);
    EACH_ROUND {
        RUN(47, cull_to_frustum, visible, objects, n, planes);
        FILL(4, masks, 4 * clusters, assign_lights, masks, corners, clusters, objects, 128);
        FILL(16, out, pixels, soften_shadows, out, points, pixels, map, 256);
        FILL(3, ambient, pixels, occlude_ambient, ambient, depth, offsets, 0.1f);
        FILL(73, out, 27, project_to_harmonics, (float (*)[3])out, normals, reals, 4096);
        FILL(4, out, 7680, reflect_microfacets, out, points, normals, reals, 7680, objects, 8);
        RUN(7, count_shadowed, samples, 2000, lamp, mesh, 48);
    }
}
