/* Packs text with zlib at two levels, and unpacks it. */
#include "zlib.h"
#include "corpus.h"

SETUP int main(void) {
    enum { SIZE = 120000 };
    Bytef *text = (Bytef *)random_text(SIZE), *packed = NEW(Bytef, SIZE), *copy = NEW(Bytef, SIZE);
    for (int round = 0; round < 12; round++) {
        uLongf length = SIZE, restored = SIZE, sums = 0;
        if (compress2(packed, &length, text, SIZE, round % 4 ? 1 : 6) != Z_OK) return 1;
        for (int i = 0; i < 4; i++)
            if (uncompress(copy, &restored, packed, length) != Z_OK) return 1;
        for (int i = 0; i < 25; i++) sums += crc32(i, copy, SIZE) + adler32(i, copy, SIZE);
        printf("%lu %lx\n", length, sums);
    }
}
