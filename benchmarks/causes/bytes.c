// At -O2, GCC 12 leaves this loop scalar, since its length is not known.
#include <stdio.h>

unsigned char picture[4096], overlay[4096];

__attribute__((noipa)) void blend(unsigned char *to, const unsigned char *from, int count) {
    for (int i = 0; i < count; i++)
        to[i] = to[i] > from[i] ? to[i] - from[i] : to[i] + 3;
}

int main(void) {
    for (int i = 0; i < 4096; i++) overlay[i] = 200 + i % 3;
    for (int round = 0; round < 20000; round++) blend(picture, overlay, 4096);
    printf("%d\n", picture[77]);
}
