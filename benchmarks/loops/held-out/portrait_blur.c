/* Computes a lens-like blur of an RGB photograph with a soft-edged disc kernel. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_RADIUS 15

struct image {
    int width, height;
    int stride; /* Bytes from one row to the next. */
    unsigned char *pixels;
};

struct kernel {
    int radius;
    int total;
    int weight[2 * MAX_RADIUS + 1][2 * MAX_RADIUS + 1];
};

static int clamp(int value, int low, int high)
{
    return value < low ? low : value > high ? high : value;
}

/* Pixels beyond the border repeat the nearest edge pixel. */
void blur(const struct image *src, struct image *dst, const struct kernel *lens)
{
    int r = lens->radius;

    for (int y = 0; y < src->height; y++) {
        for (int x = 0; x < src->width; x++) {
            int red = 0, green = 0, blue = 0;
            for (int dy = -r; dy <= r; dy++) {
                for (int dx = -r; dx <= r; dx++) {
                    int sy = clamp(y + dy, 0, src->height - 1);
                    int sx = clamp(x + dx, 0, src->width - 1);
                    const unsigned char *p = src->pixels + sy * src->stride + 3 * sx;
                    int weight = lens->weight[dy + r][dx + r];
                    red += weight * p[0];
                    green += weight * p[1];
                    blue += weight * p[2];
                }
            }
            unsigned char *out = dst->pixels + y * dst->stride + 3 * x;
            out[0] = (red + lens->total / 2) / lens->total;
            out[1] = (green + lens->total / 2) / lens->total;
            out[2] = (blue + lens->total / 2) / lens->total;
        }
    }
}

int main(int argc, char **argv)
{
    int width, height, radius;
    if (argc != 4 || (width = atoi(argv[1])) < 1 || (height = atoi(argv[2])) < 1 ||
        (radius = atoi(argv[3])) < 1 || radius > MAX_RADIUS) {
        fprintf(stderr, "usage: %s width height radius (radius <= %d)\n", argv[0], MAX_RADIUS);
        return 2;
    }
    int stride = (3 * width + 7) / 8 * 8;
    size_t bytes = (size_t)stride * height;
    struct image photo = {width, height, stride, malloc(bytes)};
    struct image blurred = {width, height, stride, calloc(bytes, 1)};
    if (!photo.pixels || !blurred.pixels)
        return 1;

    uint64_t state = 1839;
    for (size_t i = 0; i < bytes; i += 8) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        memcpy(photo.pixels + i, &state, 8);
    }

    struct kernel lens = {.radius = radius};
    for (int dy = -radius; dy <= radius; dy++) {
        for (int dx = -radius; dx <= radius; dx++) {
            int weight = clamp(radius * (radius + 1) - dx * dx - dy * dy, 0, 2 * radius);
            lens.weight[dy + radius][dx + radius] = weight;
            lens.total += weight;
        }
    }

    blur(&photo, &blurred, &lens);

    uint64_t hash = 1;
    for (size_t i = 0; i < bytes; i += 8) {
        uint64_t bits;
        memcpy(&bits, blurred.pixels + i, 8);
        hash = (hash ^ bits) * 0x9e3779b97f4a7c15u;
        hash ^= hash >> 32;
    }
    printf("%016" PRIx64 "\n", hash);
    free(photo.pixels);
    free(blurred.pixels);
    return 0;
}
