#include <math.h>
#include <stdlib.h>

typedef double real;
typedef struct { float x, y, vx, vy; int cell; } Particle;
void trace(int);

void triad(int n, real *restrict a, const real *b, const real *c, real s) {
    for (int i = 0; i < n; i++) /* triad */
        a[i] = b[i] + s * c[i];
}

double grid[102][202], next[102][202];
void stencil(void) {
    for (int i = 1; i <= 100; i++) /* rows */
        for (int j = 1; j <= 200; j++) /* columns */
            next[i][j] = 0.2 * (grid[i][j] + grid[i - 1][j] + grid[i + 1][j] + grid[i][j - 1] + grid[i][j + 1]);
}

void product(double *c, const double *a, const double *b) {
    for (int i = 0; i < 40; i++)
        for (int j = 0; j < 50; j++) {
            double sum = 0;
            for (int k = 0; k < 60; k++)
                sum += a[i * 60 + k] * b[k * 50 + j];
            c[i * 50 + j] = sum;
        }
}

void product_in_place(int n, double *c, const double *a, const double *b) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++) /* unknown trips */
                c[i * n + j] += a[i * n + k] * b[k * n + j];
}

void polynomial(long n, float *y, const float *x) {
    for (long i = 0; i < n; i++) {
        float t = x[i];
        y[i] = ((((1.5f * t + 2.5f) * t + 3.5f) * t + 4.5f) * t + 5.5f) * t + 6.5f;
    }
}

void horner(long n, double *y, const double *x, const double *coefficients) {
    for (long i = 0; i < n; i++) {
        double sum = 1;
        for (int k = 3; k >= 0; k--)
            sum = sum * x[i] + coefficients[k];
        y[i] = sum;
    }
}

void push(int n, Particle *p, float dt) {
    for (int i = 0; i < n; i++) {
        p[i].x += p[i].vx * dt;
        p[i].y += p[i].vy * dt;
        p[i].cell = 0;
    }
}

double gather(int n, const int *column, const double *value, const double *x) {
    double sum = 0;
    for (int i = 0; i < n; i++)
        sum += value[i] * x[column[i]];
    return sum;
}

void copy(int n, double *restrict to, const double *from) {
    for (int i = 0; i < n; i++)
        to[i] = from[i];
}

struct point { double x, y, z; };
void gather_records(int n, struct point *to, const struct point *from, const int *order) {
    for (int i = 0; i < n; i++)
        to[i] = from[order[i]];
}

unsigned hash(int n, const unsigned char *text) {
    unsigned state = 1;
    for (int i = 0; i < n; i++)
        state = state * 31 + text[i];
    return state;
}

void calls(int n, double *a) {
    for (int i = 0; i < n; i++) {
        trace(i);
        a[i] = sqrt(a[i]) + exp(a[i]);
    }
}

void branches(int n, double *a, double *b) {
    for (int i = 0; i < n; i++)
        if (a[i] > 0)
            a[i] = a[i] * b[i] + 1;
        else
            b[i] = 0;
}

void scratch(int n, const double *x, double *y) {
    for (int i = 0; i < n; i++) {
        double part[3];
        for (int d = 0; d < 3; d++)
            part[d] = x[3 * i + d] - 1;
        y[i] = part[0] * part[1] * part[2];
    }
}

void running_sum(int n, double *a) {
    for (int i = 1; i < n; i++)
        a[i] += a[i - 1];
}

typedef unsigned char Byte;
int mismatch(const Byte *text, unsigned i, unsigned j) {
    for (;; i++, j++) {
        Byte a = text[i], b = text[j];
        if (a != b)
            return a > b;
    }
}

real total(int n, const real *values, real sum) {
    for (int i = 0; i < n; i++) {
        real value = values[i];
        sum += value;
    }
    return sum;
}

void by_threes(int *a) { for (int i = 5; i < 105; i += 3) a[i] ^= i; }
void downwards(int *a) { for (unsigned i = 77; i > 7; i--) a[i] ^= i; }
void narrow(int *a) { for (unsigned char i = 0; i < 200; i++) a[i] ^= i; }
void by_pointer(int *a) { for (int *p = a; p != a + 33; p++) *p ^= 5; }
void from_unknown(int *a, long first) { for (long i = first; i < first + 9; i++) a[i] ^= 5; }
void checked(int *a) { for (int i = 0; i < 50; i++) { if (a[i] < 0) abort(); a[i] ^= i; } }
int early_exit(int *a) { for (int i = 0; i < 50; i++) if (a[i] < 0) return i; return -1; }
