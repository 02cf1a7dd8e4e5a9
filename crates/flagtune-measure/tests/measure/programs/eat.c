/* eat MEGABYTES SECONDS: touches that much memory, holds it that long with four threads, frees it. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void *rest(void *seconds) {
    usleep(atof(seconds) * 1e6);
    return NULL;
}

int main(int argc, char **argv) {
    size_t size = (size_t)atoi(argv[1]) << 20;
    volatile char *memory = malloc(size);
    for (size_t i = 0; i < size; i += 4096) memory[i] = 1;
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, rest, argv[2]);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    free((void *)memory);
    return 0;
}
