/* Linear-predictive speech coding and echo control for telephony. */
#include "corpus.h"

enum { ORDER = 10, SUBFRAME = 40, FRAME = 160, SHORTEST_LAG = 20, LONGEST_LAG = 143 };

static inline int32_t add_saturating(int32_t a, int32_t b) {
    int64_t sum = (int64_t)a + b;
    return sum > INT32_MAX ? INT32_MAX : sum < INT32_MIN ? INT32_MIN : sum;
}

void solve_predictors(double *out, const double *correlations, int frames, int order) {
    for (int f = 0; f < frames; f++, out += order) {
        const double *r = correlations + f * (order + 1);
        double error = r[0];
        for (int i = 0; i < order; i++) {
            double sum = r[i + 1];
            for (int j = 0; j < i; j++) sum += out[j] * r[i - j];
            double reflection = out[i] = -sum / error;
            for (int j = 0; j < (i + 1) / 2; j++) {
                double front = out[j], back = out[i - 1 - j];
                out[j] = front + reflection * back;
                out[i - 1 - j] = back + reflection * front;
            }
            error *= 1 - reflection * reflection;
        }
    }
}

void find_pitch_lags(int *lags, const int16_t *speech, int frames) {
    for (int f = 0; f < frames; f++, speech += FRAME) {
        float best = 0;
        lags[f] = SHORTEST_LAG;
        for (int lag = SHORTEST_LAG; lag <= LONGEST_LAG; lag++) {
            int32_t correlation = 0, energy = 1;
            for (int i = 0; i < FRAME; i++) {
                correlation += speech[i] * speech[i - lag] >> 6;
                energy += speech[i - lag] * speech[i - lag] >> 6;
            }
            float score = (float)correlation * correlation / energy;
            if (correlation > 0 && score > best) best = score, lags[f] = lag;
        }
    }
}

void synthesise_speech(int16_t *out, const int16_t *excitation, const int16_t *predictors,
                       int subframes) {
    for (int s = 0; s < subframes; s++, predictors += ORDER)
        for (int i = s * SUBFRAME; i < (s + 1) * SUBFRAME; i++) {
            int32_t sum = excitation[i] * 4096;
            for (int j = 0; j < ORDER; j++)
                sum = add_saturating(sum, -predictors[j] * out[i - 1 - j]);
            sum = add_saturating(sum, 2048) >> 12;
            out[i] = sum > INT16_MAX ? INT16_MAX : sum < INT16_MIN ? INT16_MIN : sum;
        }
}

void search_four_pulses(int *codes, const float *targets, int subframes, const float *overlaps) {
    const float (*overlap)[SUBFRAME] = (const float (*)[SUBFRAME])overlaps;
    for (int s = 0; s < subframes; s++, targets += SUBFRAME) {
        float best_square = 0, best_energy = 1;
        for (int a = 0; a < SUBFRAME; a += 5)
            for (int b = 1; b < SUBFRAME; b += 5) {
                float two = overlap[a][a] + overlap[b][b] + 2 * overlap[a][b];
                for (int c = 2; c < SUBFRAME; c += 5) {
                    float three = two + overlap[c][c] + 2 * (overlap[a][c] + overlap[b][c]);
                    for (int d = 3; d < SUBFRAME; d += 5) {
                        float match = targets[a] + targets[b] + targets[c] + targets[d];
                        float energy = three + overlap[d][d] +
                                       2 * (overlap[a][d] + overlap[b][d] + overlap[c][d]);
                        if (match * match * best_energy <= best_square * energy) continue;
                        best_square = match * match, best_energy = energy;
                        codes[s] = a << 18 | b << 12 | c << 6 | d;
                    }
                }
            }
    }
}

void cancel_echo(float *out, const float *near, const float *far, int count, float *weights,
                 int taps) {
    float power = 1;
    memset(weights, 0, taps * sizeof *weights);
    for (int i = 0; i < count; i++, far++) {
        float echo = 0;
        for (int k = 0; k < taps; k++) echo += weights[k] * far[k];
        out[i] = near[i] - echo;
        power = 0.99f * power + 0.01f * taps * far[taps - 1] * far[taps - 1];
        float step = 0.02f * out[i] / (power + 1);
        for (int k = 0; k < taps; k++) weights[k] += step * far[k];
    }
}

/* Pitch pulses and breath through one resonance, with a loudness that changes by syllable. */
SETUP static int16_t *voice(int count) {
    int16_t *samples = NEW(int16_t, count);
    for (int i = 2, period = 60, loudness = 0; i < count; i++) {
        if (i % 800 == 2) period = 40 + below(60), loudness = 8 << below(7);
        int source = below(loudness) - loudness / 2 + (i % period ? 0 : 6 * loudness);
        samples[i] = source + (25 * samples[i - 1] - 14 * samples[i - 2]) / 16;
    }
    return samples;
}

GENERATOR(double, decaying_correlations, i % 17 ? values[i - 1] * (0.8 + 0.002 * uniform()) : 1)
GENERATOR(int16_t, stable_predictors, (below(4000) - 2600) >> i % ORDER)
GENERATOR(float, pulse_overlaps, 1.0 / (1 + abs(i / SUBFRAME - i % SUBFRAME)))
GENERATOR(float, normalised, samples[i] / 16384.0f, const int16_t *samples)

SETUP int main(void) {
    int n = 48000, *codes = NEW(int, 64);
    int16_t *speech = voice(n), *predictors = stable_predictors(200 * ORDER);
    int16_t *decoded = NEW(int16_t, 8000 + ORDER) + ORDER;
    double *correlations = decaying_correlations(200 * 17), *solved = NEW(double, 200 * 16);
    float *targets = random_floats(20 * SUBFRAME), *overlaps = pulse_overlaps(SUBFRAME * SUBFRAME);
    float *reals = NEW(float, 480);
    float *far = normalised(1000, speech), *weights = NEW(float, 256);
    EACH_ROUND {
        FILL(81, solved, 200 * 16, solve_predictors, solved, correlations, 200, 16);
        FILL(51, codes, 20, find_pitch_lags, codes, speech + FRAME, 20);
        FILL(21, decoded, 8000, synthesise_speech, decoded, speech, predictors, 200);
        FILL(44, codes, 20, search_four_pulses, codes, targets, 20, overlaps);
        FILL(48, reals, 480, cancel_echo, reals, far + 200, far, 480, weights, 256);
    }
}
