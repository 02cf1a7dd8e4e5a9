// Without POPCNT, counting bits is a call into the compiler's library.
#include <stdio.h>

int main(void) {
    unsigned long state = 88172645463325252, count = 0;
    for (int i = 0; i < 15000000; i++) {
        state = state * 6364136223846793005 + 1;
        count += __builtin_popcountl(state) + __builtin_popcountl(state >> 7) + __builtin_popcountl(~state << 3);
    }
    printf("%lu\n", count);
}
