/* Conversions between forms of text. */
#include "corpus.h"

void decode_utf8(uint32_t *out, const uint8_t *p, const uint8_t *end) {
    while (p < end) {
        uint32_t point = *p++;
        if (point >= 0x80) {
            int more = point >= 0xf0 ? 3 : point >= 0xe0 ? 2 : 1;
            point &= 0x3f >> more;
            for (; more && p < end && (*p & 0xc0) == 0x80; more--)
                point = point << 6 | (*p++ & 0x3f);
            if (more) point = 0xfffd;
        }
        *out++ = point;
    }
}

void encode_base64(char *out, const uint8_t *in, size_t length) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t i = 0; i + 2 < length; i += 3) {
        uint32_t group = in[i] << 16 | in[i + 1] << 8 | in[i + 2];
        for (int shift = 18; shift >= 0; shift -= 6) *out++ = digits[group >> shift & 63];
    }
}

void to_upper_case(char *out, const char *in, int length) {
    for (int i = 0; i < length; i++) out[i] = in[i] >= 'a' && in[i] <= 'z' ? in[i] - 32 : in[i];
}

void escape_url(char *out, const char *in) {
    for (unsigned char c; (c = *in++);) {
        if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-' || c == '.' || c == '_') {
            *out++ = c;
        } else {
            *out++ = '%';
            *out++ = "0123456789ABCDEF"[c >> 4];
            *out++ = "0123456789ABCDEF"[c & 15];
        }
    }
}

void format_with_commas(char *out, const uint32_t *numbers, int count) {
    for (int i = 0; i < count; i++) {
        char reversed[16];
        int length = 0;
        uint32_t rest = numbers[i] >> (numbers[i] & 31);
        do {
            if (length % 4 == 3) reversed[length++] = ',';
            reversed[length++] = (char)('0' + rest % 10);
        } while (rest /= 10);
        while (length) *out++ = reversed[--length];
        *out++ = '\n';
    }
}

SETUP int main(void) {
    int n = 30000;
    char *text = random_text(n), *out = NEW(char, 3 * n), *mixed = random_text(n);
    for (int at = 0; at < n - 4; at += 4 + below(12)) {
        const char *letter = below(3) ? "\xc3\xa9" : "\xe2\x82\xac";
        memcpy(mixed + at, letter, strlen(letter));
    }
    uint32_t *points = NEW(uint32_t, n), *numbers = random_words(4000);
    EACH_ROUND {
        FILL(190, points, n, decode_utf8, points, (uint8_t *)mixed, (uint8_t *)mixed + n);
        FILL(190, out, n / 3 * 4, encode_base64, out, (uint8_t *)mixed, n);
        FILL(2100, out, n, to_upper_case, out, text, n);
        FILL(190, out, 2 * n, escape_url, out, text);
        FILL(100, out, n, format_with_commas, out, numbers, 4000);
    }
}
