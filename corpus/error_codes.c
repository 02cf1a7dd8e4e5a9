/* Codes that find and mend errors. */
#include "corpus.h"

/* Adds a multiple of one disk to a parity disk, in the field of 256 elements. */
void add_parity(uint8_t *parity, const uint8_t *disk, size_t length, const uint8_t *logarithm,
                const uint8_t *power, int factor) {
    for (size_t i = 0; i < length; i++)
        if (disk[i]) parity[i] ^= power[logarithm[disk[i]] + factor];
}

void two_parities(uint8_t *restrict plain, uint8_t *restrict weighted, const uint8_t *disks,
                  int count, int length) {
    for (int disk = 0; disk < count; disk++)
        for (int i = 0; i < length; i++) {
            uint8_t byte = disks[disk * length + i];
            plain[i] ^= byte;
            weighted[i] = (uint8_t)(weighted[i] << 1) ^ (weighted[i] & 128 ? 0x1d : 0) ^ byte;
        }
}

static inline int count_ones(uint64_t x) {
    x -= x >> 1 & 0x5555555555555555;
    x = (x & 0x3333333333333333) + (x >> 2 & 0x3333333333333333);
    return (int)(((x + (x >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
}

int nearest_codeword(const uint64_t *book, int words, const uint64_t *received) {
    int least = 257, nearest = 0;
    for (int word = 0; word < words; word++) {
        int distance = 0;
        for (int part = 0; part < 4; part++)
            distance += count_ones(book[4 * word + part] ^ received[part]);
        if (distance < least) least = distance, nearest = word;
    }
    return nearest;
}

void update_trellis(uint8_t *decisions, const uint8_t *soft, int steps, const uint8_t *expected) {
    uint16_t cost[64] = {0}, next[64];
    for (int t = 0; t < steps; t++, decisions += 64) {
        for (int state = 0; state < 32; state++) {
            int miss = (soft[2 * t] ^ expected[state]) + (soft[2 * t + 1] ^ expected[32 + state]);
            for (int bit = 0; bit < 2; bit++, miss = 30 - miss) {
                int low = cost[state] + miss, high = cost[state + 32] + 30 - miss;
                next[2 * state + bit] = (uint16_t)MIN(low, high);
                decisions[2 * state + bit] = high < low;
            }
        }
        memcpy(cost, next, sizeof cost);
    }
}

int binary_rank(uint64_t *rows, const uint64_t *matrix, int count, int words) {
    int rank = 0;
    memcpy(rows, matrix, count * words * sizeof *rows);
    for (int column = 0; column < 64 * words; column++) {
        uint64_t *pivot = NULL;
        for (uint64_t *row = rows; row < rows + count * words; row += words) {
            if (!(row[column / 64] >> column % 64 & 1)) continue;
            if (!pivot) pivot = row;
            else
                for (int w = 0; w < words; w++) row[w] ^= pivot[w];
        }
        if (pivot) memset(pivot, 0, words * sizeof *pivot), rank++;
    }
    return rank;
}

SETUP int main(void) {
    int n = 8192;
    uint8_t *disks = random_bytes(4 * n, 256), *parity = NEW(uint8_t, 2 * n),
            *soft = random_bytes(600, 16);
    uint8_t logarithm[256] = {0}, power[510];
    for (int i = 0, value = 1; i < 255; i++, value = value << 1 ^ (value & 128 ? 0x11d : 0))
        power[i] = power[i + 255] = (uint8_t)value, logarithm[value] = (uint8_t)i;
    uint64_t *book = random_longs(4004), *rows = NEW(uint64_t, 800);
    EACH_ROUND {
        FILL(470, parity, n, add_parity, parity, disks, n, logarithm, power, repeat % 255);
        FILL(1100, parity, 2 * n, two_parities, parity, parity + n, disks, 4, n);
        RUN(430, nearest_codeword, book + 4, 1000, book);
        FILL(280, parity, 2 * n, update_trellis, parity, soft + 64, 256, soft);
        RUN(120, binary_rank, rows, book, 180, 3);
    }
}
