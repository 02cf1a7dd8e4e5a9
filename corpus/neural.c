/* Layers of a small neural network. */
#include <math.h>

#include "corpus.h"

void quantised_layer(int8_t *out, const int8_t *weights, const int8_t *in, int outputs,
                     int inputs) {
    for (int o = 0; o < outputs; o++) {
        int32_t sum = 0;
        for (int i = 0; i < inputs; i++) sum += weights[o * inputs + i] * in[i];
        sum /= 2048;
        out[o] = (int8_t)(sum < 0 ? 0 : MIN(sum, 127));
    }
}

void convolve_channels(float *restrict out, const float *restrict in, const float *restrict taps,
                       int side, int channels) {
    for (int y = 0; y < side - 2; y++)
        for (int x = 0; x < side - 2; x++) {
            float *pixel = out + (y * side + x) * channels;
            for (int c = 0; c < channels; c++) pixel[c] = 0;
            for (int tap = 0; tap < 9; tap++) {
                const float *source = in + ((y + tap / 3) * side + x + tap % 3) * channels;
                for (int c = 0; c < channels; c++) pixel[c] += source[c] * taps[tap * channels + c];
            }
        }
}

void max_pool(float *out, const float *in, int side) {
    for (int y = 0; y < side / 2; y++)
        for (int x = 0; x < side / 2; x++) {
            const float *p = in + 2 * y * side + 2 * x;
            *out++ = MAX(MAX(p[0], p[1]), MAX(p[side], p[side + 1]));
        }
}

static inline float rough_exp(float x) {
    x = 1 + x / 64;
    for (int i = 0; i < 6; i++) x *= x;
    return x;
}

void softmax(float *out, const float *in, size_t count) {
    float highest = in[0], total = 0;
    for (size_t i = 1; i < count; i++)
        if (in[i] > highest) highest = in[i];
    for (size_t i = 0; i < count; i++) total += out[i] = rough_exp(in[i] - highest);
    for (size_t i = 0; i < count; i++) out[i] /= total;
}

void adam_step(float *weights, float *mean, float *square, const float *gradient, int count) {
    for (int i = 0; i < count; i++) {
        mean[i] = 0.9f * mean[i] + 0.1f * gradient[i];
        square[i] = 0.99f * square[i] + 0.01f * gradient[i] * gradient[i];
        weights[i] -= 0.001f * mean[i] / (sqrtf(square[i]) + 1e-8f);
    }
}

SETUP int main(void) {
    int n = 24 * 24 * 32;
    float *in = random_floats(n), *out = NEW(float, n), *weights = random_floats(n);
    float *mean = NEW(float, n), *square = NEW(float, n);
    int8_t *bytes = (int8_t *)random_bytes(65 * 512, 256), *active = NEW(int8_t, 64);
    EACH_ROUND {
        FILL(810, active, 64, quantised_layer, active, bytes + 512, bytes, 64, 512);
        FILL(59, out, n, convolve_channels, out, in, weights, 24, 32);
        FILL(2300, out, 64 * 64, max_pool, out, in, 128);
        FILL(440, out, 4000, softmax, out, in, 4000);
        FILL(66, weights, n, adam_step, weights, mean, square, in, n);
    }
}
