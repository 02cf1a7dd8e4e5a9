// Generators of random numbers, and ways to draw samples with them.
#include "corpus.h"
#include <array>
#include <cmath>
#include <utility>

namespace {

class Engine {
    uint64_t counter = 1, state = 0x6a09e667f3bcc909;

public:
    uint64_t operator()() {
        counter += 0x9e3779b97f4a7c15;
        state = (state << 23 | state >> 41) * 0xd1342543de82ef95 + counter;
        return state ^ state >> 32;
    }
    double real() { return ((*this)() >> 11) * 0x1p-53; }
    uint32_t index(uint32_t bound) {
        uint64_t scaled = ((*this)() >> 32) * bound;
        if (uint32_t(scaled) < bound)
            while (uint32_t(scaled) < -bound % bound) scaled = ((*this)() >> 32) * bound;
        return scaled >> 32;
    }
};

constexpr int layers = 128, sobol_dimensions = 20;

struct Ziggurat { std::array<double, layers + 1> edge, height; };
struct Alias { float keep; int other; };
using Directions = std::array<uint32_t, sobol_dimensions>;

} // namespace

extern "C" float fill_from_counters(float *out, size_t count, uint32_t key) {
    for (size_t i = 0; i < count; i += 2) {
        uint32_t left = uint32_t(i), right = uint32_t(i >> 32);
        for (uint32_t round = 0; round < 8; round++) {
            uint64_t product = uint64_t(left) * 0xb5ad4ecd;
            left = uint32_t(product >> 32) ^ right ^ (key + round * 0x7f4a7c15);
            right = uint32_t(product);
        }
        out[i] = (left >> 8) * 0x1p-24f;
        out[i + 1] = (right >> 8) * 0x1p-24f;
    }
    return out[count - 1];
}

extern "C" double draw_normals(double *out, int count, const Ziggurat &table, Engine &engine) {
    for (int i = 0; i < count;) {
        uint64_t bits = engine();
        int layer = bits % layers;
        double x = (int64_t(bits) >> 11) * 0x1p-52 * table.edge[layer];
        if (std::fabs(x) < table.edge[layer + 1]) out[i++] = x;
        else if (layer == 0) {
            double start = table.edge[1], beyond;
            do beyond = -std::log(1 - engine.real()) / start;
            while (-2 * std::log(1 - engine.real()) < beyond * beyond);
            out[i++] = std::copysign(start + beyond, x);
        } else {
            double low = table.height[layer], high = table.height[layer + 1];
            if (low + engine.real() * (high - low) < std::exp(-0.5 * x * x)) out[i++] = x;
        }
    }
    return out[count - 1];
}

extern "C" long draw_by_alias(int *out, int count, const Alias *table, int size, Engine &engine) {
    long sum = 0;
    for (int i = 0; i < count; i++) {
        int column = engine.index(size);
        out[i] = engine.real() < table[column].keep ? column : table[column].other;
        sum += out[i];
    }
    return sum;
}

extern "C" long draw_binomials(int *out, int count, int trials, double chance, Engine &engine) {
    double none = std::pow(1 - chance, trials), odds = chance / (1 - chance);
    long sum = 0;
    for (int i = 0; i < count; i++) {
        int successes = 0;
        for (double left = engine.real(), mass = none; left > mass && successes < trials;) {
            left -= mass;
            mass *= odds * (trials - successes) / (successes + 1);
            successes++;
        }
        sum += out[i] = successes;
    }
    return sum;
}

extern "C" int permutation_test(float *pooled, int count, int treated, int shuffles, float observed,
                                Engine &engine) {
    int as_extreme = 1;
    for (int s = 0; s < shuffles; s++) {
        float sum = 0;
        for (int i = 0; i < treated; i++) {
            std::swap(pooled[i], pooled[i + engine.index(count - i)]);
            sum += pooled[i];
        }
        as_extreme += sum >= observed * treated;
    }
    return as_extreme;
}

extern "C" double fill_low_discrepancy(double *points, unsigned count,
                                       const Directions *directions) {
    Directions state{};
    for (unsigned i = 1; i <= count; i++) {
        const Directions &flip = directions[__builtin_ctz(i)];
        for (int d = 0; d < sobol_dimensions; d++) {
            state[d] ^= flip[d];
            *points++ = state[d] * 0x1p-32;
        }
    }
    return points[-1];
}

extern "C" double resample_particles(int *ancestors, const double *weights, int count,
                                     Engine &engine) {
    double total = 0, squares = 0;
    for (int i = 0; i < count; i++) total += weights[i], squares += weights[i] * weights[i];
    double step = total / count, reached = weights[0];
    for (int i = 0, source = 0; i < count; i++) {
        double target = (i + engine.real()) * step;
        while (reached < target && source < count - 1) reached += weights[++source];
        ancestors[i] = source;
    }
    return total * total / squares + ancestors[count / 2];
}

SETUP static Ziggurat stack_layers() {
    const double tail = 3.442619855899, area = 0.00991256303526217;
    Ziggurat table{};
    table.edge[1] = tail;
    table.height[1] = std::exp(-0.5 * tail * tail);
    table.edge[0] = area / table.height[1];
    for (int i = 2; i < layers; i++) {
        table.height[i] = table.height[i - 1] + area / table.edge[i - 1];
        table.edge[i] = std::sqrt(-2 * std::log(table.height[i]));
    }
    table.height[layers] = 1;
    return table;
}

SETUP int main(void) {
    int n = 60000, outcomes = 5000, *picks = NEW(int, n);
    Engine engine;
    Ziggurat ziggurat = stack_layers();
    Alias *aliases = NEW(Alias, outcomes);
    for (int i = 0; i < outcomes; i++) aliases[i] = {float(uniform()), below(1 + below(outcomes))};
    std::array<Directions, 32> directions;
    for (int bit = 0; bit < 32; bit++)
        for (uint32_t &direction : directions[bit]) direction = (random_bits() | 1) << (31 - bit);
    float *narrow = NEW(float, n), *pooled = random_floats(400);
    double *wide = NEW(double, n), *weights = random_doubles(n);
    for (int i = 0; i < n; i++) weights[i] *= weights[i] * weights[i];
    EACH_ROUND {
        RUN(90, fill_from_counters, narrow, 16384, 2024);
        RUN(100, draw_normals, wide, 16384, ziggurat, engine);
        RUN(26, draw_by_alias, picks, 16384, aliases, outcomes, engine);
        RUN(16, draw_binomials, picks, 8000, 40, 0.15, engine);
        RUN(73, permutation_test, pooled, 400, 150, 200, 0.52f, engine);
        RUN(250, fill_low_discrepancy, wide, n / sobol_dimensions, directions.data());
        RUN(4, resample_particles, picks, weights, n, engine);
    }
}
