/* Steps of a block-based video coder. */
#include "corpus.h"

static inline uint8_t clip(int value) {
    return (uint8_t)(value < 0 ? 0 : value > 255 ? 255 : value);
}

int search_motion(const uint8_t *block, const uint8_t *reference, int stride, int range) {
    int least = 1 << 30, found = 0;
    for (int offset = 0; offset < range * range; offset++) {
        const uint8_t *candidate = reference + offset / range * stride + offset % range;
        int difference = 0;
        for (int y = 0; y < 16; y++)
            for (int x = 0; x < 16; x++)
                difference += abs(block[y * stride + x] - candidate[y * stride + x]);
        if (difference < least) least = difference, found = offset;
    }
    return least + found;
}

static inline void butterfly(int16_t *v, int step) {
    int outer = v[0] + v[3 * step], inner = v[step] + v[2 * step];
    int wide = v[0] - v[3 * step], narrow = v[step] - v[2 * step];
    v[0] = outer + inner, v[step] = 2 * wide + narrow;
    v[2 * step] = outer - inner, v[3 * step] = wide - 2 * narrow;
}

void transform_blocks(int16_t *out, const uint8_t *in, int stride, int rows) {
    for (int top = 0; top < rows; top += 4)
        for (int left = 0; left < stride; left += 4, out += 16) {
            for (int i = 0; i < 16; i++) out[i] = in[(top + i / 4) * stride + left + i % 4] - 128;
            for (int i = 0; i < 4; i++) butterfly(out + 4 * i, 1);
            for (int i = 0; i < 4; i++) butterfly(out + i, 4);
        }
}

void quantise(int16_t *levels, const int16_t *coefficients, const int *scale, int blocks) {
    for (int i = 0; i < 16 * blocks; i++) {
        if (coefficients[i] > 0) levels[i] = (coefficients[i] * scale[i & 15] + 20000) >> 16;
        else levels[i] = -((20000 - coefficients[i] * scale[i & 15]) >> 16);
    }
}

void interpolate_halves(uint8_t *out, const uint8_t *in, int count) {
    for (int i = 2; i < count - 3; i++)
        out[i] = clip(
            (in[i - 2] + in[i + 3] - 5 * (in[i - 1] + in[i + 2]) + 20 * (in[i] + in[i + 1]) + 16) >>
            5);
}

void smooth_block_edges(uint8_t *out, const uint8_t *in, int count, int threshold) {
    for (int i = 4; i < count - 2; i += 4) {
        int step = in[i] - in[i - 1];
        if (abs(step) >= 2 * threshold || abs(in[i - 2] - in[i - 1]) >= threshold ||
            abs(in[i + 1] - in[i]) >= threshold)
            continue;
        int change = MAX(-3, MIN(3, (4 * step + in[i - 2] - in[i + 1] + 4) >> 3));
        out[i - 1] = clip(in[i - 1] + change);
        out[i] = clip(in[i] - change);
    }
}

SETUP int main(void) {
    int width = 256, n = width * 96, *scale = random_ints(16, 6000);
    uint8_t *frame = random_image(2 * n, width), *out = NEW(uint8_t, 2 * n);
    int16_t *coefficients = NEW(int16_t, n), *levels = NEW(int16_t, n);
    EACH_ROUND {
        RUN(1700, search_motion, frame + n, frame, width, 16);
        FILL(200, coefficients, n, transform_blocks, coefficients, frame, width, 96);
        FILL(140, levels, n, quantise, levels, coefficients, scale, n / 16);
        FILL(170, out, n, interpolate_halves, out, frame, n);
        FILL(110, out, 2 * n, smooth_block_edges, out, frame, 2 * n, 12);
    }
}
