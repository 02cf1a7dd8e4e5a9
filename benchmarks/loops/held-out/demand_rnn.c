/* Computes the hidden states of a recurrent layer that forecasts the hourly demand of shops. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    size_t inputs, units;
    float *input_weights;     /* inputs x units */
    float *recurrent_weights; /* units x units */
    float *bias;
} Layer;

/* Advances every shop by one hour. The activation is softsign. */
void layer_step(const Layer *layer, size_t shops, const float *sales, const float *hidden,
                float *next)
{
    for (size_t s = 0; s < shops; s++) {
        const float *x = sales + s * layer->inputs;
        const float *h = hidden + s * layer->units;
        for (size_t u = 0; u < layer->units; u++) {
            float z = layer->bias[u];
            for (size_t i = 0; i < layer->inputs; i++)
                z += x[i] * layer->input_weights[i * layer->units + u];
            for (size_t j = 0; j < layer->units; j++)
                z += h[j] * layer->recurrent_weights[j * layer->units + u];
            next[s * layer->units + u] = z / (1.0f + fabsf(z));
        }
    }
}

static float *random_array(size_t count, float range)
{
    static uint32_t state = 365;
    float *values = malloc(count * sizeof *values);
    if (!values)
        exit(1);
    for (size_t i = 0; i < count; i++) {
        state = state * 1664525u + 1013904223u;
        values[i] = ((int)(state >> 16) - 32768) * (range / 32768);
    }
    return values;
}

int main(int argc, char **argv)
{
    if (argc != 5 || atoi(argv[1]) < 1 || atoi(argv[2]) < 1 || atoi(argv[3]) < 1 ||
        atoi(argv[4]) < 1) {
        fprintf(stderr, "usage: %s shops inputs units hours\n", argv[0]);
        return 2;
    }
    size_t shops = atoi(argv[1]), inputs = atoi(argv[2]);
    size_t units = atoi(argv[3]), hours = atoi(argv[4]);

    Layer layer = {.inputs = inputs, .units = units};
    layer.input_weights = random_array(inputs * units, 0.3f);
    layer.recurrent_weights = random_array(units * units, 0.1f);
    layer.bias = random_array(units, 0.1f);
    float *sales = random_array(hours * shops * inputs, 1.0f);
    float *hidden = random_array(shops * units, 0.5f);
    float *next = malloc(shops * units * sizeof *next);
    if (!next)
        return 1;

    uint64_t hash = 1;
    for (size_t hour = 0; hour < hours; hour++) {
        layer_step(&layer, shops, sales + hour * shops * inputs, hidden, next);
        float *old = hidden;
        hidden = next;
        next = old;
        for (size_t i = 0; i < shops * units; i++) {
            uint32_t bits;
            memcpy(&bits, &hidden[i], sizeof bits);
            hash = (hash ^ bits) * 0x100000001b3u;
        }
    }
    printf("%016" PRIx64 "\n", hash);
    free(layer.input_weights);
    free(layer.recurrent_weights);
    free(layer.bias);
    free(sales);
    free(hidden);
    free(next);
    return 0;
}
