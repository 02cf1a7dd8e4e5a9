/* Prediction and entropy coding for music that must come back bit for bit. */
#include "corpus.h"

enum { BLOCK = 16384, TAPS = 32 };

void predict_residuals(int32_t *restrict residuals, const int32_t *samples, int count,
                       const int32_t *coefficients, int order, int shift) {
    for (int i = order; i < count; i++) {
        int32_t sum = 0;
        for (int j = 0; j < order; j++) sum += coefficients[j] * samples[i - 1 - j];
        residuals[i] = samples[i] - (sum >> shift);
    }
}

void restore_wide_samples(int32_t *samples, const int32_t *residuals, int count,
                          const int32_t *coefficients, int order, int shift) {
    for (int i = order; i < count; i++) {
        int64_t sum = 0;
        for (int j = 0; j < order; j++) sum += (int64_t)coefficients[j] * samples[i - 1 - j];
        samples[i] = residuals[i] + (int32_t)(sum >> shift);
    }
}

uint64_t choose_fixed_order(const int32_t *s, int count) {
    uint64_t error[5] = {0};
    for (int i = 4; i < count; i++) {
        error[0] += abs(s[i]);
        error[1] += abs(s[i] - s[i - 1]);
        error[2] += abs(s[i] - 2 * s[i - 1] + s[i - 2]);
        error[3] += abs(s[i] - 3 * s[i - 1] + 3 * s[i - 2] - s[i - 3]);
        error[4] += abs(s[i] - 4 * s[i - 1] + 6 * s[i - 2] - 4 * s[i - 3] + s[i - 4]);
    }
    int best = 0;
    for (int order = 1; order < 5; order++)
        if (error[order] < error[best]) best = order;
    return error[best] << 3 | best;
}

static inline uint32_t fold_sign(int32_t value) { return (uint32_t)value << 1 ^ (value >> 31); }

uint32_t choose_rice_partitions(uint8_t *parameters, const int32_t *residuals, int deepest) {
    uint32_t fewest = UINT32_MAX;
    for (int depth = 0; depth <= deepest; depth++) {
        uint32_t length = BLOCK >> depth, bits = 0;
        for (const int32_t *part = residuals; part < residuals + BLOCK; part += length) {
            uint64_t sum = 0;
            for (uint32_t i = 0; i < length; i++) sum += fold_sign(part[i]);
            int k = 0;
            while (k < 14 && (uint64_t)length << (k + 1) < sum) k++;
            bits += 4 + length * (k + 1);
            for (uint32_t i = 0; i < length; i++) bits += fold_sign(part[i]) >> k;
            *parameters++ = k;
        }
        fewest = MIN(fewest, bits);
    }
    return fewest;
}

void write_adaptive_rice(uint32_t *out, const int32_t *residuals, int count) {
    uint64_t pending = 0;
    uint32_t mean = 1 << 10;
    for (int i = 0, held = 0; i < count; i++) {
        uint32_t value = fold_sign(residuals[i]);
        int k = 31 - __builtin_clz((mean >> 4) + 1), length = (value >> k) + 1 + k;
        uint32_t code = 1u << k | (value & ((1u << k) - 1));
        if (value >> k >= 12) code = value, length = 32;
        pending = pending << length | code;
        held += length;
        if (held >= 32) {
            held -= 32;
            *out++ = __builtin_bswap32(pending >> held);
        }
        mean += value - (mean >> 4);
    }
}

void adapt_by_signs(int32_t *residuals, const int32_t *samples, int count, int16_t *history,
                    int16_t *nudges) {
    int16_t weights[TAPS] = {0};
    for (int i = 0; i < count; i++, history++, nudges++) {
        int32_t sum = 1 << 9;
        for (int j = 0; j < TAPS; j++) sum += weights[j] * history[j];
        int32_t error = residuals[i] = samples[i] - (sum >> 10);
        if (error > 0)
            for (int j = 0; j < TAPS; j++) weights[j] += nudges[j];
        else if (error < 0)
            for (int j = 0; j < TAPS; j++) weights[j] -= nudges[j];
        history[TAPS] = MAX(INT16_MIN, MIN(samples[i], INT16_MAX));
        nudges[TAPS] = samples[i] < 0 ? -2 : 2;
        nudges[TAPS - 8] /= 2;
    }
}

void pack_mid_side_as_24_bits(uint8_t *out, const int32_t *mid, const int32_t *side, int count,
                              int wasted_bits) {
    for (int i = 0; i < count; i++) {
        int32_t sum = 2 * mid[i] + (side[i] & 1);
        int32_t pair[2] = {(sum + side[i]) >> 1, (sum - side[i]) >> 1};
        for (int channel = 0; channel < 2; channel++) {
            uint32_t sample = (uint32_t)pair[channel] << wasted_bits;
            *out++ = sample, *out++ = sample >> 8, *out++ = sample >> 16;
        }
    }
}

GENERATOR(int32_t, uneven_noise, (below(201) - 100) * (1 + i * 7919 % 13 / 5 * (i / 700 % 4)))
GENERATOR(int32_t, music, i < 2 ? 0 : noise[i] + (30 * values[i - 1] - 15 * values[i - 2]) / 16,
          const int32_t *noise)

SETUP int main(void) {
    int n = 4 * BLOCK;
    int32_t *noise = uneven_noise(n), *samples = music(n, noise), *out = NEW(int32_t, n);
    int32_t coefficients[12] = {1900, -930, -12, 9, -7, 5, -4, 3, -3, 2, -1, 1};
    int32_t *restored = NEW(int32_t, BLOCK);
    int16_t *history = NEW(int16_t, n + TAPS), *nudges = NEW(int16_t, n + TAPS);
    uint32_t *stream = NEW(uint32_t, n);
    uint8_t *bytes = NEW(uint8_t, 6 * BLOCK);
    EACH_ROUND {
        FILL(110, out, BLOCK, predict_residuals, out, samples, BLOCK, coefficients, 8, 10);
        FILL(36, restored, BLOCK, restore_wide_samples, restored, noise, BLOCK, coefficients, 12,
             10);
        RUN(200, choose_fixed_order, samples, BLOCK);
        RUN(120, choose_rice_partitions, bytes, noise, 6);
        FILL(25, stream, n / 4, write_adaptive_rice, stream, noise, n);
        FILL(3, out, n, adapt_by_signs, out, samples, n, history, nudges);
        FILL(140, bytes, 6 * BLOCK, pack_mid_side_as_24_bits, bytes, samples, noise, BLOCK, 4);
    }
}
