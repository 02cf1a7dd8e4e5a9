/* A convolutional layer whose output has the size of its input. */
#include "data.h"

struct conv {
    int channels, filters, size;
    float *weights, *bias;
};

void convolve(const struct conv *layer, int h, int w, const float *in, float *out) {
    const int pad = layer->size / 2;
    for (int f = 0; f < layer->filters; f++)
        for (int y = 0; y < h; y++)
            for (int x = 0; x < w; x++) {
                float sum = layer->bias[f];
                for (int c = 0; c < layer->channels; c++)
                    for (int ky = 0; ky < layer->size; ky++)
                        for (int kx = 0; kx < layer->size; kx++) {
                            int iy = y + ky - pad, ix = x + kx - pad;
                            if (iy < 0 || iy >= h || ix < 0 || ix >= w)
                                continue;
                            sum += in[(c * h + iy) * w + ix] *
                                   layer->weights[((f * layer->channels + c) * layer->size + ky) * layer->size + kx];
                        }
                out[(f * h + y) * w + x] = sum > 0 ? sum : 0;
            }
}

int main(int argc, char **argv) {
    int side = atoi(argv[1]), channels = atoi(argv[2]), filters = atoi(argv[3]);
    struct conv layer = {channels, filters, atoi(argv[4]), 0, new_floats(filters)};
    layer.weights = new_floats(filters * channels * layer.size * layer.size);
    float *in = new_floats(channels * side * side), *out = new_floats(filters * side * side);
    for (int round = atoi(argv[argc - 1]); round > 0; round--) {
        convolve(&layer, side, side, in, out);
        in[round] = out[round];
    }
    print_hash(out, sizeof(float) * filters * side * side);
}
