// The baseline already takes four floats at a time, and only a wider instruction set can take more.
#include <stdio.h>

float level[2048], gain[2048];

__attribute__((noinline)) void amplify(void) {
    for (int i = 0; i < 2048; i++)
        level[i] = (level[i] * gain[i] + 0.25f) * (gain[i] - 0.5f) + gain[i] * gain[i];
}

int main(void) {
    for (int i = 0; i < 2048; i++) gain[i] = i / 4096.0f;
    for (int round = 0; round < 150000; round++) amplify();
    printf("%a\n", level[1000]);
}
