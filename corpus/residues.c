/* Arithmetic in finite fields and on lattices, as cryptography and computer algebra use it. */
#include "corpus.h"
#include <math.h>

enum { PRIME = 7681, LIMBS = 5, LIMB_BITS = 51 };

typedef unsigned __int128 Wide;

void multiply_by_secret(uint16_t *out, const uint16_t *public, const int8_t *secret, int degree,
                        uint16_t mask) {
    for (int i = 0; i < degree; i++) out[i] = 0;
    for (int i = 0; i < degree; i++) {
        for (int j = 0; j < degree - i; j++) out[i + j] += secret[i] * public[j];
        for (int j = degree - i; j < degree; j++) out[i + j - degree] -= secret[i] * public[j];
    }
    for (int i = 0; i < degree; i++) out[i] &= mask;
}

int reject_above_prime(int16_t *out, const uint8_t *bytes, size_t length) {
    int count = 0;
    for (size_t at = 0; at + 2 <= length; at += 2) {
        int candidate = (bytes[at] | bytes[at + 1] << 8) & 0x1fff;
        if (candidate < PRIME) out[count++] = candidate;
    }
    return count;
}

void convert_residue_basis(uint64_t *restrict out, const uint64_t *restrict in, int degree,
                           const uint64_t *factors, int sources, const uint64_t *moduli,
                           const uint64_t *inverses, int targets) {
    for (int t = 0; t < targets; t++)
        for (int i = 0; i < degree; i++) {
            Wide sum = 0;
            for (int s = 0; s < sources; s++)
                sum += (Wide)in[s * degree + i] * factors[t * sources + s];
            uint64_t multiple = (uint64_t)sum * inverses[t];
            uint64_t reduced = (sum + (Wide)multiple * moduli[t]) >> 64;
            out[t * degree + i] = reduced >= moduli[t] ? reduced - moduli[t] : reduced;
        }
}

/* Modulo 2^255 - 19: the first half of inverting many field elements at once. */
void running_field_products(uint64_t *products, const uint64_t *elements, int count) {
    const uint64_t mask = ((uint64_t)1 << LIMB_BITS) - 1;
    memcpy(products, elements, LIMBS * sizeof *products);
    for (int k = 1; k < count; k++) {
        const uint64_t *a = products + (k - 1) * LIMBS, *b = elements + k * LIMBS;
        uint64_t *out = products + k * LIMBS;
        Wide sums[LIMBS] = {0}, carry = 0;
        for (int i = 0; i < LIMBS; i++)
            for (int j = 0; j < LIMBS; j++)
                sums[(i + j) % LIMBS] += (Wide)a[i] * (i + j < LIMBS ? b[j] : 19 * b[j]);
        for (int i = 0; i < LIMBS; i++, carry >>= LIMB_BITS) out[i] = (carry += sums[i]) & mask;
        out[0] += 19 * (uint64_t)carry;
        out[1] += out[0] >> LIMB_BITS;
        out[0] &= mask;
    }
}

static inline uint8_t multiply_bytes(uint8_t a, uint8_t b) {
    uint8_t product = 0;
    for (int bit = 0; bit < 8; bit++) {
        product ^= -(b >> bit & 1) & a;
        a = a << 1 ^ (-(a >> 7) & 0x1b);
    }
    return product;
}

void evaluate_quadratic_forms(uint8_t *values, int forms, const uint8_t *coefficients,
                              const uint8_t *x, int variables) {
    for (int f = 0; f < forms; f++) values[f] = 0;
    for (int i = 0; i < variables; i++)
        for (int j = i; j < variables; j++, coefficients += forms) {
            uint8_t monomial = multiply_bytes(x[i], x[j]);
            for (int f = 0; f < forms; f++) values[f] ^= multiply_bytes(coefficients[f], monomial);
        }
}

void round_to_nearest_planes(int64_t *points, double *coordinates, const double *targets, int count,
                             const int64_t *basis, const double *slopes, int rank) {
    for (; count--; points += rank, targets += rank) {
        for (int i = 0; i < rank; i++) coordinates[i] = targets[i], points[i] = 0;
        for (int i = rank - 1; i >= 0; i--) {
            double steps = rint(coordinates[i]);
            if (steps == 0) continue;
            for (int j = 0; j < i; j++) coordinates[j] -= steps * slopes[i * rank + j];
            for (int j = 0; j < rank; j++) points[j] += (int64_t)steps * basis[i * rank + j];
        }
    }
}

GENERATOR(uint16_t, random_public, below(1 << 13))
GENERATOR(int8_t, random_secret, below(7) - 3)
GENERATOR(uint64_t, random_limbs, random_bits() * 0x9e3779b97f4a7c15u >> (64 - LIMB_BITS))
GENERATOR(int64_t, random_basis, below(2001) - 1000)
GENERATOR(double, random_centred, (uniform() - 0.5) * width, double width)

SETUP int main(void) {
    int n = 4096, rank = 60, forms = 44, variables = 64;
    int16_t *sampled = NEW(int16_t, 64000);
    uint16_t *public = random_public(701), *product = NEW(uint16_t, 701);
    int8_t *secret = random_secret(701);
    uint8_t *bytes = random_bytes(128000, 256), *values = NEW(uint8_t, forms);
    uint64_t *limbs = random_limbs(6 * n), *factors = random_limbs(6 * 4), moduli[4], inverses[4];
    uint64_t *out = NEW(uint64_t, 4 * n);
    for (int t = 0; t < 4; t++) {
        uint64_t inverse = moduli[t] = ((uint64_t)1 << 55) - (uint64_t)(t + 1) * 2 * n + 1;
        for (int i = 0; i < 5; i++) inverse *= 2 - moduli[t] * inverse;
        inverses[t] = -inverse;
    }
    int64_t *basis = random_basis(rank * rank), *points = NEW(int64_t, 100 * rank);
    double *slopes = random_centred(rank * rank, 1), *targets = random_centred(100 * rank, 200);
    double *coordinates = NEW(double, rank);
    EACH_ROUND {
        FILL(170, product, 701, multiply_by_secret, product, public, secret, 701, 0x1fff);
        RUN(100, reject_above_prime, sampled, bytes, 128000);
        FILL(55, out, 4 * n, convert_residue_basis, out, limbs, n, factors, 6, moduli, inverses, 4);
        FILL(150, out, 2000 * LIMBS, running_field_products, out, limbs, 2000);
        FILL(30, values, forms, evaluate_quadratic_forms, values, forms, bytes, bytes + 100000,
             variables);
        FILL(20, points, 100 * rank, round_to_nearest_planes, points, coordinates, targets, 100,
             basis, slopes, rank);
    }
}
