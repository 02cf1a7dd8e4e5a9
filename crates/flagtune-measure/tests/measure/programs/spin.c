/* Spends 300 ms of CPU time in its main thread, 100 in another and 100 in a forked child. */
#include <pthread.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static inline __attribute__((always_inline)) void spin(double seconds) {
    struct timespec used;
    do {
        for (volatile int i = 0; i < 200000; i++) {}
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    } while (used.tv_sec + used.tv_nsec * 1e-9 < seconds);
}

__attribute__((noinline)) void in_main(void) { spin(0.3); }
__attribute__((noinline)) void in_child(void) { spin(0.1); }
__attribute__((noinline)) void *in_thread(void *result) { spin(0.1); return result; }

int main(void) {
    if (fork() == 0) {
        in_child();
        return 0;
    }
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    in_main();
    pthread_join(thread, NULL);
    return wait(NULL) < 0;
}
