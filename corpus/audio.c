/* Processing of 16-bit sound. */
#include "corpus.h"

static inline int16_t saturate(int value) { return (int16_t)MAX(-32768, MIN(32767, value)); }

void encode_adaptively(uint8_t *codes, const int16_t *in, int count) {
    for (int i = 0, guess = 0, step = 16; i < count; i++) {
        int error = abs(in[i] - guess), size = 0;
        for (int bit = 4; bit; bit >>= 1)
            if (error >= step * bit) error -= step * bit, size |= bit;
        codes[i] = (uint8_t)(size | (in[i] < guess) << 3);
        guess = saturate(in[i] < guess ? guess - size * step : guess + size * step);
        step = size > 3 ? MIN(step + step / 2, 4096) : MAX(step - step / 8, 8);
    }
}

void mix_tracks(int16_t *out, const int16_t *a, const int16_t *b, int count, int gain) {
    for (int i = 0; i < count; i++) out[i] = saturate(a[i] + (b[i] * gain >> 8));
}

void resample(int16_t *out, int count, const int16_t *in, uint32_t step) {
    for (uint32_t position = 0; count--; position += step) {
        const int16_t *near = in + (position >> 12);
        int part = position & 4095;
        *out++ = (int16_t)((near[0] * (4096 - part) + near[1] * part) >> 12);
    }
}

void autocorrelate(int64_t *out, const int16_t *in, int count, int lags) {
    for (int lag = 0; lag < lags; lag++) {
        out[lag] = 0;
        for (int i = lag; i < count; i++) out[lag] += in[i] * in[i - lag];
    }
}

void limit_loudness(float *out, const int16_t *in, int count, float ceiling) {
    float envelope = 0;
    for (int i = 0; i < count; i++) {
        float sample = in[i] / 32768.0f, level = sample < 0 ? -sample : sample;
        envelope += (level - envelope) * (level > envelope ? 0.3f : 0.02f);
        out[i] = envelope > ceiling ? sample * ceiling / envelope : sample;
    }
}

SETUP int main(void) {
    int n = 16000;
    int16_t *sound = random_sound(2 * n), *out = NEW(int16_t, n);
    uint8_t *codes = NEW(uint8_t, n);
    int64_t *lags = NEW(int64_t, 16);
    float *limited = NEW(float, n);
    EACH_ROUND {
        FILL(38, codes, n, encode_adaptively, codes, sound, n);
        FILL(160, out, n, mix_tracks, out, sound, sound + n, n, 400);
        FILL(91, out, n, resample, out, n, sound, 4458);
        FILL(150, lags, 16, autocorrelate, lags, sound, 4000, 16);
        FILL(48, limited, n, limit_loudness, limited, sound, n, 0.3f);
    }
}
