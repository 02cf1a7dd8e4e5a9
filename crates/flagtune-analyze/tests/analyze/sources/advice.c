#include <string.h>

#define FOR(i, n) for (long i = 0; i < (n); i++)
void trace(long);
struct List { long length, *items; };
double wide[512][512], other[512][512], big[1 << 20], small[1000];

void by_columns(void) {
    FOR(j, 512) /* outer */
        FOR(i, 512)
            wide[i][j] += 1; /* across */
}
void by_planes(float a[][64][64]) { FOR(k, 64) FOR(j, 64) FOR(i, 64) a[i][j][k] += 1; }
void square(int n, double *a) { for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) a[i * n + j] += 1; }
void product_jki(long n) { FOR(j, n) FOR(k, n) FOR(i, n) wide[i][j] += other[i][k] * other[k][j]; }
void smears(long n) { FOR(j, n) FOR(k, n) FOR(i, n) wide[i][j + k] = wide[i][j + k] / 2 + other[i + k][j]; }
void by_rows(void) { FOR(i, 512) FOR(j, 512) wide[i][j] += 1; }
void product(long n, double *c, const double *a, const double *b) {
    FOR(i, n) FOR(j, n) { double sum = 0; FOR(k, n) sum += a[i * n + k] * b[k * n + j]; c[i * n + j] = sum; }
}
void product_in_place(long n, double *c, const double *a, const double *b) {
    FOR(i, n) FOR(j, n) FOR(k, n) c[i * n + j] += a[i * n + k] * b[k * n + j];
}
void transpose(void) { FOR(j, 512) FOR(i, 512) wide[i][j] += other[j][i]; }
void skewed(void) { FOR(j, 511) FOR(i, 511) wide[i + 1][j] += wide[i][j + 1]; }
void triangle(void) { FOR(j, 512) FOR(i, j) wide[i][j] += 1; }
void random_fill(unsigned seed) { FOR(j, 512) FOR(i, 512) wide[i][j] = seed = seed * 69069 + 1; }
void prefix_sums(double sum) { FOR(j, 512) FOR(i, 512) other[i][j] = sum += wide[i][j]; }
void traced(void) { FOR(j, 512) FOR(i, 512) { wide[i][j] += 1; trace(i); } }
void few_rows(void) { FOR(j, 512) FOR(i, 4) wide[i][j] += 1; }

void two_sweeps(int n, double *x, double *v, const double *f) {
    for (int i = 0; i < n; i++) /* first */
        v[i] += f[i];
    for (int i = 0; i < n; i++) /* second */
        x[i] += v[i];
}
void two_nests(long n, double (*x)[512], double (*v)[512]) {
    FOR(i, n) /* first nest */
        FOR(j, 512) v[i][j] += 1;
    FOR(i, n) /* second nest */
        FOR(j, 512) x[i][j] += v[i][j];
}
void column_sums(long n, double (*x)[512], double *v) {
    FOR(i, n) FOR(j, 512) v[j] += x[i][j];
    FOR(i, n) FOR(j, 512) x[i][j] /= v[j];
}
void reads_ahead(long n, double *x, double *v) { FOR(i, n) v[i] += 1; FOR(i, n) x[i] += v[i] + v[i + 1]; }
void normalise(long n, double *v) { double sum = 0; FOR(i, n) sum += v[i]; FOR(i, n) v[i] /= sum; }
void normalise_through(long n, double *v, double *sum) { FOR(i, n) *sum += v[i]; FOR(i, n) v[i] /= *sum; }
void other_range(long n, long m, double *x, double *v) { FOR(i, n) v[i] += 1; FOR(i, m) x[i] += v[i]; }
void nothing_shared(long n, double *x, double *v) { FOR(i, n) v[i] += 1; FOR(i, n) x[i] += 1; }
void call_between(long n, double *x, double *v) { FOR(i, n) v[i] += 1; trace(n); FOR(i, n) x[i] += v[i]; }
void optional(long n, int wanted, double *x, double *v) { FOR(i, n) v[i] += 1; if (wanted) FOR(i, n) x[i] += v[i]; }

void reloads(struct List *list) {
    FOR(i, list->length) list->items[i] += 3; /* reloaded */
}
void hoisted(struct List *list, double *values) { FOR(i, list->length) values[i] += 3; }
void grows(struct List *list) { FOR(i, list->length) if (list->items[i] > 9) list->items[list->length++] = 1; }
void buckets(long *ends, const char *keys) { FOR(i, ends[0]) ends[keys[i]]++; }
void measures(char *text) { for (size_t i = 0; i < strlen(text); i++) text[i] |= 32; }

void fill_unknown(long n, double *out, const double *in) {
    FOR(i, n)
        out[i] = in[i] * 3; /* overwritten */
}
void fill_big(double x) { FOR(i, 1 << 20) big[i] = x; }
void fill_small(double x) { FOR(i, 1000) small[i] = x; }
void fill_alternate(long n, double *out) { FOR(i, n) out[2 * i] = 1; }
void fill_some(long n, double *out, const double *in) { FOR(i, n) if (in[i] > 0) out[i] = 1; }

void row_sums(long n) { FOR(i, n) { double sum = 0; FOR(j, n) sum += wide[i][j]; small[i] = sum; } }
double grand_total(long n) { double sum = 0; FOR(i, n) FOR(j, n) sum += wide[i][j]; return sum; }
