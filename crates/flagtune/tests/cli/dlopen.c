/* A program, and with -DLIBRARY a library that it loads. It spends 20% of its CPU time in a thread,
 * 30% in a function of its own and 50% in the library. */
#include <dlfcn.h>
#include <pthread.h>
#include <time.h>

#define SPIN(seconds)                                                  \
    struct timespec used;                                              \
    do {                                                               \
        for (volatile int i = 0; i < 200000; i++) {}                   \
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);                 \
    } while (used.tv_sec + used.tv_nsec * 1e-9 < seconds)

#ifdef LIBRARY
void in_library(void) { SPIN(1.6); }
#else
__attribute__((noinline)) void *in_thread(void *result) { SPIN(0.4); return result; }
__attribute__((noinline)) void in_program(void) { SPIN(0.6); }

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    in_program();
    void (*in_library)(void) = dlsym(dlopen("./library.so", RTLD_NOW), "in_library");
    in_library();
    return pthread_join(thread, NULL);
}
#endif
