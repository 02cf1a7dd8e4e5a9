/* Polynomials, integrals, roots and orbits. */
#include "corpus.h"

void evaluate_polynomial(double *y, const double *x, int count, const double *terms, int degree) {
    for (int i = 0; i < count; i++) {
        double sum = terms[degree];
        for (int k = degree - 1; k >= 0; k--) sum = sum * x[i] + terms[k];
        y[i] = sum;
    }
}

static inline void predation(double *rate, const double *animals) {
    rate[0] = animals[0] * (1.1 - 0.4 * animals[1]);
    rate[1] = animals[1] * (0.1 * animals[0] - 0.4);
}

double follow_populations(double prey, double hunters, int steps, double h) {
    static const double reach[] = {0, 0.5, 0.5, 1}, weight[] = {1. / 6, 1. / 3, 1. / 3, 1. / 6};
    double now[2] = {prey, hunters};
    while (steps--) {
        double rate[2] = {0}, change[2] = {0}, trial[2];
        for (int stage = 0; stage < 4; stage++) {
            for (int k = 0; k < 2; k++) trial[k] = now[k] + h * reach[stage] * rate[k];
            predation(rate, trial);
            for (int k = 0; k < 2; k++) change[k] += weight[stage] * rate[k];
        }
        for (int k = 0; k < 2; k++) now[k] += h * change[k];
    }
    return now[0] + now[1];
}

double integrate_bell(double from, double to, int slices) {
    double width = (to - from) / slices, sum = 0;
    for (int i = 0; i <= slices; i++) {
        double x = from + i * width;
        sum += (i == 0 || i == slices ? 1 : i % 2 ? 4 : 2) / (1 + x * x);
    }
    return sum * width / 3;
}

void cube_roots(float *roots, const float *values, int count) {
    for (int i = 0; i < count; i++) {
        float x = 1;
        for (int step = 0; step < 6; step++) x = (2 * x + values[i] / (x * x)) / 3;
        roots[i] = x;
    }
}

void escape_times(uint8_t *times, int side, double real, double imaginary) {
    for (int row = 0; row < side; row++)
        for (int column = 0; column < side; column++) {
            double x = 3.0 * column / side - 1.5, y = 2.0 * row / side - 1;
            uint8_t time = 0;
            for (; time < 60 && x * x + y * y < 4; time++) {
                double next = x * x - y * y + real;
                y = 2 * x * y + imaginary;
                x = next;
            }
            *times++ = time;
        }
}

SETUP int main(void) {
    int n = 2000;
    double *x = random_doubles(n), *y = NEW(double, n);
    float *values = random_floats(n), *roots = NEW(float, n);
    uint8_t *times = NEW(uint8_t, 48 * 48);
    EACH_ROUND {
        FILL(330, y, n, evaluate_polynomial, y, x, n, x, 12);
        RUN(100, follow_populations, 10, 5, 1500, 0.01);
        RUN(100, integrate_bell, -4, 4, 20000);
        FILL(560, roots, n, cube_roots, roots, values, n);
        FILL(29, times, 48 * 48, escape_times, times, 48, -0.8, 0.156);
    }
}
