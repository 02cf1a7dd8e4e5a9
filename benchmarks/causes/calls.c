// The time goes on calling a small function of another file.
#include <stdio.h>

unsigned mix(unsigned a, unsigned b, unsigned c, unsigned d);

int main(void) {
    unsigned sum = 0;
    for (unsigned i = 0; i < 60000000; i++) sum += mix(i, sum & 0, 3, 5) ^ (sum >> 31);
    printf("%u\n", sum);
}
