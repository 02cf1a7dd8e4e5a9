/* Smooths each row of a radar scan with a recursive filter, there and back. */
#include "data.h"

void smooth(int beams, int gates, const float *scan, float *smoothed, float keep) {
    for (int beam = 0; beam < beams; beam++) {
        const float *in = scan + beam * gates;
        float *out = smoothed + beam * gates;
        float state = in[0];
        for (int gate = 0; gate < gates; gate++) {
            state = keep * state + (1 - keep) * in[gate];
            out[gate] = state;
        }
        for (int gate = gates - 1; gate >= 0; gate--) {
            state = keep * state + (1 - keep) * out[gate];
            out[gate] = state;
        }
    }
}

int main(int argc, char **argv) {
    int beams = atoi(argv[1]), gates = atoi(argv[2]);
    float *scan = new_floats(beams * gates), *smoothed = new_floats(beams * gates);
    for (int round = atoi(argv[argc - 1]); round > 0; round--) {
        smooth(beams, gates, scan, smoothed, 0.8f);
        scan[round] = smoothed[gates];
    }
    print_hash(smoothed, sizeof(float) * beams * gates);
}
