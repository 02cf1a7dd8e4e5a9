/* Reconstructing, aligning, cleaning and displaying medical volumes. */
#include "corpus.h"
#include <math.h>

enum { BINS = 32, LEVELS = 2048 };

typedef struct { int16_t *voxels; int width, height, depth; } Volume;

static inline float lerp(float a, float b, float t) { return a + t * (b - a); }

static inline float sample(const Volume *v, float x, float y, float z) {
    int i = (int)x, j = (int)y, k = (int)z, row = v->width, slice = row * v->height;
    const int16_t *p = v->voxels + k * slice + j * row + i, *q = p + slice;
    float a = x - i, b = y - j;
    return lerp(lerp(lerp(p[0], p[1], a), lerp(p[row], p[row + 1], a), b),
                lerp(lerp(q[0], q[1], a), lerp(q[row], q[row + 1], a), b), z - k);
}

void back_project(float *image, int side, const float *sinogram, int views, int detectors,
                  const float *cosines, const float *sines) {
    memset(image, 0, side * side * sizeof *image);
    for (int view = 0; view < views; view++, sinogram += detectors)
        for (int y = 0; y < side; y++) {
            float start = detectors / 2 + (y - side / 2) * sines[view] - side / 2 * cosines[view];
            for (int x = 0; x < side; x++) {
                float position = start + x * cosines[view];
                int cell = (int)position;
                image[y * side + x] += lerp(sinogram[cell], sinogram[cell + 1], position - cell);
            }
        }
}

/* Each ray goes from the first slice to the last, between the points (x0, y0) and (x1, y1). */
void integrate_along_rays(double *out, const Volume *v, const double *rays, int count) {
    for (int r = 0; r < count; r++, rays += 4) {
        double dx = rays[2] - rays[0], dy = rays[3] - rays[1], now = 0, sum = 0;
        int x = (int)rays[0], y = (int)rays[1], z = 0;
        double gap_x = 1 / fabs(dx), gap_y = 1 / fabs(dy), gap_z = 1.0 / v->depth, next_z = gap_z;
        double next_x = (x + (dx > 0) - rays[0]) / dx, next_y = (y + (dy > 0) - rays[1]) / dy;
        while (z < v->depth) {
            double density = v->voxels[(z * v->height + y) * v->width + x], before = now;
            if (next_x < next_y && next_x < next_z) {
                now = next_x, next_x += gap_x, x += dx > 0 ? 1 : -1;
            } else if (next_y < next_z) {
                now = next_y, next_y += gap_y, y += dy > 0 ? 1 : -1;
            } else {
                now = next_z, next_z += gap_z, z++;
            }
            sum += density * (now - before);
        }
        out[r] = sum * sqrt(dx * dx + dy * dy + v->depth * v->depth);
    }
}

void composite_rays(float *rgb, int side, const Volume *v, const float (*transfer)[4], float tilt) {
    for (int row = 0; row < side; row++)
        for (int column = 0; column < side; column++, rgb += 3) {
            float x = 1 + column * 1.1f, y = 1 + row * 1.1f, clear = 1, colour[3] = {0};
            for (float z = 0; z < v->depth - 1 && clear > 0.02f; z += 0.75f, x += tilt) {
                const float *tissue = transfer[(int)sample(v, x, y, z) >> 3];
                if (tissue[3] == 0) continue;
                for (int c = 0; c < 3; c++) colour[c] += clear * tissue[3] * tissue[c];
                clear *= 1 - tissue[3];
            }
            for (int c = 0; c < 3; c++) rgb[c] = colour[c];
        }
}

void project_brightest(int16_t *out, const Volume *v, int first, int last) {
    size_t area = (size_t)v->width * v->height;
    for (size_t i = 0; i < area; i++) out[i] = INT16_MIN;
    for (int z = first; z < last; z++) {
        const int16_t *slice = v->voxels + z * area;
        for (size_t i = 0; i < area; i++)
            if (slice[i] > out[i]) out[i] = slice[i];
    }
}

int find_surface_cells(uint32_t *cells, const Volume *v, int level) {
    int row = v->width, slice = row * v->height, count = 0;
    int corners[8] = {0, 1, row + 1, row, slice, slice + 1, slice + row + 1, slice + row};
    for (int z = 0; z < v->depth - 1; z++)
        for (int y = 0; y < v->height - 1; y++)
            for (int x = 0; x < v->width - 1; x++) {
                int at = z * slice + y * row + x, pattern = 0;
                for (int c = 0; c < 8; c++)
                    if (v->voxels[at + corners[c]] < level) pattern |= 1 << c;
                if (pattern != 0 && pattern != 255) cells[count++] = at << 8 | pattern;
            }
    return count;
}

void fill_joint_histogram(double *joint, const Volume *fixed, const Volume *moving,
                          const float *m, int stride) {
    memset(joint, 0, BINS * (BINS + 1) * sizeof *joint);
    for (int k = 0; k < fixed->depth; k += stride)
        for (int j = 0; j < fixed->height; j += stride)
            for (int i = 0; i < fixed->width; i += stride) {
                float x = m[0] * i + m[1] * j + m[2] * k + m[3];
                float y = m[4] * i + m[5] * j + m[6] * k + m[7];
                float z = m[8] * i + m[9] * j + m[10] * k + m[11];
                if (x < 0 || y < 0 || z < 0 || x >= moving->width - 1 ||
                    y >= moving->height - 1 || z >= moving->depth - 1) continue;
                int own = fixed->voxels[(k * fixed->height + j) * fixed->width + i] * BINS / LEVELS;
                double position = sample(moving, x, y, z) * BINS / LEVELS;
                int bin = (int)position;
                joint[own * (BINS + 1) + bin] += bin + 1 - position;
                joint[own * (BINS + 1) + bin + 1] += position - bin;
            }
}

static inline float flux(float gap, float sharpness) { return gap / (1 + gap * gap * sharpness); }

void diffuse_within_tissues(float *restrict out, const float *restrict in, int side, int slices,
                            float sharpness) {
    const int steps[3] = {1, side, side * side};
    for (int z = 1; z < slices - 1; z++)
        for (int y = 1; y < side - 1; y++)
            for (int x = 1; x < side - 1; x++) {
                int at = (z * side + y) * side + x;
                float change = 0;
                for (int axis = 0; axis < 3; axis++)
                    change += flux(in[at + steps[axis]] - in[at], sharpness) +
                              flux(in[at - steps[axis]] - in[at], sharpness);
                out[at] = in[at] + change / 7;
            }
}

/* Soft tissue inside a shell of bone, with air around it. */
SETUP static Volume head_phantom(int side, int depth) {
    Volume v = {NEW(int16_t, side * side * depth), side, side, depth};
    for (int z = -depth / 2, at = 0; z < depth / 2; z++)
        for (int y = -side / 2; y < side / 2; y++)
            for (int x = -side / 2; x < side / 2; x++) {
                int r = x * x + y * y + 2 * z * z;
                v.voxels[at++] = (r > 900 ? 0 : r > 640 && r < 780 ? 1800 : 1000) + below(80);
            }
    return v;
}

GENERATOR(float, densities, voxels[i], const int16_t *voxels)
GENERATOR(float, view_cosines, cos(i * 3.14159265 / count - lag), double lag)
GENERATOR(double, ray_ends, 1 + 62 * uniform())

SETUP int main(void) {
    int side = 64, depth = 44, n = side * side * 16;
    Volume head = head_phantom(side, depth);
    float *slab = densities(n, head.voxels + n), *out = NEW(float, n);
    float *cosines = view_cosines(24, 0), *sines = view_cosines(24, 1.57079633);
    float *sinogram = random_floats(24 * 192);
    static float transfer[LEVELS / 8][4];
    for (int i = 60; i < LEVELS / 8; i++) {
        transfer[i][0] = 0.9f, transfer[i][1] = transfer[i][2] = i / 256.0f;
        transfer[i][3] = i > 170 ? 0.4f : 0.02f;
    }
    float pose[] = {0.99f, -0.1f, 0.02f, 3, 0.1f, 0.99f, 0.03f, -3.5f, -0.02f, -0.03f, 1, 1.2f};
    double *rays = ray_ends(4 * 1000), *sums = NEW(double, BINS * (BINS + 1));
    int16_t *projection = NEW(int16_t, side * side);
    uint32_t *cells = NEW(uint32_t, side * side * depth);
    EACH_ROUND {
        FILL(6, out, 128 * 128, back_project, out, 128, sinogram, 24, 192, cosines, sines);
        FILL(13, sums, 1000, integrate_along_rays, sums, &head, rays, 1000);
        FILL(4, out, 3 * 44 * 44, composite_rays, out, 44, &head, transfer, 0.2f);
        FILL(18, projection, side * side, project_brightest, projection, &head, 0, depth);
        RUN(7, find_surface_cells, cells, &head, 1400);
        FILL(15, sums, BINS * (BINS + 1), fill_joint_histogram, sums, &head, &head, pose, 2);
        FILL(55, out, n, diffuse_within_tissues, out, slab, side, 16, 1e-4f);
    }
}
