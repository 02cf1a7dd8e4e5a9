/* Made-up block and stream ciphers in the usual styles. None is fit to keep a secret. */
#include "corpus.h"

typedef struct { uint32_t tables[4][256], keys[11][4]; } TableKey;
typedef struct { uint32_t boxes[4][256], keys[16]; } FeistelKey;
typedef struct { uint8_t deck[256], hand, cut, last; } Deck;

static inline uint32_t rotate(uint32_t x, int by) { return x << by | x >> (32 - by); }

void encrypt_chained(uint32_t *out, const uint32_t *in, size_t blocks, const TableKey *key) {
    uint32_t state[4] = {0}, next[4];
    for (; blocks--; in += 4, out += 4) {
        for (int i = 0; i < 4; i++) state[i] ^= in[i] ^ key->keys[0][i];
        for (int round = 1; round <= 10; round++) {
            for (int i = 0; i < 4; i++)
                next[i] = key->tables[0][state[i] & 255] ^
                          key->tables[1][state[(i + 3) % 4] >> 8 & 255] ^
                          key->tables[2][state[(i + 1) % 4] >> 16 & 255] ^
                          key->tables[3][state[(i + 2) % 4] >> 24];
            for (int i = 0; i < 4; i++) state[i] = next[i] ^ key->keys[round][i];
        }
        memcpy(out, state, sizeof state);
    }
}

static inline void stir(uint32_t *x, int a, int b, int c, int d) {
    x[a] += x[d], x[c] = rotate(x[c] ^ x[a], 11);
    x[b] += x[c], x[d] = rotate(x[d] ^ x[b], 19);
    x[a] += x[c], x[b] = rotate(x[b] ^ x[a], 8);
    x[d] += x[b], x[c] = rotate(x[c] ^ x[d], 5);
}

void encrypt_with_counter(uint8_t *out, const uint8_t *in, size_t length, const uint32_t *key) {
    for (size_t at = 0; at < length; at += 64) {
        uint32_t x[16];
        memcpy(x, key, sizeof x);
        x[15] += at / 64;
        for (int round = 0; round < 6; round++) {
            for (int i = 0; i < 4; i++) stir(x, i, 4 + i, 8 + i, 12 + i);
            for (int i = 0; i < 4; i++) stir(x, 4 * i, 4 * i + 1, 4 * i + 2, 4 * i + 3);
        }
        for (int i = 0; i < 16; i++) x[i] += key[i];
        const uint8_t *stream = (const uint8_t *)x;
        for (size_t i = 0; i < MIN(64, length - at); i++) out[at + i] = in[at + i] ^ stream[i];
    }
}

static inline uint32_t load_big_endian(const uint8_t *p) {
    return (uint32_t)p[0] << 24 | p[1] << 16 | p[2] << 8 | p[3];
}

static inline void store_big_endian(uint8_t *p, uint32_t word) {
    for (int i = 0; i < 4; i++) p[i] = word >> (24 - 8 * i);
}

void encrypt_feistel(uint8_t *out, const uint8_t *in, size_t length, const FeistelKey *key) {
    for (size_t at = 0; at + 8 <= length; at += 8) {
        uint32_t left = load_big_endian(in + at), right = load_big_endian(in + at + 4);
        for (int round = 0; round < 16; round++) {
            uint32_t x = rotate(right + key->keys[round], 7);
            uint32_t mixed = (key->boxes[0][x & 255] - key->boxes[1][x >> 8 & 255]) ^
                             (key->boxes[2][x >> 16 & 255] + key->boxes[3][x >> 24]);
            mixed ^= left;
            left = right;
            right = mixed;
        }
        store_big_endian(out + at, right);
        store_big_endian(out + at + 4, left);
    }
}

/* Each word holds one bit of 64 blocks. */
void encrypt_bitsliced(uint64_t *restrict planes, int batches, const uint64_t *restrict keys,
                       int rounds) {
    for (; batches--; planes += 64)
        for (int round = 0; round < rounds; round++) {
            uint64_t boxed[64];
            for (int box = 0; box < 16; box++) {
                const uint64_t *in = planes + 4 * box, *key = keys + 64 * round + 4 * box;
                uint64_t a = in[0] ^ key[0], b = in[1] ^ key[1];
                uint64_t c = in[2] ^ key[2], d = in[3] ^ key[3];
                a ^= b & ~c, d ^= a | b, c ^= a & d, b ^= ~(c | d);
                boxed[box] = c, boxed[16 + box] = a, boxed[32 + box] = b, boxed[48 + box] = d;
            }
            for (int bit = 0; bit < 64; bit++) planes[bit] = boxed[(bit + 5) % 64];
        }
}

void encrypt_with_deck(uint8_t *out, const uint8_t *in, size_t length, Deck *state) {
    for (size_t i = 0; i < length; i++) {
        uint8_t card = state->deck[state->hand += 5];
        state->cut = (state->cut ^ state->last) + card;
        uint8_t other = state->deck[state->cut];
        state->deck[state->hand] = other;
        state->deck[state->cut] = card;
        state->last = state->deck[(uint8_t)(card + 3 * other)];
        out[i] = in[i] ^ state->last;
    }
}

static inline uint32_t clock_register(uint32_t bits, uint32_t taps) {
    return bits >> 1 ^ (bits & 1 ? taps : 0);
}

void clock_by_majority(uint8_t *stream, int bytes, uint32_t *registers) {
    static const uint32_t taps[3] = {0x48000000, 0x14000000, 0x01200000};
    for (int i = 0; i < bytes; i++) {
        unsigned byte = 0;
        for (int bit = 0; bit < 8; bit++) {
            unsigned votes = 0;
            for (int r = 0; r < 3; r++) votes += registers[r] >> 9 & 1;
            for (int r = 0; r < 3; r++)
                if ((registers[r] >> 9 & 1) == votes / 2)
                    registers[r] = clock_register(registers[r], taps[r]);
            byte = byte << 1 | ((registers[0] ^ registers[1] ^ registers[2]) & 1);
        }
        stream[i] = byte;
    }
}

static inline uint8_t twice(uint8_t x) { return x << 1 ^ (x >> 7) * 0x4d; }

void encrypt_bytewise(uint8_t *data, int blocks, const uint8_t *box, const uint8_t *keys,
                      int rounds) {
    for (; blocks--; data += 16)
        for (int round = 0; round < rounds; round++) {
            uint8_t moved[16];
            for (int i = 0; i < 16; i++) moved[i] = box[data[(i * 13 + 6) % 16]];
            for (int column = 0; column < 16; column += 4) {
                const uint8_t *m = moved + column, *key = keys + 16 * round + column;
                uint8_t a = m[0] ^ twice(m[3]), b = m[1] ^ a, c = m[2] ^ twice(b), d = m[3] ^ c;
                data[column] = a ^ d ^ key[0];
                data[column + 1] = b ^ twice(d) ^ key[1];
                data[column + 2] = c ^ key[2];
                data[column + 3] = d ^ key[3];
            }
        }
}

SETUP static void shuffle_bytes(uint8_t *box) {
    for (int i = 0; i < 256; i++) {
        int other = below(i + 1);
        box[i] = i;
        box[i] = box[other];
        box[other] = i;
    }
}

SETUP int main(void) {
    int n = 16384;
    uint8_t *in = random_bytes(n, 256), *out = NEW(uint8_t, n), box[256];
    uint32_t *words = random_words(n / 4), *sealed = NEW(uint32_t, n / 4);
    uint32_t registers[] = {0x2545f491, 0x0b3c5d17, 0x00d1e57a};
    uint64_t *planes = random_longs(n / 8), *sliced_keys = random_longs(64 * 28);
    TableKey table_key;
    FeistelKey feistel_key;
    Deck deck = {{0}, 0, 0, 0};
    memcpy(&table_key, random_words(sizeof table_key / 4), sizeof table_key);
    memcpy(&feistel_key, random_words(sizeof feistel_key / 4), sizeof feistel_key);
    shuffle_bytes(deck.deck);
    shuffle_bytes(box);
    EACH_ROUND {
        FILL(100, sealed, n / 4, encrypt_chained, sealed, words, n / 16, &table_key);
        FILL(300, out, n, encrypt_with_counter, out, in, n, words);
        FILL(41, out, n, encrypt_feistel, out, in, n, &feistel_key);
        FILL(110, planes, n / 8, encrypt_bitsliced, planes, n / 512, sliced_keys, 28);
        FILL(52, out, n, encrypt_with_deck, out, in, n, &deck);
        FILL(14, out, 4096, clock_by_majority, out, 4096, registers);
        FILL(100, out, 4096, encrypt_bytewise, out, 256, box, in, 12);
    }
}
