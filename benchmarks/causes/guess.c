// Built with GCC's -fno-if-conversion flags, this has a branch that no processor can predict.
#include <stdio.h>

int main(void) {
    unsigned long state = 1, sum = 0;
    for (int i = 0; i < 20000000; i++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        sum = (long)state < 0 ? sum + 3 : sum ^ state;
    }
    printf("%lu\n", sum);
}
