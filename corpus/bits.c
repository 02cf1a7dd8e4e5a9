/* Compact forms of integers. */
#include "corpus.h"

void write_varints(uint8_t *out, const uint32_t *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint32_t rest = values[i];
        for (; rest > 127; rest >>= 7) *out++ = (uint8_t)(rest | 128);
        *out++ = (uint8_t)rest;
    }
}

void unpack_fields(uint32_t *restrict out, const uint8_t *packed, int count, int width) {
    for (int i = 0; i < count; i++) {
        uint64_t window;
        memcpy(&window, packed + i * width / 8, sizeof window);
        out[i] = window >> (i * width % 8) & ((1u << width) - 1);
    }
}

typedef struct {
    const uint8_t *next;
    uint32_t held;
    int count;
} Reader;

static inline uint32_t take(Reader *reader, int bits) {
    for (; reader->count < bits; reader->count += 8)
        reader->held = reader->held << 8 | *reader->next++;
    reader->count -= bits;
    return reader->held >> reader->count & ((1u << bits) - 1);
}

void read_rice_codes(uint32_t *out, int count, Reader *reader, int low_bits) {
    for (int i = 0; i < count; i++) {
        uint32_t high = 0;
        while (take(reader, 1)) high++;
        out[i] = high << low_bits | take(reader, low_bits);
    }
}

void interleave_halves(uint32_t *out, const uint32_t *in, int count) {
    for (int i = 0; i < count; i++) {
        uint32_t code = 0;
        for (int bit = 0; bit < 16; bit++)
            code |= (in[i] >> bit & 1) << 2 * bit | (in[i] >> (16 + bit) & 1) << (2 * bit + 1);
        out[i] = code;
    }
}

void list_set_bits(uint32_t *out, const uint64_t *words, int count) {
    for (int i = 0; i < count; i++)
        for (uint64_t word = words[i] & words[i] >> 7; word; word &= word - 1)
            *out++ = 64 * i + __builtin_ctzll(word);
}

SETUP int main(void) {
    int n = 12000;
    uint32_t *values = random_words(n), *out = NEW(uint32_t, 4 * n);
    for (int i = 0; i < n; i++) values[i] >>= below(32);
    uint8_t *packed = random_bytes(2 * n, 256), *bytes = NEW(uint8_t, 5 * n);
    uint64_t *words = random_longs(700);
    EACH_ROUND {
        FILL(120, bytes, 3 * n, write_varints, bytes, values, n);
        FILL(210, out, n, unpack_fields, out, packed, n, 11);
        FILL(53, out, n, read_rice_codes, out, n, &(Reader){packed, 0, 0}, 5);
        FILL(200, out, 2000, interleave_halves, out, values, 2000);
        FILL(500, out, n, list_set_bits, out, words, 700);
    }
}
