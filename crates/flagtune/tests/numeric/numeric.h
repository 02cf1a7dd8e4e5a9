/* What the numeric test programs share. Each file prints every bit of its results. */
#include <math.h>
#include <stdio.h>

enum { COUNT = 301 };
typedef float real;

#define KERNEL(name) void name(const double *x, const real *f, int n)
#define SHOW(value) printf("%s:%d %a\n", __FILE__, __LINE__, (double)(value))
#define PRAGMA(text) _Pragma(#text)
#define LANES_SUM(variable) PRAGMA(omp simd reduction(+ : variable))
