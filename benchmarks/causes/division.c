// The divisor is a constant, but another file has it.
#include <stdio.h>

extern const unsigned long modulus;

int main(void) {
    unsigned long state = 1;
    for (int i = 0; i < 20000000; i++) state = (state * 48271 + i) % modulus;
    printf("%lu\n", state);
}
