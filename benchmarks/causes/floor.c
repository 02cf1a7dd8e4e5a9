// Without SSE4.1, rounding is a call into libm.
#include <math.h>
#include <stdio.h>

double heights[1024], steps[1024];

__attribute__((noinline)) void terrace(void) {
    for (int i = 0; i < 1024; i++) steps[i] = nearbyint(heights[i]);
}

int main(void) {
    for (int i = 0; i < 1024; i++) heights[i] = i * 0.37;
    for (int round = 0; round < 40000; round++) terrace();
    printf("%a\n", steps[999]);
}
