/* Evolutionary trees, and the genetics of populations. */
#include "corpus.h"

enum { BASES = 4, RATES = 4, MISSING = 3 };

typedef struct { int left, right; } Fork;

void combine_partials(double *restrict parent, int *restrict rescaled, const double *left,
                      const double *right, const double *left_change, const double *right_change,
                      int sites) {
    for (int site = 0; site < sites; site++, parent += RATES * BASES) {
        double largest = 0;
        for (int rate = 0; rate < RATES; rate++, left += BASES, right += BASES)
            for (int from = 0; from < BASES; from++) {
                int state = rate * BASES + from;
                double a = 0, b = 0;
                for (int to = 0; to < BASES; to++) {
                    a += left_change[state * BASES + to] * left[to];
                    b += right_change[state * BASES + to] * right[to];
                }
                parent[state] = a * b;
                largest = MAX(largest, parent[state]);
            }
        rescaled[site] = largest < 0x1p-256;
        if (rescaled[site])
            for (int state = 0; state < RATES * BASES; state++) parent[state] *= 0x1p256;
    }
}

double branch_length_step(const double *products, const int *repeats, int sites, int states,
                          const double *decay, const double *eigenvalues) {
    double slope = 0, curvature = 0;
    for (int site = 0; site < sites; site++, products += states) {
        double likelihood = 0, first = 0, second = 0;
        for (int s = 0; s < states; s++) {
            double term = products[s] * decay[s];
            likelihood += term;
            first += term * eigenvalues[s];
            second += term * eigenvalues[s] * eigenvalues[s];
        }
        first /= likelihood;
        slope += repeats[site] * first;
        curvature += repeats[site] * (second / likelihood - first * first);
    }
    return -slope / curvature;
}

long count_parsimony_steps(uint8_t *states, const Fork *forks, int tips, int sites,
                           const int *repeats) {
    long steps = 0;
    for (int f = 0; f < tips - 1; f++) {
        const uint8_t *left = states + forks[f].left * sites;
        const uint8_t *right = states + forks[f].right * sites;
        uint8_t *parent = states + (tips + f) * sites;
        for (int site = 0; site < sites; site++) {
            uint8_t shared = left[site] & right[site];
            if (!shared) {
                shared = left[site] | right[site];
                steps += repeats[site];
            }
            parent[site] = shared;
        }
    }
    return steps;
}

int choose_pair_to_join(float *const *distance, const int *active, int count, float *divergence) {
    for (int i = 0; i < count; i++) {
        float sum = 0;
        for (int j = 0; j < count; j++) sum += distance[active[i]][active[j]];
        divergence[i] = sum / (count - 2);
    }
    float best = 1e30f;
    int pair = 0;
    for (int i = 1; i < count; i++)
        for (int j = 0; j < i; j++) {
            float criterion = distance[active[i]][active[j]] - divergence[i] - divergence[j];
            if (criterion < best) best = criterion, pair = i * count + j;
        }
    return pair;
}

void measure_linkage(float *r_squared, const uint64_t *alleles, const float *frequency, int markers,
                     int words, int window) {
    for (int a = 0; a + window < markers; a++)
        for (int b = a + 1; b <= a + window; b++) {
            int both = 0;
            for (int w = 0; w < words; w++)
                both += __builtin_popcountll(alleles[a * words + w] & alleles[b * words + w]);
            float p = frequency[a], q = frequency[b], excess = both / (64.0f * words) - p * q;
            *r_squared++ = excess * excess / (p * (1 - p) * q * (1 - q));
        }
}

void update_ancestry(double *next, const double *ancestry, const double *frequency,
                     const uint8_t *packed, int people, int markers, int groups) {
    for (int i = 0; i < people; i++, next += groups, ancestry += groups) {
        for (int k = 0; k < groups; k++) next[k] = 0;
        for (int m = 0; m < markers; m++) {
            int dose = packed[(i * markers + m) / 4] >> m % 4 * 2 & 3;
            if (dose == MISSING) continue;
            const double *f = frequency + m * groups;
            double expected = 0;
            for (int k = 0; k < groups; k++) expected += ancestry[k] * f[k];
            double carried = dose / expected, absent = (2 - dose) / (1 - expected);
            for (int k = 0; k < groups; k++)
                next[k] += ancestry[k] * (carried * f[k] + absent * (1 - f[k]));
        }
        for (int k = 0; k < groups; k++) next[k] /= 2 * markers;
    }
}

void copy_haplotypes(float *chance, const uint8_t *panel, int haplotypes, const uint8_t *target,
                     const float *recombination, int markers, float mutation) {
    float total = haplotypes;
    for (int h = 0; h < haplotypes; h++) chance[h] = 1;
    for (int m = 0; m < markers; m++, panel += haplotypes) {
        float stay = (1 - recombination[m]) / total, jump = recombination[m] / haplotypes;
        total = 0;
        for (int h = 0; h < haplotypes; h++) {
            float emission = panel[h] == target[m] ? 1 - mutation : mutation;
            chance[h] = (chance[h] * stay + jump) * emission;
            total += chance[h];
        }
    }
}

GENERATOR(uint8_t, random_alleles, below(5) == 0)
GENERATOR(float, small_rates, 0.001 + 0.02 * uniform())

SETUP static uint8_t *random_genotypes(int bytes) {
    uint8_t *packed = NEW(uint8_t, bytes);
    for (int i = 0; i < 4 * bytes; i++) {
        int draw = below(100);
        packed[i / 4] |= (draw < 2 ? MISSING : (draw > 55) + (draw > 90)) << i % 4 * 2;
    }
    return packed;
}

SETUP int main(void) {
    int sites = 1500, tips = 48, taxa = 300, markers = 400, words = 40, groups = 5;
    double *partials = random_doubles(2 * sites * 16), *change = random_doubles(128);
    double *out = NEW(double, sites * 16), *ancestry = random_doubles(40 * groups);
    for (int i = 0; i < 40 * groups; i++) ancestry[i] /= groups;
    int *repeats = NEW(int, sites), *rescaled = NEW(int, sites), *active = rising_ints(180, 2);
    for (int site = 0; site < sites; site++) repeats[site] = 1 + below(1 + below(4));
    uint8_t *states = NEW(uint8_t, 2 * tips * sites);
    for (int i = 0; i < tips * sites; i++)
        states[i] = i < sites || !below(8) ? 1 << below(BASES) : states[i - sites];
    Fork *forks = NEW(Fork, tips);
    for (int f = 0; f < tips - 1; f++) forks[f] = (Fork){2 * f, 2 * f + 1};
    float **distance = NEW(float *, taxa), *reals = NEW(float, markers * 20);
    for (int i = 0; i < taxa; i++) {
        distance[i] = NEW(float, taxa);
        for (int j = 0; j < i; j++) distance[i][j] = distance[j][i] = 0.1 + uniform();
    }
    uint64_t *alleles = random_longs(markers * words + 1);
    float *frequency = NEW(float, markers), *recombination = small_rates(200);
    for (int i = 0; i < markers * words; i++) {
        alleles[i] &= alleles[i + 1];
        frequency[i / words] += __builtin_popcountll(alleles[i]) / (64.0f * words);
    }
    uint8_t *packed = random_genotypes(40 * 1600 / 4), *panel = random_alleles(201 * 500);
    EACH_ROUND {
        FILL(110, out, sites * 16, combine_partials, out, rescaled, partials, partials + sites * 16,
             change, change + 64, sites);
        RUN(200, branch_length_step, partials, repeats, sites, 20, change, change + 20);
        RUN(62, count_parsimony_steps, states, forks, tips, sites, repeats);
        RUN(170, choose_pair_to_join, distance, active, 180, reals);
        FILL(8, reals, (markers - 20) * 20, measure_linkage, reals, alleles, frequency, markers,
             words, 20);
        FILL(12, out, 40 * groups, update_ancestry, out, ancestry, partials, packed, 40, 1600,
             groups);
        FILL(19, reals, 500, copy_haplotypes, reals, panel, 500, panel + 200 * 500, recombination,
             200, 0.001f);
    }
}
