/* Number theory, and integers of many digits. */
#include "corpus.h"

int count_primes(char *composite, int limit) {
    int primes = 0;
    memset(composite, 0, limit);
    for (int n = 2; n * n < limit; n++)
        if (!composite[n])
            for (int multiple = n * n; multiple < limit; multiple += n) composite[multiple] = 1;
    for (int n = 2; n < limit; n++) primes += !composite[n];
    return primes;
}

void raise_all(uint32_t *out, const uint32_t *bases, int count, uint32_t modulus) {
    for (int i = 0; i < count; i++) {
        uint64_t power = 1, square = bases[i] % modulus;
        for (uint32_t exponent = bases[i] >> 12; exponent; exponent /= 2) {
            if (exponent % 2) power = power * square % modulus;
            square = square * square % modulus;
        }
        out[i] = (uint32_t)power;
    }
}

int count_coprime_pairs(const uint32_t *values, int count) {
    int pairs = 0;
    for (int i = 1; i < count; i++) {
        uint32_t a = values[i - 1] | 1, b = values[i] | 1;
        while (a != b) {
            uint32_t gap = a > b ? a - b : b - a;
            a = MIN(a, b);
            b = gap >> __builtin_ctz(gap);
        }
        pairs += a == 1;
    }
    return pairs;
}

int longest_hailstone(uint64_t first, uint64_t last) {
    int longest = 0;
    for (; first <= last; first++) {
        int steps = 0;
        for (uint64_t n = first; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
        longest = MAX(longest, steps);
    }
    return longest;
}

void multiply_long(uint32_t *product, const uint32_t *a, const uint32_t *b, int digits) {
    memset(product, 0, digits * sizeof *product);
    for (int i = 0; i < digits; i++) {
        uint64_t carry = 0;
        for (int j = 0; j < digits; j++) {
            carry += (uint64_t)a[i] * b[j] + product[i + j];
            product[i + j] = (uint32_t)carry;
            carry >>= 32;
        }
        product[i + digits] = (uint32_t)carry;
    }
}

SETUP int main(void) {
    char *composite = NEW(char, 60000);
    uint32_t *values = random_words(1000), *out = NEW(uint32_t, 1000);
    EACH_ROUND {
        RUN(75, count_primes, composite, 60000);
        FILL(47, out, 1000, raise_all, out, values, 1000, 998244353);
        RUN(140, count_coprime_pairs, values, 1000);
        RUN(94, longest_hailstone, 100000, 100400);
        FILL(290, out, 256, multiply_long, out, values, values + 128, 128);
    }
}
