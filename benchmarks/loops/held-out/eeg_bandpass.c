/* Computes the alpha band of a multichannel EEG recording with a windowed-sinc FIR filter. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Channels are interleaved. Samples before the start of the epoch count as zero. */
void bandpass(const float *raw, float *filtered, int frames, int channels,
              const float *taps, int tap_count)
{
    for (int ch = 0; ch < channels; ch++) {
        for (int n = 0; n < frames; n++) {
            float acc = 0.0f;
            for (int k = 0; k < tap_count && k <= n; k++)
                acc += taps[k] * raw[(n - k) * channels + ch];
            filtered[n * channels + ch] = acc;
        }
    }
}

/* The band edges are in cycles per sample. */
static void design_taps(float *taps, int count, double low, double high)
{
    const double pi = 3.14159265358979323846;
    for (int k = 0; k < count; k++) {
        double t = k - (count - 1) / 2.0;
        double ideal = t == 0.0 ? 2 * (high - low)
                                : (sin(2 * pi * high * t) - sin(2 * pi * low * t)) / (pi * t);
        taps[k] = (float)(ideal * (0.54 - 0.46 * cos(2 * pi * k / (count - 1))));
    }
}

int main(int argc, char **argv)
{
    int frames, channels, tap_count, epochs;
    if (argc != 5 || (frames = atoi(argv[1])) < 1 || (channels = atoi(argv[2])) < 1 ||
        (tap_count = atoi(argv[3])) < 2 || (epochs = atoi(argv[4])) < 1) {
        fprintf(stderr, "usage: %s frames channels taps epochs\n", argv[0]);
        return 2;
    }
    size_t samples = (size_t)frames * channels;
    float *raw = malloc(samples * sizeof *raw);
    float *filtered = malloc(samples * sizeof *filtered);
    float *taps = malloc(tap_count * sizeof *taps);
    if (!raw || !filtered || !taps)
        return 1;
    design_taps(taps, tap_count, 8.1 / 500, 12.7 / 500);

    uint32_t state = 1924;
    uint64_t hash = 1;
    for (int epoch = 0; epoch < epochs; epoch++) {
        for (size_t i = 0; i < samples; i++) {
            state = state * 1664525u + 1013904223u;
            raw[i] = ((int)(state >> 16) - 32768) * 0.003f;
        }
        bandpass(raw, filtered, frames, channels, taps, tap_count);
        for (size_t i = 0; i < samples; i++) {
            uint32_t bits;
            memcpy(&bits, &filtered[i], sizeof bits);
            hash = (hash ^ bits) * 0x100000001b3u;
        }
    }
    printf("%016" PRIx64 "\n", hash);
    free(raw);
    free(filtered);
    free(taps);
    return 0;
}
