/* Integers of many words, and polynomials of many terms. */
#include "corpus.h"

enum { MODULUS_LIMBS = 32, BILLION = 1000000000 };

typedef unsigned __int128 Wide;
typedef struct { uint64_t exponents; int64_t coefficient; } Term;

void add_and_subtract(uint64_t *sum, uint64_t *difference, const uint64_t *a, const uint64_t *b,
                      size_t limbs) {
    uint64_t carry = 0, borrow = 0;
    for (size_t i = 0; i < limbs; i++) {
        uint64_t x = a[i], y = b[i], added = x + y, taken = x - y;
        sum[i] = added + carry;
        difference[i] = taken - borrow;
        carry = (added < x) | (added + carry < added);
        borrow = (x < y) | (taken < borrow);
    }
    sum[limbs] = carry;
    difference[limbs] = -borrow;
}

/* The modulus is under a quarter of the range, so no subtraction is needed between squarings. */
void square_repeatedly(uint64_t *x, const uint64_t *modulus, uint64_t inverse, int times) {
    while (times--) {
        uint64_t t[MODULUS_LIMBS] = {0};
        for (int i = 0; i < MODULUS_LIMBS; i++) {
            Wide product = (Wide)x[i] * x[0] + t[0];
            uint64_t factor = (uint64_t)product * inverse;
            Wide reduced = (Wide)factor * modulus[0] + (uint64_t)product;
            for (int j = 1; j < MODULUS_LIMBS; j++) {
                product = (Wide)x[i] * x[j] + t[j] + (uint64_t)(product >> 64);
                reduced = (Wide)factor * modulus[j] + (uint64_t)product + (uint64_t)(reduced >> 64);
                t[j - 1] = (uint64_t)reduced;
            }
            t[MODULUS_LIMBS - 1] = (uint64_t)(product >> 64) + (uint64_t)(reduced >> 64);
        }
        memcpy(x, t, sizeof t);
    }
}

/* The divisor's top bit is set, and the dividend's top limb is zero. */
void divide_long(uint32_t *quotient, uint32_t *rest, const uint32_t *dividend, int limbs,
                 const uint32_t *divisor, int size) {
    memcpy(rest, dividend, limbs * sizeof *rest);
    for (int at = limbs - size - 1; at >= 0; at--) {
        uint32_t *part = rest + at;
        uint64_t guess = ((uint64_t)part[size] << 32 | part[size - 1]) / divisor[size - 1];
        uint64_t owed = 0;
        guess = MIN(guess, UINT32_MAX);
        for (int i = 0; i < size; i++) {
            owed += guess * divisor[i];
            uint32_t low = (uint32_t)owed;
            owed = (owed >> 32) + (part[i] < low);
            part[i] -= low;
        }
        for (int64_t top = (int64_t)part[size] - (int64_t)owed; top < 0; guess--) {
            uint64_t carry = 0;
            for (int i = 0; i < size; i++, carry >>= 32)
                part[i] = (uint32_t)(carry += (uint64_t)part[i] + divisor[i]);
            top += carry;
        }
        quotient[at] = (uint32_t)guess;
    }
}

void to_decimal_groups(uint32_t *groups, const uint32_t *number, int limbs) {
    int size = 0;
    while (limbs--) {
        uint64_t carry = number[limbs];
        for (int i = 0; i < size; i++) {
            carry += (uint64_t)groups[i] << 32;
            groups[i] = carry % BILLION;
            carry /= BILLION;
        }
        for (; carry; carry /= BILLION) groups[size++] = carry % BILLION;
    }
}

void shift_limbs_left(uint64_t *out, const uint64_t *in, long limbs, unsigned bits) {
    out[limbs] = in[limbs - 1] >> (64 - bits);
    for (long i = limbs - 1; i > 0; i--) out[i] = in[i] << bits | in[i - 1] >> (64 - bits);
    out[0] = in[0] << bits;
}

int subtract_multiple(Term *out, const Term *a, int a_terms, const Term *b, int b_terms, Term by) {
    int i = 0, j = 0, terms = 0;
    while (i < a_terms && j < b_terms) {
        Term taken = {b[j].exponents + by.exponents, -b[j].coefficient * by.coefficient};
        if (a[i].exponents < taken.exponents) out[terms++] = a[i++];
        else if (a[i].exponents > taken.exponents) out[terms++] = taken, j++;
        else {
            taken.coefficient += a[i].coefficient;
            if (taken.coefficient) out[terms++] = taken;
            i++, j++;
        }
    }
    while (i < a_terms) out[terms++] = a[i++];
    for (; j < b_terms; j++)
        out[terms++] = (Term){b[j].exponents + by.exponents, -b[j].coefficient * by.coefficient};
    return terms;
}

void shift_polynomial(double *shifted, const double *coefficients, int degree,
                      const double *origins, int count) {
    for (int k = 0; k < count; k++, shifted += degree + 1) {
        for (int i = 0; i <= degree; i++) shifted[i] = coefficients[i];
        for (int done = 0; done < degree; done++)
            for (int i = degree - 1; i >= done; i--) shifted[i] += origins[k] * shifted[i + 1];
    }
}

SETUP static Term *random_polynomial(int terms) {
    Term *polynomial = NEW(Term, terms);
    for (int i = 0, exponents = 0; i < terms; i++) {
        polynomial[i].exponents = exponents += 1 + below(4);
        polynomial[i].coefficient = 1 + below(20);
    }
    return polynomial;
}

SETUP int main(void) {
    int n = 65536, terms = 40000;
    uint64_t *a = random_longs(n), *b = random_longs(n), *out = NEW(uint64_t, 2 * n + 2);
    uint64_t *x = random_longs(MODULUS_LIMBS), *modulus = random_longs(MODULUS_LIMBS), inverse = 1;
    modulus[0] |= 1;
    modulus[MODULUS_LIMBS - 1] = modulus[MODULUS_LIMBS - 1] >> 3 | (uint64_t)1 << 61;
    x[MODULUS_LIMBS - 1] >>= 3;
    for (int i = 0; i < 6; i++) inverse *= 2 - modulus[0] * inverse;
    uint32_t *number = random_words(400), *divisor = random_words(128);
    uint32_t *digits = NEW(uint32_t, 900);
    number[399] = 0;
    divisor[127] |= 1u << 31;
    Term *p = random_polynomial(terms), *q = random_polynomial(terms), *sum = NEW(Term, 2 * terms);
    double *coefficients = random_doubles(25), *origins = random_doubles(200);
    double *shifted = NEW(double, 200 * 25);
    EACH_ROUND {
        FILL(170, out, 2 * 16385, add_and_subtract, out, out + 16385, a, b, 16384);
        FILL(53, x, MODULUS_LIMBS, square_repeatedly, x, modulus, -inverse, 64);
        FILL(100, digits, 272, divide_long, digits, digits + 450, number, 400, divisor, 128);
        FILL(23, digits, 420, to_decimal_groups, digits, number, 400);
        FILL(240, out, n + 1, shift_limbs_left, out, a, n, 13);
        RUN(11, subtract_multiple, sum, p, terms, q, terms, (Term){3, 2});
        FILL(110, shifted, 200 * 25, shift_polynomial, shifted, coefficients, 24, origins, 200);
    }
}
