/* Finding patterns in text. */
#include "corpus.h"

int search_with_skips(const uint8_t *text, int length, const uint8_t *word, int size) {
    int skip[256], found = 0;
    for (int c = 0; c < 256; c++) skip[c] = size;
    for (int i = 0; i < size - 1; i++) skip[word[i]] = size - 1 - i;
    for (int at = 0; at + size <= length; at += skip[text[at + size - 1]]) {
        int i = size - 1;
        while (i >= 0 && text[at + i] == word[i]) i--;
        found += i < 0;
    }
    return found;
}

/* For each prefix, the longest shorter one that it ends with. */
void find_borders(int *border, const uint8_t *text, int length) {
    border[0] = 0;
    for (int i = 1, matched = 0; i < length; i++) {
        while (matched && text[i] != text[matched]) matched = border[matched - 1];
        if (text[i] == text[matched]) matched++;
        border[i] = matched;
    }
}

int search_with_typos(const uint8_t *text, const uint8_t *word, int size) {
    uint32_t places[256] = {0}, alive[3] = {0};
    int found = 0;
    for (int i = 0; i < size; i++) places[word[i]] |= 1u << i;
    for (; *text; text++) {
        for (int typos = 2; typos >= 0; typos--)
            alive[typos] =
                ((alive[typos] << 1 | 1) & places[*text]) | (typos ? alive[typos - 1] << 1 | 1 : 0);
        found += alive[2] >> (size - 1) & 1;
    }
    return found;
}

int count_glob_lines(const uint8_t *text, const char *glob) {
    int lines = 0;
    while (*text) {
        const char *p = glob, *star = NULL;
        const uint8_t *resume = text;
        while (*text && *text != '\n') {
            if (*p == '*') star = ++p, resume = text;
            else if (*p == '?' || *p == *text) p++, text++;
            else if (star) p = star, text = ++resume;
            else text++;
        }
        lines += !*p || (*p == '*' && !p[1]);
        text += *text != 0;
    }
    return lines;
}

long count_lines_and_words(const uint8_t *text, size_t length) {
    unsigned lines = 0, words = 0;
    for (size_t i = 1; i < length; i++) {
        lines += text[i] == '\n';
        words += (text[i] <= ' ') & (text[i - 1] > ' ');
    }
    return 100000L * lines + words;
}

SETUP int main(void) {
    int n = 50000, *border = NEW(int, n);
    uint8_t *text = (uint8_t *)random_text(n), *genes = random_bytes(n / 2, 4);
    EACH_ROUND {
        RUN(81, search_with_skips, text, n, text + 100 + repeat, 6);
        FILL(95, border, n / 2, find_borders, border, genes, n / 2);
        RUN(50, search_with_typos, text, text + 200, 7);
        RUN(58, count_glob_lines, text, "*e?a*s *t*");
        RUN(430, count_lines_and_words, text, n);
    }
}
