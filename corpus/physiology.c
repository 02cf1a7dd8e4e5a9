/* Signals from hearts, brains, muscles and nerves. */
#include "corpus.h"
#include <math.h>

enum { WINDOW = 54, ELECTRODES = 32, SPIKE = 48, WAVELET = 8 };

typedef struct { float mean_size, length, crossings, turns; } Activity;

int detect_heartbeats(int *beats, const int16_t *ecg, int count, int refractory) {
    int recent[WINDOW] = {0}, energy = 0, peak = 0, signal = 20000, noise = 0, found = 0;
    for (int t = 4; t < count; t++) {
        int slope = (2 * ecg[t] + ecg[t - 1] - ecg[t - 3] - 2 * ecg[t - 4]) / 8;
        energy += slope * slope - recent[t % WINDOW];
        recent[t % WINDOW] = slope * slope;
        if (energy > peak) peak = energy;
        if (energy >= peak / 2) continue;
        if (peak <= noise + (signal - noise) / 4) noise += (peak - noise) / 8;
        else if (!found || t - beats[found - 1] > refractory) {
            signal += (peak - signal) / 8;
            beats[found++] = t;
        }
        peak = energy;
    }
    return found;
}

/* Sample entropy is minus the logarithm of this ratio. */
double repeating_pattern_ratio(const double *intervals, int count, int length, double tolerance) {
    long similar = 0, still_similar = 0;
    for (int i = 0; i + length < count; i++)
        for (int j = i + 1; j + length < count; j++) {
            int k = 0;
            while (k <= length && fabs(intervals[i + k] - intervals[j + k]) <= tolerance) k++;
            similar += k >= length;
            still_similar += k > length;
        }
    return (double)still_similar / similar;
}

void measure_fluctuations(double *fluctuation, const double *profile, int count, int scales) {
    for (int scale = 0, box = 4; scale < scales; scale++, box += box / 4) {
        double middle = (box - 1) / 2.0, spread = box * (box * box - 1.0) / 12, squares = 0;
        for (int start = 0; start + box <= count; start += box) {
            double sum = 0, moment = 0;
            for (int i = 0; i < box; i++) {
                sum += profile[start + i];
                moment += (i - middle) * profile[start + i];
            }
            double mean = sum / box, trend = moment / spread;
            for (int i = 0; i < box; i++) {
                double residue = profile[start + i] - mean - trend * (i - middle);
                squares += residue * residue;
            }
        }
        fluctuation[scale] = sqrt(squares / (count / box * box));
    }
}

void split_into_rhythms(double *bands, double *smooth, const double *eeg, int count, int levels) {
    static const double low[WAVELET] = {0.230378, 0.714847, 0.630881, -0.027984,
                                        -0.187035, 0.030841, 0.032883, -0.010597};
    for (; levels > 0; levels--, count /= 2) {
        for (int i = 0; i < count / 2; i++) {
            double coarse = 0, fine = 0;
            for (int k = 0; k < WAVELET; k++) {
                int at = 2 * i + k < count ? 2 * i + k : 2 * count - 1 - 2 * i - k;
                coarse += low[k] * eeg[at];
                fine += (k % 2 ? -1 : 1) * low[WAVELET - 1 - k] * eeg[at];
            }
            smooth[i] = coarse;
            *bands++ = fine;
        }
        eeg = smooth;
        smooth += count / 2;
    }
}

void covary_electrodes(float (*covariance)[ELECTRODES], const float (*frames)[ELECTRODES],
                       int count) {
    memset(covariance, 0, ELECTRODES * sizeof *covariance);
    for (int t = 0; t < count; t++) {
        float common = 0, centred[ELECTRODES];
        for (int e = 0; e < ELECTRODES; e++) common += frames[t][e];
        for (int e = 0; e < ELECTRODES; e++) centred[e] = frames[t][e] - common / ELECTRODES;
        for (int a = 0; a < ELECTRODES; a++)
            for (int b = 0; b <= a; b++) covariance[a][b] += centred[a] * centred[b];
    }
}

void describe_muscle_activity(Activity *out, const float *emg, int windows, int size, float floor) {
    for (int w = 0; w < windows; w++, emg += size / 2) {
        float magnitude = 0, length = 0;
        int crossings = 0, turns = 0;
        for (int t = 1; t < size - 1; t++) {
            float rise = emg[t] - emg[t - 1], fall = emg[t] - emg[t + 1];
            magnitude += fabsf(emg[t]);
            length += fabsf(rise);
            if (emg[t] * emg[t - 1] < 0 && fabsf(rise) > floor) crossings++;
            if (rise * fall > 0 && (fabsf(rise) > floor || fabsf(fall) > floor)) turns++;
        }
        out[w] = (Activity){magnitude / size, length, crossings, turns};
    }
}

void sort_spikes(int *neuron, const int16_t *trace, const int *times, int count,
                 const int16_t (*templates)[SPIKE], int units) {
    for (int s = 0; s < count; s++) {
        int closest = INT32_MAX;
        for (int unit = 0; unit < units; unit++)
            for (int jitter = 0; jitter < 3; jitter++) {
                int distance = 0;
                for (int k = 0; k < SPIKE; k++) {
                    int difference = trace[times[s] + jitter + k] - templates[unit][k];
                    distance += difference * difference;
                }
                if (distance < closest) {
                    closest = distance;
                    neuron[s] = unit;
                }
            }
    }
}

SETUP int main(void) {
    int n = 65536, beats = 2000, *found = NEW(int, n), *times = rising_ints(200, 400);
    int16_t *ecg = NEW(int16_t, n), *trace = NEW(int16_t, n), templates[12][SPIKE];
    float *emg = random_floats(n), *out = NEW(float, 4096);
    for (int t = 0, beat = 100; t < n; t++) {
        if (t > beat + 150) beat += 260 + below(80);
        int recovery = MAX(0, 160 - 4 * abs(t - beat - 95));
        ecg[t] = MAX(0, 900 - 70 * abs(t - beat)) + recovery + below(40);
        trace[t] = 60 * emg[t] - 30;
        emg[t] = (emg[t] - 0.5f) * (t / 3000 % 2 ? 1 : 0.1f) + (t ? 0.5f * emg[t - 1] : 0);
    }
    for (int unit = 0; unit < 12; unit++)
        for (int k = 0; k < SPIKE; k++)
            templates[unit][k] = (2 + unit / 2.0) * (SPIKE - k) * sin(k * (0.2 + 0.01 * unit));
    for (int s = 0; s < 200; s++)
        for (int k = 0, unit = below(12); k < SPIKE; k++) trace[times[s] + k] += templates[unit][k];
    double *intervals = random_doubles(beats), *profile = NEW(double, beats);
    for (int i = 1; i < beats; i++) {
        intervals[i] = 0.7 * intervals[i - 1] + 0.3 * intervals[i];
        profile[i] = profile[i - 1] + intervals[i] - 0.5;
    }
    double *eeg = NEW(double, 7680), *bands = NEW(double, 7680), *smooth = NEW(double, 7680);
    for (int t = 0; t < 7680; t++) eeg[t] = 20 * sin(t * 0.245) + 30 * emg[t];
    EACH_ROUND {
        RUN(20, detect_heartbeats, found, ecg, n, 72);
        RUN(36, repeating_pattern_ratio, intervals, 400, 2, 0.025);
        FILL(62, bands, 20, measure_fluctuations, bands, profile, beats, 20);
        FILL(140, bands, 7440, split_into_rhythms, bands, smooth, eeg, 7680, 5);
        FILL(97, out, ELECTRODES * ELECTRODES, covary_electrodes, (float (*)[ELECTRODES])out,
             (const float (*)[ELECTRODES])emg, 512);
        FILL(11, out, 4 * 300, describe_muscle_activity, (Activity *)out, emg, 300, 200, 0.02f);
        FILL(50, found, 200, sort_spikes, found, trace, times, 200, templates, 12);
    }
}
