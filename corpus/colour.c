/* Colour management: device profiles, perceptual spaces and palettes. */
#include "corpus.h"
#include <math.h>

enum { GRID = 17, CURVE_POINTS = 1024 };

void interpolate_tetrahedra(uint16_t *out, const uint16_t *rgb, int pixels, const uint16_t *table,
                            int inks) {
    int dz = inks, dy = GRID * dz, dx = GRID * dy;
    for (int i = 0; i < pixels; i++, rgb += 3) {
        const uint16_t *cell = table + (rgb[0] >> 12) * dx + (rgb[1] >> 12) * dy;
        cell += (rgb[2] >> 12) * dz;
        int x = rgb[0] & 4095, y = rgb[1] & 4095, z = rgb[2] & 4095;
        int first, second, high, middle, low;
        if (x >= y && y >= z) first = dx, second = dx + dy, high = x, middle = y, low = z;
        else if (x >= z && z >= y) first = dx, second = dx + dz, high = x, middle = z, low = y;
        else if (z >= x && x >= y) first = dz, second = dx + dz, high = z, middle = x, low = y;
        else if (y >= x && x >= z) first = dy, second = dx + dy, high = y, middle = x, low = z;
        else if (y >= z) first = dy, second = dy + dz, high = y, middle = z, low = x;
        else first = dz, second = dy + dz, high = z, middle = y, low = x;
        for (int c = 0; c < inks; c++, cell++)
            *out++ = (cell[0] * (4096 - high) + cell[first] * (high - middle) +
                      cell[second] * (middle - low) + cell[dx + dy + dz] * low + 2048) >> 12;
    }
}

void apply_tone_curves(float *out, const float *in, int pixels, int channels, const float *curves) {
    for (int i = 0; i < pixels; i++)
        for (int c = 0; c < channels; c++) {
            float value = in[i * channels + c];
            float position = (value < 0 ? 0 : value > 1 ? 1 : value) * (CURVE_POINTS - 1);
            int knot = MIN((int)position, CURVE_POINTS - 2);
            const float *curve = curves + c * CURVE_POINTS + knot;
            out[i * channels + c] = curve[0] + (position - knot) * (curve[1] - curve[0]);
        }
}

static inline float lab_response(float t) {
    if (t < 0.008856f) return 7.787f * t + 16.0f / 116;
    union { float real; uint32_t bits; } guess = {t};
    guess.bits = guess.bits / 3 + 0x2a510000;
    float cube = guess.real * guess.real * guess.real;
    return guess.real * (cube + 2 * t) / (2 * cube + t);
}

void linear_rgb_to_lab(float *restrict lab, const float *restrict rgb, size_t pixels) {
    for (size_t i = 0; i < 3 * pixels; i += 3) {
        float r = rgb[i], g = rgb[i + 1], b = rgb[i + 2];
        float x = lab_response(0.4339f * r + 0.3762f * g + 0.1899f * b);
        float y = lab_response(0.2126f * r + 0.7152f * g + 0.0722f * b);
        float z = lab_response(0.0178f * r + 0.1095f * g + 0.8727f * b);
        lab[i] = 116 * y - 16;
        lab[i + 1] = 500 * (x - y);
        lab[i + 2] = 200 * (y - z);
    }
}

double mean_colour_difference(const double *proof, const double *print, int patches) {
    double sum = 0;
    for (int i = 0; i < patches; i++, proof += 3, print += 3) {
        double chroma = sqrt(proof[1] * proof[1] + proof[2] * proof[2]);
        double dc = chroma - sqrt(print[1] * print[1] + print[2] * print[2]);
        double dl = proof[0] - print[0], da = proof[1] - print[1], db = proof[2] - print[2];
        double hue_squared = MAX(da * da + db * db - dc * dc, 0);
        double chroma_scale = 1 + 0.045 * chroma, hue_scale = 1 + 0.015 * chroma;
        dc /= chroma_scale;
        sum += sqrt(dl * dl + dc * dc + hue_squared / (hue_scale * hue_scale));
    }
    return sum / patches;
}

void rgb_to_hsv(float *hsv, const float *rgb, int pixels) {
    for (int i = 0; i < pixels; i++, rgb += 3, hsv += 3) {
        float r = rgb[0], g = rgb[1], b = rgb[2], hue;
        float value = MAX(r, MAX(g, b)), range = value - MIN(r, MIN(g, b));
        if (range == 0) hue = 0;
        else if (value == r) hue = (g - b) / range;
        else if (value == g) hue = 2 + (b - r) / range;
        else hue = 4 + (r - g) / range;
        hsv[0] = 60 * (hue < 0 ? hue + 6 : hue);
        hsv[1] = value > 0 ? range / value : 0;
        hsv[2] = value;
    }
}

void map_to_palette(uint8_t *out, const uint8_t *rgb, int pixels, const uint8_t *palette,
                    int size) {
    for (int i = 0; i < pixels; i++, rgb += 3) {
        int best = 0, least = INT32_MAX;
        for (int p = 0; p < size; p++) {
            int r = rgb[0] - palette[3 * p], g = rgb[1] - palette[3 * p + 1];
            int b = rgb[2] - palette[3 * p + 2], distance = 3 * r * r + 4 * g * g + 2 * b * b;
            if (distance < least) least = distance, best = p;
        }
        out[i] = best;
    }
}

/* Each channel wanders, so that neighbouring pixels have similar colours. */
GENERATOR(uint8_t, photograph, i < 3 ? 128 : abs(values[i - 3] + below(13) - 6) % 255)
GENERATOR(uint16_t, deepened, bytes[i] * 257, const uint8_t *bytes)
GENERATOR(float, linearised, bytes[i] * bytes[i] / 65025.0, const uint8_t *bytes)
GENERATOR(float, tone_curves, sqrt(i % CURVE_POINTS / (CURVE_POINTS - 1.0)))
GENERATOR(double, measured_lab, bytes[i] * 0.4 - (i % 3 ? 50 : 0) + uniform(), const uint8_t *bytes)
GENERATOR(uint16_t, ink_table, 3 * i + below(999))

SETUP int main(void) {
    int n = 32000, patches = 2000;
    uint8_t *photo = photograph(3 * n), *out = NEW(uint8_t, 3 * n);
    uint8_t *palette = random_bytes(3 * 256, 256);
    uint16_t *deep = deepened(3 * n, photo), *inks = NEW(uint16_t, 4 * n);
    uint16_t *table = ink_table(4 * GRID * GRID * GRID);
    float *linear = linearised(3 * n, photo), *reals = NEW(float, 3 * n);
    float *curves = tone_curves(3 * CURVE_POINTS);
    double *proof = measured_lab(3 * patches, photo), *print = measured_lab(3 * patches, photo);
    EACH_ROUND {
        FILL(7, inks, 4 * n, interpolate_tetrahedra, inks, deep, n, table, 4);
        FILL(26, reals, n, apply_tone_curves, reals, linear, n, 3, curves);
        FILL(18, reals, n, linear_rgb_to_lab, reals, linear, n);
        RUN(200, mean_colour_difference, proof, print, patches);
        FILL(53, reals, n, rgb_to_hsv, reals, linear, n);
        FILL(6, out, 1920, map_to_palette, out, photo, 1920, palette, 256);
    }
}
