/* Conversions between the layouts that cameras, decoders and displays use. */
#include "corpus.h"
#include <stddef.h>

typedef struct { uint8_t *data; ptrdiff_t stride; } Plane;

static inline uint32_t saturate(int value) { return value < 0 ? 0 : value > 255 ? 255 : value; }

void nv12_to_argb(uint32_t *out, const Plane *luma, const Plane *chroma, int width, int height) {
    for (int y = 0; y < height; y++, out += width) {
        const uint8_t *row = luma->data + y * luma->stride;
        const uint8_t *uv = chroma->data + y / 2 * chroma->stride;
        for (int x = 0; x < width; x += 2) {
            int u = uv[x] - 128, v = uv[x + 1] - 128;
            int red = 459 * v, green = -55 * u - 136 * v, blue = 541 * u;
            for (int i = x; i < x + 2; i++) {
                int level = 298 * (row[i] - 16) + 128;
                out[i] = 0xff000000 | saturate((level + red) >> 8) << 16 |
                         saturate((level + green) >> 8) << 8 | saturate((level + blue) >> 8);
            }
        }
    }
}

void yuyv_to_planes(uint8_t *restrict luma, uint8_t *restrict u, uint8_t *restrict v,
                    const uint8_t *restrict in, int width, int height) {
    for (int y = 0; y < height; y += 2, u += width / 2, v += width / 2) {
        const uint8_t *top = in + 2 * y * width, *bottom = top + 2 * width;
        for (int x = 0; x < 2 * width; x++) luma[y * width + x] = top[2 * x];
        for (int x = 0; x < width / 2; x++) {
            u[x] = (top[4 * x + 1] + bottom[4 * x + 1] + 1) >> 1;
            v[x] = (top[4 * x + 3] + bottom[4 * x + 3] + 1) >> 1;
        }
    }
}

void pack_rgb565(uint16_t *out, const uint32_t *in, int width, int height) {
    static const uint8_t pattern[4][4] = {{0, 4, 1, 5}, {6, 2, 7, 3}, {1, 5, 0, 4}, {7, 3, 6, 2}};
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) {
            uint32_t pixel = *in++, noise = pattern[y & 3][x & 3];
            uint32_t r = MIN((pixel >> 16 & 255) + noise, 255);
            uint32_t g = MIN((pixel >> 8 & 255) + noise / 2, 255);
            uint32_t b = MIN((pixel & 255) + noise, 255);
            *out++ = r >> 3 << 11 | g >> 2 << 5 | b >> 3;
        }
}

void unpremultiply(uint8_t *rgba, const uint32_t *argb, size_t count) {
    for (size_t i = 0; i < count; i++, rgba += 4) {
        uint32_t a = argb[i] >> 24, r = argb[i] >> 16 & 255;
        uint32_t g = argb[i] >> 8 & 255, b = argb[i] & 255;
        if (a != 0 && a != 255) {
            r = (r * 255 + a / 2) / a;
            g = (g * 255 + a / 2) / a;
            b = (b * 255 + a / 2) / a;
        }
        rgba[0] = r, rgba[1] = g, rgba[2] = b, rgba[3] = a;
    }
}

void floats_to_halves(uint16_t *out, const float *in, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint32_t bits, half;
        memcpy(&bits, in + i, sizeof bits);
        uint32_t size = bits & 0x7fffffff;
        if (size >= 0x47800000) half = size > 0x7f800000 ? 0x7e00 : 0x7c00;
        else if (size >= 0x38800000) half = (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
        else if (size < 0x33000000) half = 0;
        else half = ((((size & 0x7fffff) | 0x800000) >> (125 - (size >> 23))) + 1) >> 1;
        out[i] = (bits >> 16 & 0x8000) | half;
    }
}

void unpack_raw10(uint16_t *out, const Plane *raw, int width, int height) {
    for (int y = 0; y < height; y++) {
        const uint8_t *in = raw->data + y * raw->stride;
        for (int x = 0; x < width; x += 4, in += 5, out += 4) {
            out[0] = in[0] << 2 | (in[4] & 3);
            out[1] = in[1] << 2 | (in[4] >> 2 & 3);
            out[2] = in[2] << 2 | (in[4] >> 4 & 3);
            out[3] = in[3] << 2 | in[4] >> 6;
        }
    }
}

void demosaic_bayer(uint16_t (*rgb)[3], const uint16_t *raw, int width, int height) {
    for (int y = 1; y < height - 1; y++)
        for (int x = 1; x < width - 1; x++) {
            const uint16_t *p = raw + y * width + x;
            uint16_t *out = rgb[y * width + x];
            int across = p[-1] + p[1], down = p[-width] + p[width], own = y & 1 ? 2 : 0;
            if ((x ^ y) & 1) {
                out[own] = across / 2;
                out[1] = p[0];
                out[2 - own] = down / 2;
            } else {
                out[own] = p[0];
                out[1] = (across + down) / 4;
                out[2 - own] = (p[-width - 1] + p[-width + 1] + p[width - 1] + p[width + 1]) / 4;
            }
        }
}

/* Runs of clear, opaque and partly covered pixels. */
SETUP static uint32_t *sprite_sheet(int count) {
    uint32_t *pixels = NEW(uint32_t, count);
    for (int i = 0, kind = 0; i < count; i++) {
        if (i % 4 == 0 && below(6) == 0) kind = below(5);
        uint32_t alpha = kind < 2 ? 0 : kind < 4 ? 255 : 1 + below(254);
        pixels[i] = alpha << 24 | alpha * (i & 255) / 256 << 16 | alpha / 2 << 8 | alpha / 3;
    }
    return pixels;
}

GENERATOR(float, radiances, bytes[i] * bytes[i] * 1e-4, const uint8_t *bytes)
GENERATOR(uint16_t, sensor_levels, bytes[i] * 16 + i % 13, const uint8_t *bytes)

SETUP int main(void) {
    int width = 1280, height = 48, n = width * height;
    uint8_t *frame = random_image(2 * n, width), *bytes = NEW(uint8_t, 4 * n);
    uint32_t *sprites = sprite_sheet(n), *argb = NEW(uint32_t, n);
    uint16_t *raw = sensor_levels(n, frame), *words = NEW(uint16_t, n);
    uint16_t (*rgb)[3] = calloc(n, sizeof *rgb);
    uint8_t *capture = NEW(uint8_t, 12 * n), *planar = NEW(uint8_t, 9 * n);
    for (int i = 0; i < 6; i++) memcpy(capture + 2 * n * i, frame, 2 * n);
    float *light = radiances(n, frame);
    Plane luma = {frame, width}, chroma = {frame + n, width}, packed = {frame, width / 4 * 5};
    EACH_ROUND {
        FILL(64, argb, n, nv12_to_argb, argb, &luma, &chroma, width, height);
        FILL(160, planar, 9 * n, yuyv_to_planes, planar, planar + 6 * n, planar + 15 * n / 2,
             capture, width, 6 * height);
        FILL(32, words, n, pack_rgb565, words, argb, width, height);
        FILL(30, bytes, 4 * n, unpremultiply, bytes, sprites, n);
        FILL(64, words, n, floats_to_halves, words, light, n);
        FILL(160, words, n, unpack_raw10, words, &packed, width, height);
        FILL(65, rgb, n, demosaic_bayer, rgb, raw, width, height);
    }
}
