/* Sorts the suffixes of a text that has long repeats. */
#include "divsufsort.h"
#include "corpus.h"

SETUP int main(void) {
    enum { SIZE = 100000, REPEAT = 900 };
    sauchar_t *text = (sauchar_t *)random_text(SIZE);
    for (int i = 0; i < 40; i++)
        memmove(text + below(SIZE - REPEAT), text + below(SIZE / 8), REPEAT);
    saidx_t *suffixes = NEW(saidx_t, SIZE);
    for (int round = 0; round < 30; round++)
        if (divsufsort(text, suffixes, SIZE) != 0) return 1;
    printf("%.0f\n", hash_memory(suffixes, SIZE * sizeof *suffixes));
}
