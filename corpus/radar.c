/* Radar and sonar: forming beams and images, finding targets and following them. */
#include "corpus.h"
#include <math.h>

enum { RANGES = 1024, PULSES = 64, SENSORS = 32, GUARD = 2, TRAINING = 12 };

typedef struct { int16_t i, q; } Echo;
typedef struct { float x, y, z; } Position;
typedef struct { double expected[3], precision[3][3]; } Track;

void compress_pulse(float *power, const Echo *line, int ranges, const Echo *chirp, int length) {
    for (int r = 0; r + length <= ranges; r++) {
        int32_t i = 0, q = 0;
        for (int k = 0; k < length; k++) {
            i += line[r + k].i * chirp[k].i + line[r + k].q * chirp[k].q;
            q += line[r + k].q * chirp[k].i - line[r + k].i * chirp[k].q;
        }
        power[r] = (float)i * i + (float)q * q;
    }
}

void cancel_clutter(float *restrict moving, const Echo (*dwell)[RANGES], const float *taper) {
    for (int r = 0; r < RANGES; r++) moving[r] = 0;
    for (int p = 2; p < PULSES; p++)
        for (int r = 0; r < RANGES; r++) {
            float i = dwell[p][r].i - 2 * dwell[p - 1][r].i + dwell[p - 2][r].i;
            float q = dwell[p][r].q - 2 * dwell[p - 1][r].q + dwell[p - 2][r].q;
            moving[r] += taper[p] * (i * i + q * q);
        }
}

int detect_above_average(int *hits, const float *power, int dopplers, int ranges, float factor) {
    int found = 0, reach = GUARD + TRAINING;
    for (int d = 0; d < dopplers; d++, power += ranges)
        for (int r = reach; r < ranges - reach; r++) {
            float nearer = 0, farther = 0;
            for (int k = GUARD + 1; k <= reach; k++) {
                nearer += power[r - k];
                farther += power[r + k];
            }
            if (power[r] > factor * MAX(nearer, farther) / TRAINING) hits[found++] = d * ranges + r;
        }
    return found;
}

void steer_beams(float *beams, int count, int length, const float *channels, int stride,
                 const float *delays, const float *shading) {
    for (int b = 0; b < count; b++) {
        float *beam = beams + b * length;
        for (int t = 0; t < length; t++) beam[t] = 0;
        for (int s = 0; s < SENSORS; s++) {
            int whole = (int)delays[b * SENSORS + s];
            float late = (delays[b * SENSORS + s] - whole) * shading[s], early = shading[s] - late;
            const float *in = channels + s * stride + whole;
            for (int t = 0; t < length; t++) beam[t] += early * in[t] + late * in[t + 1];
        }
    }
}

void project_aperture(float *image, int side, float pitch, const float (*profiles)[RANGES],
                      const Position *path, float nearest, float bins_per_metre) {
    memset(image, 0, side * side * sizeof *image);
    for (int p = 0; p < PULSES; p++)
        for (int y = 0; y < side; y++)
            for (int x = 0; x < side; x++) {
                float dx = x * pitch - path[p].x, dy = y * pitch - path[p].y;
                float range = sqrtf(dx * dx + dy * dy + path[p].z * path[p].z);
                float bin = (range - nearest) * bins_per_metre;
                if (bin < 0 || bin >= RANGES - 1) continue;
                const float *echo = profiles[p] + (int)bin;
                image[y * side + x] += echo[0] + (bin - (int)bin) * (echo[1] - echo[0]);
            }
}

void paint_sweep(uint8_t *screen, int side, const uint8_t *spokes, const int (*bearings)[2],
                 int count) {
    for (int i = 0; i < side * side; i++) screen[i] = screen[i] * 15 / 16;
    for (int s = 0; s < count; s++, spokes += side / 2) {
        int x = side << 15, y = side << 15;
        for (int r = 0; r < side / 2; r++, x += bearings[s][0], y += bearings[s][1]) {
            uint8_t *pixel = screen + (y >> 16) * side + (x >> 16);
            if (spokes[r] > *pixel) *pixel = spokes[r];
        }
    }
}

void associate_plots(int *chosen, const Track *tracks, int count, const double (*plots)[3],
                     int size, double gate) {
    for (int t = 0; t < count; t++) {
        double closest = gate;
        chosen[t] = -1;
        for (int p = 0; p < size; p++) {
            double miss[3], distance = 0;
            for (int i = 0; i < 3; i++) miss[i] = plots[p][i] - tracks[t].expected[i];
            if (miss[1] > M_PI) miss[1] -= 2 * M_PI;
            else if (miss[1] < -M_PI) miss[1] += 2 * M_PI;
            for (int i = 0; i < 3; i++)
                for (int j = 0; j < 3; j++)
                    distance += miss[i] * tracks[t].precision[i][j] * miss[j];
            if (distance < closest) {
                closest = distance;
                chosen[t] = p;
            }
        }
    }
}

SETUP int main(void) {
    int cells = PULSES * RANGES, *hits = NEW(int, cells), *ground = random_ints(RANGES, 1500);
    Echo *dwell = NEW(Echo, cells), chirp[64];
    float *power = NEW(float, cells), *sound = NEW(float, cells), *out = NEW(float, cells);
    uint8_t *spokes = NEW(uint8_t, cells), *screen = NEW(uint8_t, 256 * 256);
    for (int k = 0; k < cells; k++) {
        uint32_t bits = random_bits();
        int i = (bits & 127) - (bits >> 7 & 127), q = (bits >> 14 & 127) - (bits >> 21 & 127);
        if (k % 997 == 0) i += 300;
        dwell[k] = (Echo){i + ground[k % RANGES], q - ground[(k + 7) % RANGES]};
        power[k] = i * i + q * q;
        sound[k] = i / 64.0f;
        spokes[k] = MIN(power[k] / 200, 255);
    }
    for (int k = 0; k < 64; k++)
        chirp[k] = (Echo){2000 * cos(k * k / 41.0), 2000 * sin(k * k / 41.0)};
    float taper[PULSES], delays[24 * SENSORS];
    Position path[PULSES];
    for (int p = 0; p < PULSES; p++) {
        taper[p] = 0.54 - 0.46 * cos(p * 2 * M_PI / PULSES);
        path[p] = (Position){p * 2 - 40, -400 + uniform(), 300};
    }
    for (int k = 0; k < 24 * SENSORS; k++)
        delays[k] = 64 + 3.7 * (k % SENSORS - 15.5) * (k / SENSORS - 11.5) / 12;
    int bearings[512][2];
    for (int s = 0; s < 512; s++) {
        bearings[s][0] = 65536 * sin(s * M_PI / 256);
        bearings[s][1] = 65536 * cos(s * M_PI / 256);
    }
    Track *tracks = NEW(Track, 200);
    double plots[320][3];
    for (int p = 0; p < 320; p++) {
        plots[p][0] = 80000 * uniform();
        plots[p][1] = 2 * M_PI * uniform();
        plots[p][2] = 600 * uniform() - 300;
        if (p < 200)
            tracks[p] = (Track){{plots[p][0] + below(90), plots[p][1] + 0.002, plots[p][2]},
                                {{4e-4, 0, 1e-4}, {0, 4e4, 0}, {1e-4, 0, 0.04}}};
    }
    EACH_ROUND {
        FILL(24, out, 4000, compress_pulse, out, dwell, 4096, chirp, 64);
        FILL(100, out, RANGES, cancel_clutter, out, (const Echo (*)[RANGES])dwell, taper);
        RUN(15, detect_above_average, hits, power, PULSES, RANGES, 9);
        FILL(70, out, 24 * 512, steer_beams, out, 24, 512, sound, RANGES, delays, taper + 16);
        FILL(7, out, 48 * 48, project_aperture, out, 48, 1, (const float (*)[RANGES])sound, path,
             495, 22);
        FILL(20, screen, 256 * 256, paint_sweep, screen, 256, spokes, bearings, 512);
        FILL(20, hits, 200, associate_plots, hits, tracks, 200, plots, 320, 11.3);
    }
}
