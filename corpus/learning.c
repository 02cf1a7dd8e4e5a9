/* Statistics and classical machine learning. */
#include "corpus.h"

enum { FEATURES = 8 };
typedef float Sample[FEATURES];

void assign_clusters(int *cluster, const Sample *samples, int count, const Sample *centres, int k) {
    for (int i = 0; i < count; i++) {
        float least = 1e30f;
        for (int c = 0; c < k; c++) {
            float distance = 0;
            for (int f = 0; f < FEATURES; f++)
                distance += (samples[i][f] - centres[c][f]) * (samples[i][f] - centres[c][f]);
            if (distance < least) least = distance, cluster[i] = c;
        }
    }
}

void bin_values(int *bins, int size, const float *values, int count, float low, float high) {
    for (int i = 0; i < count; i++) {
        int bin = (int)((values[i] - low) / (high - low) * size);
        bins[bin < 0 ? 0 : bin >= size ? size - 1 : bin]++;
    }
}

double kurtosis(const float *values, size_t count) {
    double mean = 0, second = 0, fourth = 0;
    for (size_t i = 0; i < count; i++) mean += values[i];
    mean /= count;
    for (size_t i = 0; i < count; i++) {
        double square = (values[i] - mean) * (values[i] - mean);
        second += square;
        fourth += square * square;
    }
    return count * fourth / (second * second);
}

void train_margin(float *weights, int width, const float *rows, const uint8_t *labels, int count) {
    for (int i = 0; i < count; i++, rows += width) {
        float score = 0, sign = labels[i] ? 1 : -1;
        for (int f = 0; f < width; f++) score += weights[f] * rows[f];
        if (score * sign >= 1) continue;
        for (int f = 0; f < width; f++) weights[f] = 0.999f * weights[f] + 0.05f * sign * rows[f];
    }
}

typedef struct {
    float threshold;
    int feature;
} Split;

void vote(float *votes, const Sample *samples, int count, const Split (*trees)[64], int size) {
    for (int i = 0; i < count; i++) {
        votes[i] = 0;
        for (int t = 0; t < size; t++) {
            int node = 1;
            while (node < 32)
                node = samples[i][trees[t][node].feature] < trees[t][node].threshold ? 2 * node
                                                                                     : 2 * node + 1;
            votes[i] += trees[t][node].threshold;
        }
    }
}

SETUP int main(void) {
    int n = 2000, *out = NEW(int, n), *bins = NEW(int, 100);
    float *values = random_floats(FEATURES * n), *weights = NEW(float, 40), *votes = NEW(float, n);
    uint8_t *labels = random_bytes(n, 2);
    Split *splits = NEW(Split, 64 * 10);
    for (int i = 0; i < 64 * 10; i++) splits[i] = (Split){uniform(), below(FEATURES)};
    EACH_ROUND {
        FILL(41, out, n, assign_clusters, out, (void *)values, n, (void *)values, 10);
        FILL(96, bins, 100, bin_values, bins, 100, values, FEATURES * n, 0.02f, 0.98f);
        RUN(110, kurtosis, values, FEATURES * n);
        FILL(250, weights, 40, train_margin, weights, 40, values, labels, 400);
        FILL(39, votes, 600, vote, votes, (void *)values, 600, (void *)splits, 10);
    }
}
