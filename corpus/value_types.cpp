// Arithmetic through overloaded operators, which the compiler must see through.
#include "corpus.h"

namespace {

struct Dual {
    double value, slope;
    friend Dual operator+(Dual a, Dual b) { return {a.value + b.value, a.slope + b.slope}; }
    friend Dual operator*(Dual a, Dual b) {
        return {a.value * b.value, a.value * b.slope + a.slope * b.value};
    }
};

struct Interval {
    float low, high;
    friend Interval operator+(Interval a, Interval b) { return {a.low + b.low, a.high + b.high}; }
    friend Interval operator*(Interval a, Interval b) {
        const float corners[] = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
        Interval product{corners[0], corners[0]};
        for (float corner : corners)
            product = {MIN(product.low, corner), MAX(product.high, corner)};
        return product;
    }
};

template <uint32_t Modulus> struct Residue {
    uint32_t value;
    friend Residue operator+(Residue a, Residue b) {
        uint32_t sum = a.value + b.value;
        return {sum >= Modulus ? sum - Modulus : sum};
    }
    friend Residue operator*(Residue a, Residue b) {
        return {uint32_t(uint64_t(a.value) * b.value % Modulus)};
    }
};

struct Fixed {
    int32_t raw;
    friend Fixed operator+(Fixed a, Fixed b) { return {a.raw + b.raw}; }
    friend Fixed operator*(Fixed a, Fixed b) { return {int32_t(int64_t(a.raw) * b.raw >> 16)}; }
};

} // namespace

extern "C" double sum_slopes(const double *points, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++) {
        Dual x{points[i], 1}, y = x;
        for (int depth = 0; depth < 4; depth++) y = y * y * Dual{0.3, 0} + x;
        sum += y.slope;
    }
    return sum;
}

extern "C" int count_possible_roots(const float *points, int count) {
    int possible = 0;
    for (int i = 0; i < count; i++) {
        Interval x{points[i] - 0.52f, points[i] - 0.48f}, y = (x * x + Interval{-0.1f, -0.1f}) * x;
        possible += y.low <= 0 && y.high >= 0;
    }
    return possible;
}

extern "C" uint32_t convolve_residues(const int *a, const int *b, int count) {
    using Number = Residue<1000000007>;
    Number digest{0};
    for (int k = 0; k < count; k++) {
        Number sum{0};
        for (int i = 0; i <= k; i++)
            sum = sum + Number{uint32_t(a[i])} * Number{uint32_t(b[k - i])};
        digest = digest * Number{3} + sum;
    }
    return digest.value;
}

extern "C" int64_t sum_eased(const int *times, int count) {
    int64_t sum = 0;
    for (int i = 0; i < count; i++) {
        Fixed t{times[i]};
        sum += (t * t * t * (t * (t * Fixed{6 << 16} + Fixed{-15 * 65536}) + Fixed{10 << 16})).raw;
    }
    return sum;
}

SETUP int main(void) {
    int n = 4000, *times = random_ints(n, 65536);
    double *wide = random_doubles(n);
    float *narrow = random_floats(n);
    EACH_ROUND {
        RUN(250, sum_slopes, wide, n);
        RUN(250, count_possible_roots, narrow, n);
        RUN(81, convolve_residues, times, times + 200, 200);
        RUN(290, sum_eased, times, n);
    }
}
