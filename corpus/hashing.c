/* Checksums and hashes of a buffer. None is meant to be secure. */
#include "corpus.h"

static inline uint32_t rotate(uint32_t x, int by) { return x << by | x >> (32 - by); }

uint32_t crc_by_bits(const uint8_t *data, size_t length) {
    uint32_t crc = ~0u;
    while (length--) {
        crc ^= *data++;
        for (int bit = 0; bit < 8; bit++) crc = crc & 1 ? crc >> 1 ^ 0xedb88320 : crc >> 1;
    }
    return ~crc;
}

uint16_t ones_complement_sum(const uint8_t *data, size_t length) {
    uint32_t sum = 0;
    for (size_t i = 0; i + 1 < length; i += 2) sum += data[i] << 8 | data[i + 1];
    while (sum >> 16) sum = (sum & 0xffff) + (sum >> 16);
    return (uint16_t)~sum;
}

uint32_t hash_in_lanes(const uint8_t *data, size_t length) {
    uint32_t lanes[8] = {1, 2, 3, 4, 5, 6, 7, 8}, hash = 0;
    for (; length >= 32; length -= 32)
        for (int lane = 0; lane < 8; lane++, data += 4) {
            uint32_t word;
            memcpy(&word, data, 4);
            lanes[lane] = rotate(lanes[lane] + word * 0x2545f491, 11) * 0x9e3779b1;
        }
    for (int lane = 0; lane < 8; lane++) hash = rotate(hash, 5) ^ lanes[lane];
    return hash;
}

uint32_t compress_blocks(const uint32_t *words, int blocks) {
    uint32_t a = 1, b = 2, c = 3, d = 4, schedule[48];
    for (; blocks--; words += 16) {
        for (int i = 0; i < 48; i++)
            schedule[i] = i < 16 ? words[i]
                                 : rotate(schedule[i - 5] ^ schedule[i - 11], 3) + schedule[i - 16];
        for (int i = 0; i < 48; i++) {
            uint32_t mixed = i < 16   ? (b & c) | (~b & d)
                             : i < 32 ? b ^ c ^ d
                                      : (b & c) | (d & (b | c));
            uint32_t next = rotate(a + mixed + schedule[i], 7) + b;
            a = d, d = c, c = rotate(b, 13), b = next;
        }
    }
    return a ^ b ^ c ^ d;
}

/* Cuts where the content says, as deduplicating stores do. */
int count_chunks(const uint8_t *data, int length, const uint64_t *scramble) {
    uint64_t hash = 0;
    int chunks = 0;
    for (int i = 0, start = 0; i < length; i++) {
        hash = (hash << 1) + scramble[data[i]];
        if (i - start >= 64 && (hash >> 56 == 0 || i - start == 1024)) {
            chunks++;
            start = i;
        }
    }
    return chunks;
}

SETUP int main(void) {
    int n = 32000;
    uint8_t *data = random_bytes(n, 256);
    uint32_t *words = random_words(16 * 200);
    uint64_t *scramble = random_longs(256);
    EACH_ROUND {
        RUN(100, crc_by_bits, data, n / 8);
        RUN(440, ones_complement_sum, data, n);
        RUN(210, hash_in_lanes, data, n);
        RUN(100, compress_blocks, words, 200);
        RUN(65, count_chunks, data, n, scramble);
    }
}
