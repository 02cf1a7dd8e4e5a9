/* Functions whose events can be counted on paper. An argument makes it run for ever. */
#include <unistd.h>
#include <sys/wait.h>

#define APART __attribute__((noinline))

typedef double pair __attribute__((vector_size(16)));

static volatile char lines[1 << 16][64];
volatile pair sum;

/* 4 MiB, so every read misses both caches. */
APART void stream(void) {
    for (int i = 0; i < 1 << 16; i++) lines[i][0];
}

/* 128 KiB, ten times: more than the first cache holds, and less than the last. */
APART void rewrite(void) {
    for (int i = 0; i < 20480; i++) lines[i % 2048][0] = 1;
}

APART void toss(void) {
    unsigned long long state = 1;
    for (int i = 0; i < 10000; i++) {
        state = state * 6364136223846793005u + 1;
        if (state >> 63) lines[0][0] = 1;
    }
}

APART void add_pairs(void) {
    for (int i = 0; i < 5000; i++) sum += sum;
}

APART void never(void) { lines[0][0] = 2; }

int main(int argc, char **argv) {
    do {
        stream();
        rewrite();
        toss();
    } while (argc > 1);
    if (fork() == 0) add_pairs();
    wait(0);
}
