/* Training a neural network: gradients of its layers, and the work around them. */
#include "corpus.h"
#include <math.h>

void dense_weight_gradient(float *gradient, const float *inputs, const float *errors, int batch,
                           int fan_in, int fan_out) {
    for (int o = 0; o < fan_out; o++) {
        float *row = gradient + o * fan_in;
        for (int i = 0; i < fan_in; i++) row[i] = 0;
        for (int b = 0; b < batch; b++) {
            float error = errors[b * fan_out + o];
            for (int i = 0; i < fan_in; i++) row[i] += error * inputs[b * fan_in + i];
        }
    }
}

void filter_gradient(float *gradient, const float *inputs, const float *errors, int planes,
                     int filters, int side) {
    int inner = side - 2;
    for (int f = 0; f < filters; f++)
        for (int p = 0; p < planes; p++) {
            const float *in = inputs + p * side * side, *error = errors + f * inner * inner;
            float sums[3][3] = {{0}};
            for (int y = 0; y < inner; y++)
                for (int x = 0; x < inner; x++)
                    for (int dy = 0; dy < 3; dy++)
                        for (int dx = 0; dx < 3; dx++)
                            sums[dy][dx] += error[y * inner + x] * in[(y + dy) * side + x + dx];
            memcpy(gradient + (f * planes + p) * 9, sums, sizeof sums);
        }
}

void batch_norm_backward(float *back, const float *errors, const float *normalised,
                         const float *gain, int batch, int channels, int area) {
    for (int c = 0; c < channels; c++) {
        double sum = 0, aligned = 0;
        for (int b = 0; b < batch; b++)
            for (int i = (b * channels + c) * area, end = i + area; i < end; i++) {
                sum += errors[i];
                aligned += errors[i] * normalised[i];
            }
        float mean = sum / (batch * area), slope = aligned / (batch * area);
        for (int b = 0; b < batch; b++)
            for (int i = (b * channels + c) * area, end = i + area; i < end; i++)
                back[i] = gain[c] * (errors[i] - mean - slope * normalised[i]);
    }
}

void memory_cell_backward(float *restrict gate_errors, float *restrict carried,
                          const float *gates, const float *old_cell, const float *squashed,
                          const float *errors, int batch, int width) {
    for (int b = 0; b < batch; b++, gates += 4 * width, gate_errors += 4 * width)
        for (int i = 0; i < width; i++) {
            int at = b * width + i;
            float input = gates[i], forget = gates[width + i];
            float fresh = gates[2 * width + i], output = gates[3 * width + i];
            float cell = carried[at] + errors[at] * output * (1 - squashed[at] * squashed[at]);
            gate_errors[i] = cell * fresh * input * (1 - input);
            gate_errors[width + i] = cell * old_cell[at] * forget * (1 - forget);
            gate_errors[2 * width + i] = cell * input * (1 - fresh * fresh);
            gate_errors[3 * width + i] = errors[at] * squashed[at] * output * (1 - output);
            carried[at] = cell * forget;
        }
}

void rectifier_backward(float *back, const float *errors, const float *inputs,
                        const uint8_t *kept, size_t count, float leak, float drop_rate) {
    float boost = 1 / (1 - drop_rate);
    for (size_t i = 0; i < count; i++) {
        float error = errors[i] * kept[i] * boost;
        back[i] = inputs[i] > 0 ? error : error * leak;
    }
}

static inline uint16_t to_brain_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

void clipped_momentum_step(uint16_t *working, float *master, float *velocity,
                           const float *gradient, int count, float rate, float most) {
    float squares = 0;
    for (int i = 0; i < count; i++) squares += gradient[i] * gradient[i];
    float clip = MIN(1, most / sqrtf(squares));
    for (int i = 0; i < count; i++) {
        velocity[i] = 0.9f * velocity[i] + clip * gradient[i] + 1e-4f * master[i];
        master[i] -= rate * velocity[i];
        working[i] = to_brain_float(master[i]);
    }
}

GENERATOR(float, random_signed, uniform() * 2 - 0.9)
GENERATOR(uint8_t, random_mask, below(10) > 0)

SETUP int main(void) {
    int n = 1 << 16, cells = 64 * 512;
    float *inputs = random_signed(n), *errors = random_signed(n), *gates = random_floats(4 * cells);
    float *out = NEW(float, 4 * cells), *carried = NEW(float, cells);
    float *master = random_floats(n), *velocity = NEW(float, n);
    uint8_t *kept = random_mask(n);
    uint16_t *working = NEW(uint16_t, n);
    EACH_ROUND {
        FILL(48, out, 256 * 128, dense_weight_gradient, out, inputs, errors, 32, 256, 128);
        FILL(27, out, 8 * 16 * 9, filter_gradient, out, inputs, errors, 8, 16, 30);
        FILL(91, out, 8 * 32 * 196, batch_norm_backward, out, errors, inputs, gates, 8, 32, 196);
        FILL(180, out, 4 * cells, memory_cell_backward, out, carried, gates, inputs, inputs + cells,
             errors, 64, 512);
        FILL(12, out, n, rectifier_backward, out, errors, inputs, kept, n, 0.1f, 0.1f);
        FILL(63, master, n, clipped_momentum_step, working, master, velocity, errors, n, 0.01f, 1);
    }
}
