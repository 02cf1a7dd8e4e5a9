/* Filters and spectra of sampled signals. */
#include "corpus.h"

void filter_finite(float *out, const float *in, int count, const float *taps, int length) {
    for (int i = 0; i + length <= count; i++) {
        float sum = 0;
        for (int k = 0; k < length; k++) sum += taps[k] * in[i + k];
        out[i] = sum;
    }
}

typedef struct {
    double forward[3], back[2], state[2];
} Section;

void filter_sections(double *out, const double *in, int count, Section *sections, int depth) {
    for (int i = 0; i < count; i++) {
        double x = in[i];
        for (Section *s = sections; s < sections + depth; s++) {
            double y = s->forward[0] * x + s->state[0];
            s->state[0] = s->forward[1] * x - s->back[0] * y + s->state[1];
            s->state[1] = s->forward[2] * x - s->back[1] * y;
            x = y;
        }
        out[i] = x;
    }
}

void hadamard_transform(float *out, const float *in, size_t count) {
    memcpy(out, in, count * sizeof *out);
    for (size_t half = 1; half < count; half *= 2)
        for (size_t start = 0; start < count; start += 2 * half)
            for (size_t i = start; i < start + half; i++) {
                float a = out[i], b = out[i + half];
                out[i] = a + b;
                out[i + half] = a - b;
            }
}

void detect_tones(float *power, const float *tuning, const float *in, int count) {
    float last[16] = {0}, before[16] = {0};
    for (int i = 0; i < count; i++)
        for (int tone = 0; tone < 16; tone++) {
            float next = in[i] + tuning[tone] * last[tone] - before[tone];
            before[tone] = last[tone];
            last[tone] = next;
        }
    for (int tone = 0; tone < 16; tone++)
        power[tone] =
            last[tone] * (last[tone] - tuning[tone] * before[tone]) + before[tone] * before[tone];
}

void mix_down(double _Complex *out, const double _Complex *in, const double _Complex *carrier,
              int count) {
    for (int i = 0; i < count; i++) out[i] = in[i] * carrier[i];
}

SETUP int main(void) {
    int n = 4096;
    float *in = random_floats(n), *taps = random_floats(32), *out = NEW(float, n);
    double *wide = random_doubles(2 * n), *filtered = NEW(double, n);
    Section sections[4];
    for (int i = 0; i < 4; i++) sections[i] = (Section){{0.2, 0.4, 0.2}, {-0.4, 0.05 * i}, {0, 0}};
    EACH_ROUND {
        FILL(53, out, n, filter_finite, out, in, n, taps, 32);
        FILL(100, filtered, n, filter_sections, filtered, wide, n, sections, 4);
        FILL(210, out, n, hadamard_transform, out, in, n);
        FILL(150, out, 16, detect_tones, out, taps, in, n);
        FILL(660, filtered, n, mix_down, (void *)filtered, (void *)wide, (void *)(wide + n), n / 2);
    }
}
