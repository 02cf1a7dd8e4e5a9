/* Quantum chemistry: Gaussian integrals, the Fock matrix, densities and correlation. */
#include "corpus.h"
#include <math.h>

enum { ORDERS = 16, TABLE_END = 30, PER_UNIT = 10, MOST = 7 };

typedef struct { uint8_t i, j, k, l; float value; } Integral;
typedef struct { uint64_t up, down; } Determinant;

void boys_function(double *out, const double *arguments, int count, int order,
                   const double *table) {
    for (int i = 0; i < count; i++) {
        double t = arguments[i], value;
        if (t < TABLE_END) {
            int nearest = (int)(t * PER_UNIT + 0.5);
            const double *row = table + nearest * ORDERS + order;
            double step = (double)nearest / PER_UNIT - t;
            value = row[6];
            for (int k = 6; k > 0; k--) value = row[k - 1] + value * step / k;
        } else {
            value = 0.5 * sqrt(M_PI / t);
            for (int m = 0; m < order; m++) value *= (m + 0.5) / t;
        }
        out[i] = value;
    }
}

void hermite_coulomb(double *sums, const double *boys, const double *gaps, int count, int top) {
    double r[MOST][MOST][MOST][MOST];
    for (int p = 0; p < count; p++, gaps += 3) {
        for (int n = top; n >= 0; n--) {
            double (*in)[MOST][MOST] = r[n + 1];
            for (int t = 0; t <= top - n; t++)
                for (int u = 0; t + u <= top - n; u++)
                    for (int v = 0; t + u + v <= top - n; v++) {
                        double value = boys[p * (top + 1) + n];
                        if (t > 0) {
                            value = gaps[0] * in[t - 1][u][v];
                            if (t > 1) value += (t - 1) * in[t - 2][u][v];
                        } else if (u > 0) {
                            value = gaps[1] * in[0][u - 1][v];
                            if (u > 1) value += (u - 1) * in[0][u - 2][v];
                        } else if (v > 0) {
                            value = gaps[2] * in[0][0][v - 1];
                            if (v > 1) value += (v - 1) * in[0][0][v - 2];
                        }
                        r[n][t][u][v] = value;
                    }
        }
        for (int t = 0, at = 0; t <= top; t++)
            for (int u = 0; t + u <= top; u++) sums[at++] += r[0][t][u][top - t - u];
    }
}

void combine_rys_factors(double *out, const double *factors, int stride, const int *index,
                         int functions, int roots, int primitives) {
    memset(out, 0, functions * sizeof *out);
    for (int p = 0; p < primitives; p++, factors += 3 * stride)
        for (int f = 0; f < functions; f++) {
            const double *x = factors + index[3 * f], *y = factors + stride + index[3 * f + 1];
            const double *z = factors + 2 * stride + index[3 * f + 2];
            double sum = 0;
            for (int r = 0; r < roots; r++) sum += x[r] * y[r] * z[r];
            out[f] += sum;
        }
}

void build_fock(double *fock, const double *density, int n, const Integral *list, int count) {
    for (int at = 0; at < count; at++) {
        int i = list[at].i, j = list[at].j, k = list[at].k, l = list[at].l;
        double value = list[at].value;
        if (i == j) value *= 0.5;
        if (k == l) value *= 0.5;
        if (i == k && j == l) value *= 0.5;
        fock[i * n + j] += 4 * value * density[k * n + l];
        fock[k * n + l] += 4 * value * density[i * n + j];
        fock[i * n + k] -= value * density[j * n + l];
        fock[i * n + l] -= value * density[j * n + k];
        fock[j * n + k] -= value * density[i * n + l];
        fock[j * n + l] -= value * density[i * n + k];
    }
}

void density_on_grid(double *restrict rho, double *restrict slope, const double *restrict basis,
                     const double *restrict contracted, int functions, int points) {
    size_t plane = (size_t)functions * points;
    for (int p = 0; p < points; p++) rho[p] = 0;
    for (int p = 0; p < 3 * points; p++) slope[p] = 0;
    for (int f = 0; f < functions; f++) {
        const double *value = basis + f * points, *weight = contracted + f * points;
        for (int p = 0; p < points; p++) {
            rho[p] += value[p] * weight[p];
            for (int d = 0; d < 3; d++)
                slope[d * points + p] += 2 * value[(d + 1) * plane + p] * weight[p];
        }
    }
}

double triples_energy(const double *w, const double *v, const double *level, int n, int triples,
                      const double *occupied_level) {
    double energy = 0;
    for (int t = 0; t < triples; t++)
        for (int a = 0; a < n; a++)
            for (int b = 0; b <= a; b++)
                for (int c = 0; c <= b; c++) {
                    int abc = (a * n + b) * n + c, bca = (b * n + c) * n + a;
                    int cab = (c * n + a) * n + b, acb = (a * n + c) * n + b;
                    int bac = (b * n + a) * n + c, cba = (c * n + b) * n + a;
                    double even = w[abc] + w[bca] + w[cab], odd = w[acb] + w[bac] + w[cba];
                    double direct = w[abc] * v[abc] + w[bca] * v[bca] + w[cab] * v[cab];
                    double gap = occupied_level[t] - level[a] - level[b] - level[c];
                    energy += (3 * direct + (even - 2 * odd) * (v[abc] + v[bca] + v[cab])) /
                              (gap * (1 + (a == b) + (b == c)));
                }
    return energy;
}

static inline int pair_index(uint64_t two_bits, int orbitals) {
    return __builtin_ctzll(two_bits) * orbitals + 63 - __builtin_clzll(two_bits);
}

static inline int phase(uint64_t occupied, uint64_t moved) {
    uint64_t low = moved & -moved, crossed = (moved - low) - 2 * low;
    return __builtin_parityll(occupied & crossed) ? -1 : 1;
}

void couple_determinants(double *sigma, const double *amplitude, const Determinant *d, int count,
                         const double *one_body, const double *two_body, int n) {
    for (int i = 0; i < count; i++)
        for (int j = 0; j < i; j++) {
            uint64_t up = d[i].up ^ d[j].up, down = d[i].down ^ d[j].down;
            int ups = __builtin_popcountll(up), downs = __builtin_popcountll(down);
            if (ups > 2 || downs > 2 || ups + downs == 0) continue;
            double element;
            if (!downs) element = phase(d[i].up, up) * one_body[pair_index(up, n)];
            else if (!ups) element = phase(d[i].down, down) * one_body[pair_index(down, n)];
            else
                element = phase(d[i].up, up) * phase(d[i].down, down) *
                          two_body[pair_index(up, n) * n * n + pair_index(down, n)];
            sigma[i] += element * amplitude[j];
            sigma[j] += element * amplitude[i];
        }
}

GENERATOR(double, between, low + (high - low) * uniform(), double low, double high)

SETUP static uint64_t excite(uint64_t string, int orbitals) {
    for (int moves = 1 + below(3); moves;) {
        uint64_t from = 1u << below(orbitals), to = 1u << below(orbitals);
        if ((string & from) && !(string & to)) string ^= from | to, moves--;
    }
    return string;
}

SETUP int main(void) {
    int n = 120000, shells = 28, kept = 0, states = 450, active = 12;
    double *arguments = between(n / 2, 0, 1), *out = NEW(double, n), *data = random_doubles(n);
    double *virtual = between(40, 0.2, 3), *occupied = between(4, -4, -1);
    double *w = between(27000, -0.01, 0.01), *v = NEW(double, 27000);
    for (int i = 0; i < n / 2; i++) arguments[i] *= 90 * arguments[i];
    for (int i = 0; i < 27000; i++) v[i] = w[i] * (0.9 + 0.2 * data[i]);
    int *index = random_ints(3 * 324, 36);
    for (int i = 0; i < 3 * 324; i++) index[i] *= 4;
    Integral *list = NEW(Integral, 90000);
    for (int i = 0; i < shells; i++)
        for (int j = 0; j <= i; j++)
            for (int k = 0; k <= i; k++)
                for (int l = 0; l <= (k == i ? j : k); l++)
                    if (below(5)) list[kept++] = (Integral){i, j, k, l, uniform()};
    Determinant *d = NEW(Determinant, states);
    for (int i = 0; i < states; i++) d[i].up = excite(31, active), d[i].down = excite(31, active);
    EACH_ROUND {
        FILL(9, out, n / 2, boys_function, out, arguments, n / 2, 3, data);
        FILL(73, out, 15, hermite_coulomb, out, data, data + 5000, 500, 4);
        FILL(100, out, 324, combine_rys_factors, out, data, 144, index, 324, 4, 81);
        FILL(14, out, shells * shells, build_fock, out, data, shells, list, kept);
        FILL(240, out, 512, density_on_grid, out, out + 128, data, data + 93000, 180, 128);
        RUN(82, triples_energy, w, v, virtual, 30, 4, occupied);
        FILL(8, out, states, couple_determinants, out, data, d, states, data, data + 1000, active);
    }
}
