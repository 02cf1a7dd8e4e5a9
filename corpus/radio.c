/* A software receiver: tuning, decimating, equalising and demodulating. */
#include "corpus.h"
#include <math.h>

enum { TABLE = 1024, STAGES = 5, TAPS = 21 };

typedef struct { int16_t i, q; } Sample;

void shift_frequency(Sample *restrict out, const Sample *restrict in, size_t count,
                     const int16_t *sine, uint32_t step) {
    uint32_t phase = 0;
    for (size_t n = 0; n < count; n++, phase += step) {
        int s = sine[phase >> 22], c = sine[((phase >> 22) + TABLE / 4) % TABLE];
        out[n].i = (in[n].i * c - in[n].q * s + (1 << 14)) >> 15;
        out[n].q = (in[n].i * s + in[n].q * c + (1 << 14)) >> 15;
    }
}

/* The integrators are meant to wrap around. */
void decimate_by_combs(Sample *out, const Sample *in, int count, int factor, int shift) {
    uint64_t sums[STAGES][2] = {{0}}, delayed[STAGES][2] = {{0}};
    for (int n = 0; n < count / factor; n++) {
        for (int k = 0; k < factor; k++, in++) {
            sums[0][0] += in->i;
            sums[0][1] += in->q;
            for (int s = 1; s < STAGES; s++)
                for (int rail = 0; rail < 2; rail++) sums[s][rail] += sums[s - 1][rail];
        }
        uint64_t value[2] = {sums[STAGES - 1][0], sums[STAGES - 1][1]};
        for (int s = 0; s < STAGES; s++)
            for (int rail = 0; rail < 2; rail++) {
                uint64_t difference = value[rail] - delayed[s][rail];
                delayed[s][rail] = value[rail];
                value[rail] = difference;
            }
        out[n] = (Sample){(int16_t)(value[0] >> shift), (int16_t)(value[1] >> shift)};
    }
}

static inline float rough_angle(float y, float x) {
    float across = fabsf(x), up = fabsf(y), t = MIN(across, up) / (MAX(across, up) + 1e-20f);
    float angle = t * (0.9954f + t * t * (-0.2887f + 0.0793f * t * t));
    if (up > across) angle = 1.570796f - angle;
    if (x < 0) angle = 3.141593f - angle;
    return y < 0 ? -angle : angle;
}

void demodulate_frequency(float *audio, const Sample *in, int count, float gain) {
    for (int n = 1; n < count; n++) {
        int along = in[n].i * in[n - 1].i + in[n].q * in[n - 1].q;
        int across = in[n].q * in[n - 1].i - in[n].i * in[n - 1].q;
        audio[n - 1] = gain * rough_angle(across, along);
    }
}

void equalise_blindly(float *out, const float *in, int count, float rate) {
    float taps[TAPS] = {[TAPS / 2] = 1};
    for (int n = 0; n < count; n++, in += 2) {
        float sum = 0;
        for (int k = 0; k < TAPS; k++) sum += taps[k] * in[k];
        float correction = rate * sum * (1 - sum * sum);
        for (int k = 0; k < TAPS; k++) taps[k] += correction * in[k];
        out[n] = sum;
    }
}

static inline int8_t soften(float evidence) { return MAX(-127, MIN((int)evidence, 127)); }

void demap_64_qam(int8_t *bits, const float *symbols, const float *confidence, int count) {
    for (int n = 0; n < count; n++)
        for (int rail = 0; rail < 2; rail++) {
            float level = symbols[2 * n + rail], inner = 4 - fabsf(level);
            bits[6 * n + rail] = soften(confidence[n] * level);
            bits[6 * n + 2 + rail] = soften(confidence[n] * inner);
            bits[6 * n + 4 + rail] = soften(confidence[n] * (2 - fabsf(inner)));
        }
}

SETUP int main(void) {
    int n = 32768, *noise = random_ints(n + 1, 400);
    int16_t sine[TABLE];
    for (int k = 0; k < TABLE; k++) sine[k] = 32767 * sin(k * 6.283185307 / TABLE);
    Sample *in = NEW(Sample, n), *tuned = NEW(Sample, n);
    float *baseband = NEW(float, 4 * n), *symbols = NEW(float, n), *out = NEW(float, 2 * n);
    for (int k = 0, phase = 0, swing = 0; k < n; k++) {
        swing = swing * 7 / 8 + below(129) - 64;
        phase = (phase + swing + 10) & (TABLE - 1);
        in[k].i = sine[(phase + TABLE / 4) % TABLE] / 4 + noise[k] - 200;
        in[k].q = sine[phase] / 4 + noise[k + 1] - 200;
        symbols[k] = 2 * below(8) - 7 + (noise[k] - 200) / 300.0f;
    }
    for (int k = 1; k < 4 * n; k++)
        baseband[k] = 0.55f * baseband[k - 1] + (noise[k / 4] & 1 ? 0.45f : -0.45f) +
                      (noise[k % n] - 200) * 4e-4f;
    float *confidence = random_floats(3000);
    for (int k = 0; k < 3000; k++) confidence[k] = 4 + 20 * confidence[k];
    int8_t *bits = NEW(int8_t, 18000);
    EACH_ROUND {
        FILL(290, tuned, 8192, shift_frequency, tuned, in, 8192, sine, 0x12345678);
        FILL(110, tuned, n / 16, decimate_by_combs, tuned, in, n, 16, 20);
        FILL(45, out, n - 1, demodulate_frequency, out, in, n, 0.5f);
        FILL(51, out, 4096, equalise_blindly, out, baseband, 4096, 1e-3f);
        FILL(260, bits, 18000, demap_64_qam, bits, symbols, confidence, 3000);
    }
}
