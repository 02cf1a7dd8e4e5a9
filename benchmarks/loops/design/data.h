/* Inputs from a fixed seed, and a hash of every bit of a result. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline double next_number(void) {
    static uint32_t state = 12345;
    state = state * 1664525u + 1013904223u;
    return (state >> 8) / 16777216.0;
}

static inline double *new_doubles(size_t count) {
    double *values = (double *)malloc(count * sizeof(double));
    for (size_t i = 0; i < count; i++)
        values[i] = next_number() - 0.5;
    return values;
}

static inline float *new_floats(size_t count) {
    float *values = (float *)malloc(count * sizeof(float));
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(next_number() - 0.5);
    return values;
}

static inline unsigned char *new_bytes(size_t count, int kinds) {
    unsigned char *values = (unsigned char *)malloc(count);
    for (size_t i = 0; i < count; i++)
        values[i] = (unsigned char)(next_number() * kinds);
    return values;
}

static inline void print_hash(const void *data, size_t bytes) {
    uint64_t hash = 0;
    for (size_t at = 0; at < bytes; at += 8) {
        uint64_t word = 0;
        if (bytes - at >= 8)
            memcpy(&word, (const char *)data + at, 8);
        else
            memcpy(&word, (const char *)data + at, bytes - at);
        hash = (hash ^ hash >> 29 ^ word) * 0x9e3779b97f4a7c15u;
    }
    printf("%016llx\n", (unsigned long long)hash);
}
