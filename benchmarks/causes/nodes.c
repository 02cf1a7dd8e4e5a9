// Nearly all of the time goes on allocating and freeing small blocks.
#include <stdio.h>
#include <stdlib.h>

void *volatile slots[4096];

int main(void) {
    unsigned state = 1;
    for (int i = 0; i < 2000000; i++) {
        state = state * 1664525 + 1013904223;
        free(slots[state >> 20]);
        slots[state >> 20] = malloc(1100 + (state >> 8) % 900);
    }
    printf("%u\n", state);
}
