/* Stages of general-purpose compressors. */
#include "corpus.h"

typedef struct {
    uint16_t distance;
    uint8_t length, literal;
} Token;

void encode_runs(uint8_t *out, const uint8_t *in, const uint8_t *end) {
    while (in < end) {
        int run = 1;
        while (in + run < end && run < 255 && in[run] == *in) run++;
        *out++ = (uint8_t)run;
        *out++ = *in;
        in += run;
    }
}

void find_matches(Token *out, const uint8_t *in, int length, uint16_t *earlier) {
    uint16_t latest[1024] = {0};
    for (int at = 0; at < length - 40; at += out++->length + 1) {
        int hash = (in[at] * 961 + in[at + 1] * 31 + in[at + 2]) & 1023, tries = 8;
        *out = (Token){0, 0, in[at]};
        for (int from = latest[hash]; from && tries--; from = earlier[from]) {
            int same = 0;
            while (same < 32 && in[from + same] == in[at + same]) same++;
            if (same > out->length) *out = (Token){at - from, same, in[at + same]};
        }
        earlier[at] = latest[hash];
        latest[hash] = (uint16_t)at;
    }
}

void expand_matches(uint8_t *out, int length, const Token *token) {
    for (uint8_t *end = out + length - 40; out < end; token++) {
        for (int i = 0; i < token->length; i++, out++) *out = out[-token->distance];
        *out++ = token->literal;
    }
}

void move_to_front(uint8_t *out, const uint8_t *in, int length) {
    uint8_t order[256];
    for (int i = 0; i < 256; i++) order[i] = (uint8_t)i;
    for (int i = 0; i < length; i++) {
        uint8_t carried = order[0], rank = 0;
        while (carried != in[i]) {
            uint8_t next = order[++rank];
            order[rank] = carried;
            carried = next;
        }
        order[0] = carried;
        out[i] = rank;
    }
}

void code_arithmetically(uint8_t *out, const uint8_t *in, int length) {
    uint16_t chance[256];
    uint32_t low = 0, high = ~0u;
    for (int i = 0; i < 256; i++) chance[i] = 2048;
    for (int i = 0; i < length; i++)
        for (int shift = 7, context = 1; shift >= 0; shift--) {
            int bit = in[i] >> shift & 1;
            uint32_t middle = low + ((high - low) >> 12) * chance[context];
            if (bit) high = middle, chance[context] += (4096 - chance[context]) >> 5;
            else low = middle + 1, chance[context] -= chance[context] >> 5;
            context = 2 * context + bit;
            for (; (low ^ high) >> 24 == 0; low <<= 8, high = high << 8 | 255) *out++ = high >> 24;
        }
}

SETUP int main(void) {
    int n = 30000;
    uint8_t *text = (uint8_t *)random_text(n), *bands = random_image(n, 300),
            *out = NEW(uint8_t, 2 * n);
    for (int i = 0; i < n; i++) bands[i] /= 48;
    Token *tokens = NEW(Token, n);
    uint16_t *earlier = NEW(uint16_t, n);
    EACH_ROUND {
        FILL(130, out, n, encode_runs, out, bands, bands + n);
        FILL(20, tokens, n / 4, find_matches, tokens, text, n, earlier);
        FILL(130, out, n, expand_matches, out, n, tokens);
        FILL(59, out, 6000, move_to_front, out, text, 6000);
        FILL(42, out, 2000, code_arithmetically, out, text, 4000);
    }
}
