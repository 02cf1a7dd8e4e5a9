/* Adds a room's echo to a recording, by direct convolution. */
#include "data.h"

void reverberate(const float *dry, float *wet, long length, const float *response, long taps) {
    for (long t = 0; t < length; t++) {
        float sample = 0;
        for (long k = 0; k < taps && k <= t; k++)
            sample += response[k] * dry[t - k];
        wet[t] = sample;
    }
}

int main(int argc, char **argv) {
    long length = atol(argv[1]), taps = atol(argv[argc - 1]);
    float *dry = new_floats(length), *wet = new_floats(length), *response = new_floats(taps);
    reverberate(dry, wet, length, response, taps);
    print_hash(wet, sizeof(float) * length);
}
