/* Sparse matrices in several layouts. */
#include "corpus.h"

typedef struct {
    int rows, *start, *column;
    double *value;
} Compressed;
typedef struct {
    int row, column;
    float value;
} Entry;

/* Multiplies by a dense matrix with a few columns. */
void multiply_tall(double *out, const Compressed *a, const double *x, int width) {
    memset(out, 0, sizeof *out * a->rows * width);
    for (int i = 0; i < a->rows; i++)
        for (int k = a->start[i]; k < a->start[i + 1]; k++)
            for (int j = 0; j < width; j++)
                out[i * width + j] += a->value[k] * x[a->column[k] * width + j];
}

void scatter_entries(float *y, const Entry *entries, size_t count, const float *x) {
    for (const Entry *e = entries; e != entries + count; e++) y[e->row] += e->value * x[e->column];
}

/* Every row has the same number of entries, stored a slot at a time. */
void multiply_padded(double *restrict y, const int *column, const double *value, const double *x,
                     int rows, int slots) {
    for (int i = 0; i < rows; i++) y[i] = 0;
    for (int slot = 0; slot < slots; slot++)
        for (int i = 0; i < rows; i++) y[i] += value[slot * rows + i] * x[column[slot * rows + i]];
}

void transpose_compressed(Compressed *out, const Compressed *a) {
    memset(out->start, 0, sizeof(int) * (a->rows + 2));
    for (int k = 0; k < a->start[a->rows]; k++) out->start[a->column[k] + 2]++;
    for (int i = 2; i <= a->rows; i++) out->start[i] += out->start[i - 1];
    for (int i = 0; i < a->rows; i++)
        for (int k = a->start[i]; k < a->start[i + 1]; k++) {
            int place = out->start[a->column[k] + 1]++;
            out->column[place] = i;
            out->value[place] = a->value[k];
        }
}

double dot_neighbouring_rows(const Compressed *a) {
    double sum = 0;
    for (int i = 1; i < a->rows; i++)
        for (int p = a->start[i - 1], q = a->start[i]; p < a->start[i] && q < a->start[i + 1];) {
            if (a->column[p] < a->column[q]) p++;
            else if (a->column[p] > a->column[q]) q++;
            else sum += a->value[p++] * a->value[q++];
        }
    return sum;
}

SETUP int main(void) {
    int n = 2000;
    Compressed a = {n, rising_ints(n + 1, 20), NEW(int, 20 * n + 20), random_doubles(20 * n + 20)};
    Compressed flipped = {n, NEW(int, n + 2), NEW(int, 20 * n + 20), NEW(double, 20 * n + 20)};
    Entry *entries = NEW(Entry, 8 * n);
    for (int i = 0; i < n; i++)
        for (int k = a.start[i], at = i / 2; k < a.start[i + 1]; k++)
            a.column[k] = at += 1 + below(6);
    for (int k = 0; k < 8 * n; k++) entries[k] = (Entry){below(n), below(n), uniform()};
    double *x = random_doubles(6 * n), *y = NEW(double, 6 * n);
    float *source = random_floats(n), *sink = NEW(float, n);
    EACH_ROUND {
        FILL(47, y, 6 * n, multiply_tall, y, &a, x, 6);
        FILL(260, sink, n, scatter_entries, sink, entries, 8 * n, source);
        FILL(470, y, n, multiply_padded, y, a.column, a.value, x, n, 8);
        FILL(75, flipped.column, 8 * n, transpose_compressed, &flipped, &a);
        RUN(95, dot_neighbouring_rows, &a);
    }
}
