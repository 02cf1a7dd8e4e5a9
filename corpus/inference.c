/* Running a neural network whose weights and activations are small integers. */
#include "corpus.h"
#include <math.h>

enum { HEAD = 64 };

typedef struct { int32_t multiplier, shift; } Scale;

static inline int32_t rescale(int32_t value, Scale scale) {
    int64_t half = (int64_t)1 << (scale.shift - 1);
    return (int32_t)(((int64_t)value * scale.multiplier + half) >> scale.shift);
}

static inline int8_t saturate(int32_t value) {
    return value < -128 ? -128 : value > 127 ? 127 : value;
}

void convolve_pointwise(int8_t *out, const int8_t *in, int pixels, int depth, const int8_t *filters,
                        const int32_t *bias, const Scale *scales, int channels, int zero_point) {
    for (int p = 0; p < pixels; p++)
        for (int c = 0; c < channels; c++) {
            int32_t sum = bias[c];
            for (int k = 0; k < depth; k++)
                sum += (in[p * depth + k] - zero_point) * filters[c * depth + k];
            out[p * channels + c] = saturate(rescale(sum, scales[c]));
        }
}

void convolve_depthwise(int8_t *out, const int8_t *in, int side, int channels,
                        const int8_t *filters, const int32_t *bias, const Scale *scales) {
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++)
            for (int c = 0; c < channels; c++) {
                int32_t sum = bias[c];
                for (int dy = 0; dy < 3; dy++)
                    for (int dx = 0; dx < 3; dx++) {
                        int row = y + dy - 1, column = x + dx - 1;
                        if (row < 0 || row >= side || column < 0 || column >= side) continue;
                        sum += in[(row * side + column) * channels + c] *
                               filters[(dy * 3 + dx) * channels + c];
                    }
                *out++ = saturate(rescale(sum, scales[c]));
            }
}

void add_residual(int8_t *out, const int8_t *skip, const int8_t *branch, size_t count,
                  const Scale *scales, const int *zero_points) {
    for (size_t i = 0; i < count; i++) {
        int32_t a = rescale((skip[i] - zero_points[0]) * 4096, scales[0]);
        int32_t b = rescale((branch[i] - zero_points[1]) * 4096, scales[1]);
        out[i] = saturate(rescale(a + b, scales[2]) + zero_points[2]);
    }
}

void normalise_tokens(int8_t *out, const int16_t *in, int tokens, int width, const float *gain) {
    for (int t = 0; t < tokens; t++, in += width, out += width) {
        int64_t sum = 0, squares = 0;
        for (int i = 0; i < width; i++) {
            sum += in[i];
            squares += in[i] * in[i];
        }
        float mean = (float)sum / width;
        float scale = 32 / sqrtf((float)squares / width - mean * mean + 1);
        for (int i = 0; i < width; i++) out[i] = saturate((int)((in[i] - mean) * scale * gain[i]));
    }
}

void mix_cached_values(float *restrict out, const float *attention, const int8_t *cache,
                       const float *scales, int heads, int positions) {
    for (int h = 0; h < heads; h++, out += HEAD) {
        for (int i = 0; i < HEAD; i++) out[i] = 0;
        for (int t = 0; t < positions; t++) {
            const int8_t *value = cache + (t * heads + h) * HEAD;
            float weight = attention[h * positions + t] * scales[t * heads + h];
            for (int i = 0; i < HEAD; i++) out[i] += weight * value[i];
        }
    }
}

GENERATOR(int8_t, random_levels, below(100) + below(100) - 99)

SETUP int main(void) {
    int side = 14, channels = 96, n = side * side * channels;
    int8_t *in = random_levels(8 * 256 * HEAD), *filters = random_levels(channels * channels);
    int8_t *out = NEW(int8_t, 32 * 768);
    int *bias = random_ints(channels, 2000), zero_points[] = {-3, 5, -10};
    Scale *scales = NEW(Scale, channels);
    Scale sum_scales[] = {{1 << 30, 31}, {1500000000, 32}, {1300000000, 42}};
    for (int c = 0; c < channels; c++) scales[c] = (Scale){(1 << 30) + below(1 << 30), 39 + c % 2};
    float *gain = random_floats(4096), *reals = NEW(float, 8 * HEAD);
    int16_t *hidden_state = random_sound(32 * 768);
    EACH_ROUND {
        FILL(22, out, side * side * 32, convolve_pointwise, out, in, side * side, channels, filters,
             bias, scales, 32, -3);
        FILL(34, out, n, convolve_depthwise, out, in, side, channels, filters, bias, scales);
        FILL(73, out, n, add_residual, out, in, in + n, n, sum_scales, zero_points);
        FILL(190, out, 32 * 768, normalise_tokens, out, hidden_state, 32, 768, gain);
        FILL(250, reals, 8 * HEAD, mix_cached_values, reals, gain, in, gain + 2048, 8, 256);
    }
}
