/* Growing and applying gradient-boosted decision trees. */
#include "corpus.h"
#include <math.h>

enum { BINS = 256, FEATURES = 28, DEPTH = 6, BLOCK = 128 };

typedef struct { float gradient, hessian; } Pair;
typedef struct { int feature[DEPTH]; uint8_t border[DEPTH]; double leaf[1 << DEPTH]; } Oblivious;
typedef struct { float threshold; int tree; uint64_t reachable; } Test;

void build_histograms(double *histograms, const uint8_t *bins, const Pair *pairs, const int *rows,
                      int count, int features) {
    memset(histograms, 0, features * BINS * 2 * sizeof *histograms);
    for (int i = 0; i < count; i++) {
        const uint8_t *row = bins + (size_t)rows[i] * features;
        Pair pair = pairs[rows[i]];
        for (int f = 0; f < features; f++) {
            double *cell = histograms + 2 * (f * BINS + row[f]);
            cell[0] += pair.gradient;
            cell[1] += pair.hessian;
        }
    }
}

static inline double leaf_gain(double gradient, double hessian, double lasso, double ridge) {
    double shrunk = MAX(0, fabs(gradient) - lasso);
    return shrunk * shrunk / (hessian + ridge);
}

double find_best_splits(int *best_bin, const double *histograms, int features, double lasso,
                        double ridge, double least_weight) {
    double gradient = 0, hessian = 0, overall = 0;
    for (int b = 0; b < BINS; b++) gradient += histograms[2 * b], hessian += histograms[2 * b + 1];
    for (int f = 0; f < features; f++, histograms += 2 * BINS) {
        double left_gradient = 0, left_hessian = 0, best = 0;
        for (int b = 0; b < BINS - 1; b++) {
            left_gradient += histograms[2 * b];
            left_hessian += histograms[2 * b + 1];
            if (left_hessian < least_weight) continue;
            if (hessian - left_hessian < least_weight) break;
            double gain = leaf_gain(left_gradient, left_hessian, lasso, ridge) +
                          leaf_gain(gradient - left_gradient, hessian - left_hessian, lasso, ridge);
            if (gain > best) best = gain, best_bin[f] = b;
        }
        overall = MAX(overall, best);
    }
    return overall;
}

int split_rows(int *left, int *right, const int *rows, int count, const uint8_t *column,
               int threshold, int missing_goes_left) {
    int lefts = 0, rights = 0;
    for (int i = 0; i < count; i++) {
        int row = rows[i], bin = column[row];
        if (bin == 0 ? missing_goes_left : bin <= threshold) left[lefts++] = row;
        else right[rights++] = row;
    }
    return lefts;
}

void apply_oblivious_trees(double *scores, const uint8_t *columns, int rows,
                           const Oblivious *trees, int count) {
    for (int start = 0; start < rows; start += BLOCK) {
        for (int i = 0; i < BLOCK; i++) scores[start + i] = 0;
        for (const Oblivious *tree = trees; tree < trees + count; tree++) {
            uint8_t leaf[BLOCK] = {0};
            for (int level = 0; level < DEPTH; level++) {
                const uint8_t *column = columns + tree->feature[level] * rows + start;
                for (int i = 0; i < BLOCK; i++)
                    leaf[i] |= (column[i] > tree->border[level]) << level;
            }
            for (int i = 0; i < BLOCK; i++) scores[start + i] += tree->leaf[leaf[i]];
        }
    }
}

void ranking_gradients(float *lambdas, const float *scores, const uint8_t *labels, int queries,
                       int documents, const float *discount, const float *sigmoid) {
    for (int q = 0; q < queries; q++) {
        for (int i = 0; i < documents; i++) lambdas[i] = 0;
        for (int i = 0; i < documents; i++)
            for (int j = i + 1; j < documents; j++) {
                if (labels[i] == labels[j]) continue;
                int high = labels[i] > labels[j] ? i : j, low = i + j - high;
                float margin = scores[high] - scores[low];
                float at_stake = ((1 << labels[high]) - (1 << labels[low])) *
                                 fabsf(discount[high] - discount[low]);
                float push = at_stake * sigmoid[(int)(MAX(-8, MIN(8, margin)) * 64) + 512];
                lambdas[high] += push;
                lambdas[low] -= push;
            }
        lambdas += documents, scores += documents, labels += documents;
    }
}

/* Each feature's tests are in rising order, and end with one that no value passes. */
void score_with_leaf_masks(float *scores, const float *rows, int count, Test *const *tests,
                           const float *leaves, uint64_t *alive, int trees) {
    for (int r = 0; r < count; r++, rows += FEATURES) {
        for (int t = 0; t < trees; t++) alive[t] = ~(uint64_t)0;
        for (int f = 0; f < FEATURES; f++)
            for (const Test *test = tests[f]; rows[f] > test->threshold; test++)
                alive[test->tree] &= test->reachable;
        float score = 0;
        for (int t = 0; t < trees; t++) score += leaves[t * 64 + __builtin_ctzll(alive[t])];
        scores[r] = score;
    }
}

void encode_categories(uint8_t *encoded, const int *categories, const uint8_t *labels,
                       const int *order, int count, int (*seen)[2], int kinds, float prior) {
    memset(seen, 0, kinds * sizeof *seen);
    for (int i = 0; i < count; i++) {
        int row = order[i], *tally = seen[categories[row]];
        encoded[row] = (uint8_t)(15 * (tally[1] + prior) / (tally[0] + tally[1] + 1));
        tally[labels[row] > 0]++;
    }
}

GENERATOR(int, skewed_ints, below(1 + below(1 + below(bound))), int bound)
GENERATOR(uint8_t, random_grades, below(1 + below(5)))

SETUP static Test **random_tests(int each, int trees) {
    Test **tests = NEW(Test *, FEATURES);
    for (int f = 0; f < FEATURES; f++) {
        tests[f] = NEW(Test, each + 1);
        for (int i = 0; i < each; i++) {
            tests[f][i].threshold = (float)i / each;
            tests[f][i].tree = below(trees);
            tests[f][i].reachable = ~((uint64_t)15 << below(28));
        }
        tests[f][each].threshold = 2;
    }
    return tests;
}

SETUP int main(void) {
    int n = 8192, many = 64000, trees = 100, best_bin[FEATURES], seen[2000][2];
    uint8_t *bins = random_bytes(n * FEATURES, BINS), *labels = random_grades(many);
    int *rows = rising_ints(many, 3), *out = NEW(int, 2 * many), *order = NEW(int, many);
    int *categories = skewed_ints(many, 2000);
    for (int i = 0; i < many; i++) order[i] = i * 7919 % many;
    Pair *pairs = NEW(Pair, n);
    for (int i = 0; i < n; i++) {
        float chance = uniform();
        pairs[i] = (Pair){chance - (labels[i] > 0), chance * (1 - chance)};
    }
    Oblivious *forest = NEW(Oblivious, trees);
    for (int t = 0; t < trees; t++) {
        for (int level = 0; level < DEPTH; level++) {
            forest[t].feature[level] = below(FEATURES);
            forest[t].border[level] = below(BINS);
        }
        for (int leaf = 0; leaf < 1 << DEPTH; leaf++) forest[t].leaf[leaf] = uniform() - 0.4;
    }
    float discount[60], sigmoid[1025], *values = random_floats(many), *reals = NEW(float, n);
    for (int i = 0; i < 60; i++) discount[i] = 1 / log2(i + 2);
    for (int i = 0; i <= 1024; i++) sigmoid[i] = 1 / (1 + exp((i - 512) / 64.0));
    double *histograms = NEW(double, FEATURES * BINS * 2), *scores = NEW(double, n);
    Test **tests = random_tests(64, trees);
    uint64_t *alive = NEW(uint64_t, trees);
    uint8_t *encoded = NEW(uint8_t, many);
    EACH_ROUND {
        FILL(60, histograms, FEATURES * BINS * 2, build_histograms, histograms, bins, pairs, rows,
             3800, FEATURES);
        RUN(210, find_best_splits, best_bin, histograms, FEATURES, 0.1, 1, 5);
        RUN(17, split_rows, out, out + many, rows, many, bins, 90, 1);
        FILL(6, scores, 2048, apply_oblivious_trees, scores, bins, 2048, forest, trees);
        FILL(22, reals, 2400, ranking_gradients, reals, values, labels, 40, 60, discount, sigmoid);
        FILL(8, reals, 600, score_with_leaf_masks, reals, values, 600, tests, values, alive, trees);
        FILL(28, encoded, many, encode_categories, encoded, categories, labels, order, many, seen,
             2000, 0.5f);
    }
}
