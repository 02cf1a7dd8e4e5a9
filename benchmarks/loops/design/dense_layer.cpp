// A fully connected layer with a rectifier, applied to a batch.
#include <algorithm>
#include <vector>
#include "data.h"

struct Layer {
    int inputs, outputs;
    std::vector<float> weights, bias;

    void forward(const std::vector<float> &batch, int count, std::vector<float> &result) const {
        for (int item = 0; item < count; ++item) {
            for (int out = 0; out < outputs; ++out) {
                float activation = bias[out];
                for (int in = 0; in < inputs; ++in) {
                    activation += weights[out * inputs + in] * batch[item * inputs + in];
                }
                result[item * outputs + out] = std::max(activation, 0.0f);
            }
        }
    }
};

static std::vector<float> numbers(int count) {
    const float *values = new_floats(count);
    return {values, values + count};
}

int main(int argc, char **argv) {
    int count = atoi(argv[1]), inputs = atoi(argv[2]), outputs = atoi(argv[3]);
    const Layer layer{inputs, outputs, numbers(inputs * outputs), numbers(outputs)};
    std::vector<float> batch = numbers(count * inputs), result(count * outputs);
    for (int round = atoi(argv[argc - 1]); round > 0; --round) {
        layer.forward(batch, count, result);
        batch[round] = result[round];
    }
    print_hash(result.data(), sizeof(float) * result.size());
}
