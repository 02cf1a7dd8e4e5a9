/* Seismology: elastic waves, travel times, imaging, and the processing of recorded traces. */
#include "corpus.h"
#include <math.h>

static inline float staggered_slope(const float *p, int step) {
    return 9.0f / 8 * (p[0] - p[-step]) - 1.0f / 24 * (p[step] - p[-2 * step]);
}

void update_stresses(float *restrict xx, float *restrict zz, float *restrict xz, const float *vx,
                     const float *vz, const float *lambda, const float *mu, int nx, int nz,
                     float courant) {
    for (int z = 2; z < nz - 2; z++)
        for (int x = 2; x < nx - 2; x++) {
            int c = z * nx + x;
            float stretch = staggered_slope(vx + c, 1), squeeze = staggered_slope(vz + c, nx);
            float shear = staggered_slope(vx + c + nx, nx) + staggered_slope(vz + c + 1, 1);
            float rigidity = 0.25f * (mu[c] + mu[c + 1] + mu[c + nx] + mu[c + nx + 1]);
            xx[c] += courant * (lambda[c] * (stretch + squeeze) + 2 * mu[c] * stretch);
            zz[c] += courant * (lambda[c] * (stretch + squeeze) + 2 * mu[c] * squeeze);
            xz[c] += courant * rigidity * shear;
        }
}

void sweep_travel_times(float *time, const float *slowness, int n, int source) {
    for (int i = 0; i < n * n; i++) time[i] = 1e9f;
    time[source] = 0;
    for (int sweep = 0; sweep < 4; sweep++) {
        int dx = sweep & 1 ? -1 : 1, dz = sweep & 2 ? -1 : 1;
        for (int z = dz > 0 ? 1 : n - 2; z > 0 && z < n - 1; z += dz)
            for (int x = dx > 0 ? 1 : n - 2; x > 0 && x < n - 1; x += dx) {
                int c = z * n + x;
                float a = MIN(time[c - 1], time[c + 1]), b = MIN(time[c - n], time[c + n]);
                float s = slowness[c], arrival;
                if (fabsf(a - b) >= s) arrival = MIN(a, b) + s;
                else arrival = 0.5f * (a + b + sqrtf(2 * s * s - (a - b) * (a - b)));
                if (arrival < time[c]) time[c] = arrival;
            }
    }
}

void migrate_trace(float *image, int columns, int depths, const float *trace, int samples,
                   const float *slowness, float shot, float receiver) {
    for (int x = 0; x < columns; x++)
        for (int z = 1; z < depths; z++) {
            float down = (x - shot) * slowness[z], up = (x - receiver) * slowness[z];
            float half = 0.5f * z;
            float time = sqrtf(half * half + down * down) + sqrtf(half * half + up * up);
            int at = (int)time;
            if (at >= samples - 1) break;
            float value = trace[at] + (time - at) * (trace[at + 1] - trace[at]);
            image[x * depths + z] += value * z / time;
        }
}

void match_template(float *restrict score, const float *record, int samples, const float *event,
                    int length, int channels, const int *moveout) {
    for (int t = 0; t < samples; t++) {
        float total = 0;
        for (int c = 0; c < channels; c++) {
            const float *window = record + moveout[c] + t, *shape = event + c * length;
            float product = 0, power = 0;
            for (int i = 0; i < length; i++) {
                product += window[i] * shape[i];
                power += window[i] * window[i];
            }
            if (power > 1e-12f) total += product / sqrtf(power);
        }
        score[t] = total / channels;
    }
}

long pick_arrivals(int *picks, const int32_t *counts, int samples, double fast, double slow) {
    double recent = 1e4, background = 1e4;
    long triggered_samples = 0;
    for (int t = 1, triggered = 0; t < samples; t++) {
        double change = counts[t] - counts[t - 1];
        double energy = (double)counts[t] * counts[t] + 3 * change * change;
        recent += fast * (energy - recent);
        if (!triggered) background += slow * (energy - background);
        if (!triggered && recent > 4 * background) triggered = 1, *picks++ = t;
        else if (triggered && recent < 1.5 * background) triggered = 0;
        triggered_samples += triggered;
    }
    return triggered_samples;
}

void response_spectrum(double *peak, const double *frequency, int periods, const float *ground,
                       int samples, double step, double damping) {
    for (int p = 0; p < periods; p++) {
        double spring = frequency[p] * frequency[p], drag = 2 * damping * frequency[p];
        double mass = 1 + drag * step / 2 + spring * step * step / 4, u = 0, v = 0, a = 0;
        peak[p] = 0;
        for (int t = 0; t < samples; t++) {
            u += step * v + step * step / 4 * a;
            v += step / 2 * a;
            a = (-ground[t] - drag * v - spring * u) / mass;
            u += step * step / 4 * a;
            v += step / 2 * a;
            if (fabs(u) > peak[p]) peak[p] = fabs(u);
        }
    }
}

static inline int32_t signed_field(uint32_t word, int shift, int bits) {
    return (int32_t)(word << (32 - shift - bits)) >> (32 - bits);
}

/* The first word of each frame says, in two bits a word, how the other 15 are packed. */
long unpack_steim(int32_t *out, const uint32_t *frame, int frames) {
    int32_t level = 0, *next = out;
    for (; frames > 0; frames--, frame += 16)
        for (int w = 1; w < 16; w++) {
            uint32_t word = __builtin_bswap32(frame[w]);
            switch (__builtin_bswap32(frame[0]) >> (30 - 2 * w) & 3) {
            case 1:
                for (int at = 24; at >= 0; at -= 8) *next++ = level += signed_field(word, at, 8);
                break;
            case 2:
                for (int at = 16; at >= 0; at -= 16) *next++ = level += signed_field(word, at, 16);
                break;
            case 3: *next++ = level += (int32_t)word;
            }
        }
    return (next - out) + level;
}

GENERATOR(float, between, low + (high - low) * uniform(), double low, double high)
GENERATOR(float, shaking, (i ? 0.8 * values[i - 1] : 0) + uniform() - 0.5)

SETUP int main(void) {
    int side = 150, cells = side * side, n = 60000, frames = 4000;
    float *record = shaking(n), *stress = NEW(float, 3 * cells), *out = NEW(float, cells);
    float *image = NEW(float, 120 * 500);
    float *stiffness = between(2 * cells, 2, 3), *slowness = between(cells, 0.3, 0.4), layers[500];
    int32_t *counts = NEW(int32_t, n), *unpacked = NEW(int32_t, 60 * frames);
    int *moveout = random_ints(6, 50000);
    uint32_t *packed = random_words(16 * frames);
    double frequency[24], peak[24], coda = 0;
    for (int i = 0; i < 24; i++) frequency[i] = 1 + 0.1 * i * i;
    for (int z = 0; z < 500; z++) layers[z] = 4 - z * 0.004f;
    for (int t = 0; t < n; t++) {
        coda = t % 7000 == 3000 ? 2000 : 0.995 * coda;
        counts[t] = record[t] * (150 + coda);
    }
    for (int f = 0; f < frames; f++) {
        uint32_t codes = 0;
        for (int w = 1; w < 16; w++) codes = codes << 2 | (below(f % 100 < 30 ? 2 : 10) ? 1 : 2);
        packed[16 * f] = __builtin_bswap32(codes);
    }
    EACH_ROUND {
        FILL(130, stress, 3 * cells, update_stresses, stress, stress + cells, stress + 2 * cells,
             record, record + cells, stiffness, stiffness + cells, side, side, 0.1f);
        FILL(17, image, 120 * 500, migrate_trace, image, 120, 500, record, 600, layers, 40, 70);
        FILL(9, out + side + 1, side - 2, sweep_travel_times, out, slowness, side, 60 * side + 70);
        FILL(15, out, 400, match_template, out, record, 400, record + 5000, 200, 6, moveout);
        RUN(25, pick_arrivals, unpacked, counts, n, 0.02, 0.001);
        FILL(5, peak, 24, response_spectrum, peak, frequency, 24, record, 3000, 0.01, 0.05);
        RUN(25, unpack_steim, unpacked, packed, frames);
    }
}
