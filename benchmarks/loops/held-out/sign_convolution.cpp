// Computes one convolution layer with ReLU of a road sign classifier over a run of camera frames.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

template <typename T>
struct Tensor {
    std::size_t channels, height, width;
    std::vector<T> data;

    Tensor(std::size_t c, std::size_t h, std::size_t w)
        : channels(c), height(h), width(w), data(c * h * w) {}
    T &at(std::size_t c, std::size_t y, std::size_t x) { return data[(c * height + y) * width + x]; }
    const T &at(std::size_t c, std::size_t y, std::size_t x) const
    {
        return data[(c * height + y) * width + x];
    }
};

template <typename T, std::size_t Window>
struct ConvLayer {
    std::vector<Tensor<T>> filters;
    std::vector<T> bias;

    ConvLayer(std::size_t inputs, std::size_t outputs)
        : filters(outputs, Tensor<T>(inputs, Window, Window)), bias(outputs) {}

    // There is no padding, so the output is smaller than the input.
    void forward(const Tensor<T> &in, Tensor<T> &out) const
    {
        for (std::size_t f = 0; f < filters.size(); ++f) {
            for (std::size_t y = 0; y < out.height; ++y) {
                for (std::size_t x = 0; x < out.width; ++x) {
                    T sum = bias[f];
                    for (std::size_t c = 0; c < in.channels; ++c)
                        for (std::size_t ky = 0; ky < Window; ++ky)
                            for (std::size_t kx = 0; kx < Window; ++kx)
                                sum += filters[f].at(c, ky, kx) * in.at(c, y + ky, x + kx);
                    out.at(f, y, x) = std::max(sum, T(0));
                }
            }
        }
    }
};

static void randomise(std::vector<float> &values, float range)
{
    static std::uint32_t state = 66;
    for (float &v : values) {
        state = state * 1664525u + 1013904223u;
        v = (int(state >> 16) - 32768) * (range / 32768);
    }
}

int main(int argc, char **argv)
{
    constexpr int window = 3;
    int side, inputs, outputs, frames;
    if (argc != 5 || (side = std::atoi(argv[1])) < window || (inputs = std::atoi(argv[2])) < 1 ||
        (outputs = std::atoi(argv[3])) < 1 || (frames = std::atoi(argv[4])) < 1) {
        std::fprintf(stderr, "usage: %s side input-channels output-channels frames\n", argv[0]);
        return 2;
    }

    ConvLayer<float, window> layer(inputs, outputs);
    for (auto &filter : layer.filters)
        randomise(filter.data, 0.1f);
    randomise(layer.bias, 0.2f);

    Tensor<float> features(inputs, side, side);
    Tensor<float> activations(outputs, side - window + 1, side - window + 1);
    std::uint64_t hash = 1;
    for (int frame = 0; frame < frames; ++frame) {
        randomise(features.data, 1.0f);
        layer.forward(features, activations);
        for (float v : activations.data) {
            std::uint32_t bits;
            std::memcpy(&bits, &v, sizeof bits);
            hash = (hash ^ bits) * 0x100000001b3u;
        }
    }
    std::printf("%016llx\n", (unsigned long long)hash);
}
