/* Small summaries of streams too long to keep: counts, cardinalities, quantiles and likeness. */
#include "corpus.h"

enum { ROWS = 4, COLUMNS = 2048, PRECISION = 14, REGISTERS = 1 << PRECISION, TRACKED = 32 };

typedef struct { double mean, weight; } Centroid;

static inline uint64_t mix(uint64_t key) {
    key = (key ^ key >> 31) * 0xd6e8feb86659fd93u;
    key = (key ^ key >> 29) * 0xa0761d6478bd642fu;
    return key ^ key >> 32;
}

void count_conservatively(uint32_t *counters, const uint64_t *keys, size_t count) {
    memset(counters, 0, ROWS * COLUMNS * sizeof *counters);
    for (size_t i = 0; i < count; i++) {
        uint64_t hash = mix(keys[i]);
        uint32_t *cells[ROWS], least = UINT32_MAX;
        for (int row = 0; row < ROWS; row++) {
            cells[row] = counters + row * COLUMNS + (hash + row * (hash >> 32)) % COLUMNS;
            least = MIN(least, *cells[row]);
        }
        for (int row = 0; row < ROWS; row++)
            if (*cells[row] == least) ++*cells[row];
    }
}

void observe_leading_zeros(uint8_t *registers, int precision, const uint64_t *keys, size_t count) {
    memset(registers, 0, (size_t)1 << precision);
    for (size_t i = 0; i < count; i++) {
        uint64_t hash = mix(keys[i]);
        size_t bucket = hash >> (64 - precision);
        uint8_t rank = __builtin_clzll(hash << precision | (uint64_t)1 << (precision - 1)) + 1;
        if (rank > registers[bucket]) registers[bucket] = rank;
    }
}

double estimate_union(uint8_t *merged, const uint8_t *packed, int sketches) {
    memset(merged, 0, REGISTERS);
    for (int s = 0; s < sketches; s++)
        for (int i = 0; i < REGISTERS; i += 4, packed += 3) {
            uint32_t four = packed[0] | packed[1] << 8 | packed[2] << 16;
            for (int k = 0; k < 4; k++) {
                uint8_t rank = four >> 6 * k & 63;
                merged[i + k] = MAX(merged[i + k], rank);
            }
        }
    double sum = 0;
    for (int i = 0; i < REGISTERS; i++) sum += 1.0 / ((uint64_t)1 << merged[i]);
    return 0.7213 * REGISTERS * REGISTERS / sum;
}

void sign_documents(uint32_t *signatures, const uint32_t *shingles, int documents, int length,
                    const uint64_t *multipliers, const uint64_t *offsets, int hashes) {
    for (int d = 0; d < documents; d++, signatures += hashes, shingles += length) {
        for (int h = 0; h < hashes; h++) signatures[h] = UINT32_MAX;
        for (int i = 0; i < length; i++)
            for (int h = 0; h < hashes; h++) {
                uint32_t value = (multipliers[h] * shingles[i] + offsets[h]) >> 32;
                signatures[h] = MIN(signatures[h], value);
            }
    }
}

void track_heavy_hitters(uint32_t *counts, uint64_t *tracked, const uint64_t *keys, int count) {
    for (int slot = 0; slot < TRACKED; slot++) counts[slot] = tracked[slot] = 0;
    for (int i = 0; i < count; i++) {
        int slot = 0;
        while (slot < TRACKED && tracked[slot] != keys[i]) slot++;
        if (slot == TRACKED) {
            slot = 0;
            for (int other = 1; other < TRACKED; other++)
                if (counts[other] < counts[slot]) slot = other;
            tracked[slot] = keys[i];
        }
        counts[slot]++;
    }
}

int compress_centroids(Centroid *out, const Centroid *sorted, int count, double compression) {
    double total = 0, before = 0;
    for (int i = 0; i < count; i++) total += sorted[i].weight;
    int last = 0;
    out[0] = sorted[0];
    for (int i = 1; i < count; i++) {
        double joined = out[last].weight + sorted[i].weight, rank = (before + joined / 2) / total;
        if (joined <= 4 * total * rank * (1 - rank) / compression) {
            out[last].mean += (sorted[i].mean - out[last].mean) * sorted[i].weight / joined;
            out[last].weight = joined;
        } else {
            before += out[last].weight;
            out[++last] = sorted[i];
        }
    }
    return last + 1;
}

void fingerprint_documents(uint64_t *prints, const uint64_t *features, const uint8_t *weights,
                           int documents, int length) {
    for (int d = 0; d < documents; d++) {
        int balance[64] = {0};
        for (int i = d * length; i < (d + 1) * length; i++) {
            uint64_t hash = mix(features[i]);
            for (int bit = 0; bit < 64; bit++)
                balance[bit] += hash >> bit & 1 ? weights[i] : -weights[i];
        }
        uint64_t print = 0;
        for (int bit = 0; bit < 64; bit++)
            if (balance[bit] > 0) print |= (uint64_t)1 << bit;
        prints[d] = print;
    }
}

/* Each doubling of the key is as likely as the last, so a few keys are very common. */
GENERATOR(uint64_t, skewed_keys, 1 + below(2 << below(20)))

SETUP static uint8_t *random_sketches(int sketches) {
    uint8_t *packed = NEW(uint8_t, sketches * REGISTERS / 4 * 3);
    for (int i = 0; i < sketches * REGISTERS / 4; i++) {
        uint32_t four = 0;
        for (int k = 0; k < 4; k++) four = four << 6 | (3 + __builtin_clz(random_bits() | 1));
        for (int k = 0; k < 3; k++) packed[3 * i + k] = four >> 8 * k;
    }
    return packed;
}

SETUP int main(void) {
    int n = 64000, buffered = 8000;
    uint64_t *keys = skewed_keys(n), *seeds = random_longs(256), tracked[TRACKED];
    uint64_t *prints = NEW(uint64_t, 20);
    uint32_t *counters = NEW(uint32_t, ROWS * COLUMNS), *shingles = random_words(8 * 300);
    uint8_t *registers = NEW(uint8_t, REGISTERS), *packed = random_sketches(8);
    uint8_t *weights = random_bytes(20 * 200, 8);
    Centroid *sorted = NEW(Centroid, buffered), *digest = NEW(Centroid, buffered);
    for (int i = 1; i < buffered; i++) sorted[i].mean = sorted[i - 1].mean + uniform();
    for (int i = 0; i < buffered; i++) sorted[i].weight = below(10) ? 1 : 1 + below(200);
    EACH_ROUND {
        FILL(17, counters, ROWS * COLUMNS, count_conservatively, counters, keys, 20000);
        FILL(17, registers, REGISTERS, observe_leading_zeros, registers, PRECISION, keys, n);
        RUN(51, estimate_union, registers, packed, 8);
        FILL(23, counters, 8 * 128, sign_documents, counters, shingles, 8, 300, seeds, seeds + 128,
             128);
        FILL(17, counters, TRACKED, track_heavy_hitters, counters, tracked, keys, 12000);
        RUN(54, compress_centroids, digest, sorted, buffered, 200);
        FILL(34, prints, 20, fingerprint_documents, prints, keys, weights, 20, 200);
    }
}
