// glibc hands each large buffer back to the kernel, so every round touches new pages.
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    long sum = 0;
    for (int round = 0; round < 6; round++) {
        volatile char *buffer = malloc(40 << 20);
        for (int i = 0; i < 40 << 20; i += 512) buffer[i] = round;
        sum += buffer[4096];
        free((void *)buffer);
    }
    printf("%ld\n", sum);
}
