/* What the training programs share: seeded inputs, and a way to repeat and check a function. */
#ifndef CORPUS_H
#define CORPUS_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Code that is not measured. Compilers spend little time on it. */
#define SETUP __attribute__((cold, noinline, unused))

#define NEW(type, count) ((type *)calloc(count, sizeof(type)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* The functions take turns, for about 3 ms each. In the first round each is called only once, so
   that a simulation, which sees only the start of a run, sees them all. */
#define ROUNDS 3
#define EACH_ROUND for (int rounds_left = ROUNDS; rounds_left-- > 0;)

/* The volatile pointer hides the call, so the function is not inlined, cloned or skipped. */
#define REPEAT(times, use, function, ...) \
    __typeof__(function) *volatile hidden = function; \
    for (int repeat = 0; repeat < (rounds_left == ROUNDS - 1 ? 1 : (times)); repeat++) \
    use hidden(__VA_ARGS__)

/* Calls a function that returns a number. The last round prints the sum. */
#define RUN(times, function, ...) \
    do { \
        double total = 0; \
        REPEAT(times, total +=, function, __VA_ARGS__); \
        if (!rounds_left) printf(#function " %.17g\n", total); \
    } while (0)

/* Calls a function that writes an array. The last round prints a digest of it. */
#define FILL(times, array, count, function, ...) \
    do { \
        REPEAT(times, (void), function, __VA_ARGS__); \
        if (!rounds_left) printf(#function " %.17g\n", DIGEST(array, count)); \
    } while (0)

/* Reals are summed rather than hashed, so that a tolerance can apply to them. */
#define DIGEST(array, count) \
    _Generic((array), float *: sum_floats, double *: sum_doubles, default: hash_memory)( \
        array, (count) * sizeof *(array))

SETUP static double sum_floats(const float *values, size_t bytes) {
    double sum = 0;
    for (size_t i = 0; i < bytes / sizeof *values; i++) sum += values[i] * (double)(1 + (i & 7));
    return sum;
}

SETUP static double sum_doubles(const double *values, size_t bytes) {
    double sum = 0;
    for (size_t i = 0; i < bytes / sizeof *values; i++) sum += values[i] * (double)(1 + (i & 7));
    return sum;
}

SETUP static double hash_memory(const void *memory, size_t bytes) {
    uint32_t hash = 0;
    for (size_t i = 0; i < bytes; i++) hash = hash * 33 + ((const uint8_t *)memory)[i];
    return hash;
}

SETUP static uint32_t random_bits(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 32);
}

/* From 0 up to, but not including, the bound. */
SETUP static int below(int bound) { return (int)((uint64_t)random_bits() * bound >> 32); }

/* From 0 to 1. */
SETUP static double uniform(void) { return random_bits() * 0x1p-32; }

#define GENERATOR(type, name, value, ...) \
    SETUP static type *name(int count, ##__VA_ARGS__) { \
        type *values = NEW(type, count); \
        for (int i = 0; i < count; i++) values[i] = (type)(value); \
        return values; \
    }

GENERATOR(uint8_t, random_bytes, below(bound), int bound)
GENERATOR(int, random_ints, below(bound), int bound)
GENERATOR(int, rising_ints, (i ? values[i - 1] + 1 : 0) + below(gap), int gap)
GENERATOR(uint32_t, random_words, random_bits())
GENERATOR(uint64_t, random_longs, random_bits() * 0x9e3779b97f4a7c15u)
GENERATOR(float, random_floats, uniform())
GENERATOR(double, random_doubles, uniform())
/* A noisy tone. */
GENERATOR(int16_t, random_sound, abs(i % 200 - 100) * 300 - 16000 + below(2000))
/* Noisy ramps with sharp edges. */
GENERATOR(uint8_t, random_image, (i % width + i / width * 2) % 97 * 2 + below(24), int width)

/* Words of a small vocabulary, some much commoner than others, and a final NUL. */
SETUP static char *random_text(int length) {
    char *text = NEW(char, length + 16);
    for (int at = 0; at < length;) {
        uint32_t word = (1 + below(1 + below(1 + below(900)))) * 2654435761u;
        for (word >>= word >> 7 & 15; word; word /= 23)
            text[at++] = "etaoinshrdlucmfwypvbgkq"[word % 23];
        text[at++] = below(12) ? ' ' : '\n';
    }
    text[length] = 0;
    return text;
}

#endif
