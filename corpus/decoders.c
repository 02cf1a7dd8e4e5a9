/* Channel decoders: parity-check, turbo, polar, Reed-Solomon and fountain codes. */
#include "corpus.h"

enum { LIFT = 96, COLUMNS = 24, LAYERS = 12, DEGREE = 7, STATES = 8, BLOCK = 255, CHECKS = 32 };

typedef struct { int column, shift; } Circulant;
typedef struct { uint8_t power[2 * BLOCK], log[256]; } Field;

void decode_layers(int16_t *belief, int8_t (*messages)[DEGREE], const int8_t *received,
                   const Circulant (*code)[DEGREE], int iterations) {
    for (int i = 0; i < COLUMNS * LIFT; i++) belief[i] = received[i];
    memset(messages, 0, LAYERS * LIFT * sizeof *messages);
    for (int pass = 0; pass < iterations; pass++)
        for (int check = 0; check < LAYERS * LIFT; check++) {
            const Circulant *layer = code[check / LIFT];
            int at[DEGREE], input[DEGREE], least = 127, second = 127, odd = 0;
            for (int k = 0; k < DEGREE; k++) {
                at[k] = layer[k].column * LIFT + (check + layer[k].shift) % LIFT;
                input[k] = belief[at[k]] - messages[check][k];
                odd ^= input[k] < 0;
                second = MIN(second, MAX(least, abs(input[k])));
                least = MIN(least, abs(input[k]));
            }
            for (int k = 0; k < DEGREE; k++) {
                int size = (abs(input[k]) == least ? second : least) * 3 / 4;
                messages[check][k] = odd ^ (input[k] < 0) ? -size : size;
                belief[at[k]] = input[k] + messages[check][k];
            }
        }
}

static inline int successor(int state, int bit) {
    return ((bit ^ state ^ state >> 1) & 1) << 2 | state >> 1;
}

static inline float branch_metric(int state, int bit, float data, float parity) {
    return (bit ? data : 0) + ((bit ^ state >> 1 ^ state >> 2) & 1 ? parity : 0);
}

void decode_constituent(float *extrinsic, const float *data, const float *parity, int length,
                        float (*future)[STATES]) {
    for (int s = 0; s < STATES; s++) future[length][s] = 0;
    for (int t = length - 1; t >= 0; t--)
        for (int s = 0; s < STATES; s++) {
            float zero = future[t + 1][successor(s, 0)] + branch_metric(s, 0, data[t], parity[t]);
            float one = future[t + 1][successor(s, 1)] + branch_metric(s, 1, data[t], parity[t]);
            future[t][s] = MAX(zero, one) - future[t + 1][0];
        }
    float past[STATES] = {0, -1e4f, -1e4f, -1e4f, -1e4f, -1e4f, -1e4f, -1e4f};
    for (int t = 0; t < length; t++) {
        float next[STATES], best[2] = {-1e9f, -1e9f};
        for (int s = 0; s < STATES; s++) next[s] = -1e9f;
        for (int s = 0; s < STATES; s++)
            for (int bit = 0; bit < 2; bit++) {
                int to = successor(s, bit);
                float metric = past[s] + branch_metric(s, bit, data[t], parity[t]);
                next[to] = MAX(next[to], metric);
                best[bit] = MAX(best[bit], metric + future[t + 1][to]);
            }
        for (int s = 0; s < STATES; s++) past[s] = next[s] - next[0];
        extrinsic[t] = 0.75f * (best[1] - best[0] - data[t]);
    }
}

void cancel_successively(uint8_t *bits, const float *soft, const uint8_t *frozen, int size,
                         float *scratch) {
    if (size == 1) {
        bits[0] = !frozen[0] && soft[0] < 0;
        return;
    }
    int half = size / 2;
    for (int i = 0; i < half; i++) {
        float a = soft[i], b = soft[half + i], weaker = MIN(MAX(a, -a), MAX(b, -b));
        scratch[i] = (a < 0) != (b < 0) ? -weaker : weaker;
    }
    cancel_successively(bits, scratch, frozen, half, scratch + half);
    for (int i = 0; i < half; i++) scratch[i] = soft[half + i] + (bits[i] ? -soft[i] : soft[i]);
    cancel_successively(bits + half, scratch, frozen + half, half, scratch + half);
    for (int i = 0; i < half; i++) bits[i] ^= bits[half + i];
}

static inline uint8_t times(const Field *f, uint8_t a, uint8_t b) {
    return a && b ? f->power[f->log[a] + f->log[b]] : 0;
}

void compute_syndromes(uint8_t *syndromes, const uint8_t *in, int blocks, const Field *f) {
    for (; blocks > 0; blocks--, in += BLOCK, syndromes += CHECKS) {
        memset(syndromes, in[0], CHECKS);
        for (int i = 1; i < BLOCK; i++)
            for (int k = 0; k < CHECKS; k++)
                syndromes[k] = in[i] ^ times(f, syndromes[k], f->power[k]);
    }
}

void find_error_locators(uint8_t *locator, const uint8_t *syndromes, int blocks, const Field *f) {
    for (; blocks > 0; blocks--, syndromes += CHECKS, locator += CHECKS + 1) {
        uint8_t fallback[CHECKS + 1] = {1}, before[CHECKS + 1];
        memcpy(locator, fallback, sizeof fallback);
        for (int n = 0, errors = 0, gap = 1, last_miss = 1; n < CHECKS; n++, gap++) {
            uint8_t miss = 0;
            for (int i = 0; i <= errors; i++) miss ^= times(f, locator[i], syndromes[n - i]);
            if (!miss) continue;
            uint8_t scale = f->power[f->log[miss] + BLOCK - f->log[last_miss]];
            memcpy(before, locator, sizeof before);
            for (int i = gap; i <= CHECKS; i++) locator[i] ^= times(f, scale, fallback[i - gap]);
            if (2 * errors > n) continue;
            memcpy(fallback, before, sizeof before);
            errors = n + 1 - errors;
            last_miss = miss;
            gap = 0;
        }
    }
}

/* Undoes a block interleaver, adding repeated transmissions to what was heard before. */
void combine_retransmissions(int16_t *soft, int rows, const uint8_t *column_order,
                             const int8_t *received, int count, int start) {
    for (int i = 0; i < 32 * rows; i++) soft[i] /= 2;
    for (int i = 0; i < count; i++) {
        int position = (start + i) % (32 * rows);
        int16_t *slot = &soft[position % rows * 32 + column_order[position / rows]];
        *slot = MAX(-255, MIN(*slot + received[i], 255));
    }
}

/* The packets come in the order in which they peel, so the others that each mixes are known. */
void peel_fountain(uint8_t *source, const uint8_t *packets, int count, size_t size,
                   const int *first, const int *mixed) {
    for (int p = 0; p < count; p++) {
        uint8_t *target = source + p * size;
        memcpy(target, packets + p * size, size);
        for (int k = first[p]; k < first[p + 1]; k++)
            for (size_t i = 0; i < size; i++) target[i] ^= source[mixed[k] * size + i];
    }
}

SETUP int main(void) {
    int n = 16384, packets = 128, size = 1280, first[129] = {0}, *mixed = NEW(int, 40 * packets);
    int8_t *received = NEW(int8_t, n), (*messages)[DEGREE] = calloc(LAYERS * LIFT, DEGREE);
    float *soft = NEW(float, n), *scratch = NEW(float, n), *trellis = NEW(float, 6145 * STATES);
    uint8_t *frozen = NEW(uint8_t, n), *out = NEW(uint8_t, packets * size), column_order[32] = {0};
    for (int i = 0; i < n; i++) {
        int noise = below(32);
        noise += below(32);
        received[i] = noise - 31 + 14;
        soft[i] = (below(2) ? received[i] : -received[i]) / 4.0f;
        frozen[i] = __builtin_popcount(i) < 7;
    }
    Circulant code[LAYERS][DEGREE];
    for (int layer = 0; layer < LAYERS; layer++)
        for (int k = 0; k < DEGREE; k++)
            code[layer][k] = (Circulant){k < 5 ? (layer + 5 * k) % 12 : 12 + (layer + k) % 12,
                                         below(LIFT)};
    Field field = {{0}};
    for (int i = 0, value = 1; i < BLOCK; i++, value = value << 1 ^ (value & 128 ? 0x11d : 0)) {
        field.power[i] = field.power[i + BLOCK] = value;
        field.log[value] = i;
    }
    uint8_t *syndromes = NEW(uint8_t, 200 * CHECKS);
    for (int block = 0; block < 200; block++)
        for (int errors = 1 + below(16); errors > 0; errors--) {
            int place = below(BLOCK), value = below(BLOCK);
            for (int k = 0; k < CHECKS; k++)
                syndromes[block * CHECKS + k] ^= field.power[(value + place * k) % BLOCK];
        }
    for (int i = 1; i < 32; i++) column_order[i] = column_order[i / 2] / 2 | i % 2 * 16;
    for (int p = 1; p < packets; p++) {
        first[p + 1] = first[p] + MIN(p, 200 / (5 + p * 37 % 128));
        for (int k = first[p]; k < first[p + 1]; k++) mixed[k] = below(p);
    }
    uint8_t *bytes = (uint8_t *)random_words(packets * size / 4);
    int16_t *belief = NEW(int16_t, COLUMNS * LIFT), *heard = NEW(int16_t, 32 * 193);
    EACH_ROUND {
        FILL(13, belief, COLUMNS * LIFT, decode_layers, belief, messages, received, code, 8);
        FILL(19, scratch, 6144, decode_constituent, scratch, soft, soft + 6144, 6144,
             (float (*)[STATES])trellis);
        FILL(16, out, n, cancel_successively, out, soft, frozen, n, scratch);
        FILL(71, out, 10 * CHECKS, compute_syndromes, out, bytes, 10, &field);
        FILL(50, out, 200 * (CHECKS + 1), find_error_locators, out, syndromes, 200, &field);
        FILL(62, heard, 32 * 193, combine_retransmissions, heard, 193, column_order, received,
             n, 386);
        FILL(11, out, packets * size, peel_fountain, out, bytes, packets, size, first, mixed);
    }
}
