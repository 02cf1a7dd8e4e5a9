//! Code that does more than it seems to, and would fool a proof that took it at its word.

use flagtune_loops::{Assumptions, Kind};
use flagtune_testkit::installed;

use crate::support::{Case, USUAL};

/// A function of two loops over `i`, after its `opening`.
fn pair(name: &str, opening: &str, first: &str, second: &str) -> String {
    let header = "for (int i = 0; i < n; i++)";
    format!(
        "void {name}(int n) {{ {opening}\n{header} {{ {first} }}\n{header} {{ {second} }}\n}}\n"
    )
}

#[test]
fn hidden_effects_in_c_are_refused() {
    let text = [
        "typedef int lanes __attribute__((vector_size(16)));
         int a[99], b[99]; lanes wide[99], copy[99]; void expect(int); int max(int, int);\n"
            .into(),
        pair("parses", "", "expect(a[i]);", "expect(b[i]);"),
        pair("compares", "", "a[i] = max(i, 1);", "b[i] = max(i, 2);"),
        "void absl(int);\n".into(),
        pair("resembles_abs", "", "absl(i);", "absl(-i);"),
        pair("picks_a_lane", "", "wide[i][3] = i;", "copy[i] = wide[i + 1];"),
        "int step = 1;
         static void fill(int n) { for (int i = 0; i < n; i++) a[i] = step; }
         #define step 2
         void redefines(int n) { fill(n);\nfor (int i = 0; i < n; i++) b[i] = a[i]; }"
            .into(),
    ];
    let Some(case) = Case::new("traps.c", text.concat(), USUAL) else { return };
    case.refuses("parses", "the body of `expect`");
    case.refuses("compares", "the body of `max`");
    case.refuses("resembles_abs", "the body of `absl`");
    case.refuses("picks_a_lane", "not understood");
    case.refuses("redefines", "may change its meaning");
}

#[test]
fn hidden_effects_in_cxx_are_refused() {
    let stale = "int *p = a + 1; auto next = [=](int i) { return p[i]; }; p--;";
    let text = [
        "int a[99], b[99], ticks; struct Tick { int by; ~Tick() { ticks += by; } };\n".into(),
        pair("chooses", "int s = 0, t = 0;", "(i & 1 ? s : t) += a[i];", "b[i] = s;"),
        pair("destroys", "", "Tick tick{a[i]};", "b[i] = ticks;"),
        pair("copies", stale, "p[i] = i;", "ticks += next(i);"),
        "struct Base { int v; Base(int i) : v(a[i + 1]) {} }; struct Heir : Base { using Base::Base; };\n"
            .into(),
        pair("inherits", "", "a[i] += 1;", "Heir heir(i); b[i] = heir.v;"),
        pair("unlocks", "const int *c = a;", "b[i] = a[i];", "const_cast<int &>(i ? c[i + 1] : c[0]) = 0;"),
        "void shadows(int *p, int *q, int *r, int n) { auto get = [&](int i) { return q[i]; };
         { int *q = r;\nfor (int i = 0; i < n; i++) p[i]++;\nfor (int i = 0; i < n; i++) b[i] = get(i); } }\n"
            .into(),
        "int half(double x) { return x / 2; }
         static void fill(int n) { for (int i = 0; i < n; i++) a[i] = half(i); }
         int half(int) { return 0; }
         void overloads(int n) { fill(n);\nfor (int i = 0; i < n; i++) b[i] = a[i]; }"
            .into(),
    ];
    let Some(case) = Case::new("traps.cpp", text.concat(), USUAL) else { return };
    case.refuses("chooses", "may touch the same memory");
    case.refuses("destroys", "not understood");
    case.refuses("copies", "captures by value");
    case.refuses("inherits", "inherited constructor");
    case.refuses("unlocks", "casts `const` away");
    case.refuses("shadows", "cannot be tested");
    case.refuses("overloads", "may change its meaning");
}

#[test]
fn bounds_that_wrap_around_keep_their_meaning() {
    let text = r#"
int printf(const char *, ...);
static long a[9] = {1, 2, 3, 4, 5, 6, 7, 8, 0}, found[4];
static void from(unsigned long k, unsigned long n) {
    for (unsigned long i = k - 1; i < n; i++) a[i] *= 3;
    for (int p = 0; p < 3; p++) found[p] += a[p * p];
    for (unsigned long i = k - 1; i < n; i++) a[i] += 1;
}
static void search(long *x, const long *y, unsigned long most) {
    for (int i = 0; i < 4; i++) x[i] += 5;
    for (int i = 0; i < 4; i++)
        for (unsigned long k = 0; k < most; k++) {
            if (!y[k]) break;
            found[i] += y[k];
        }
}
int main(void) {
    from(0, 6), from(2, 6), search(a, a, -1);
    printf("%ld %ld %ld %ld\n", a[0], a[4], found[0], found[2]);
}
"#;
    let Some(case) = Case::new("wraps.c", text, USUAL) else { return };
    assert!(case.fusion_in("from").is_guarded);
    case.refuses("search", "cannot be tested");
    case.keeps_its_output();
}

#[test]
fn products_stay_where_the_compiler_would_contract_them() {
    let text = [
        "double x[99], pow(double, double); int a[99];\n".into(),
        pair("squares", "", "x[i] = pow(x[i], 2);", "x[i] += 1;"),
        pair("scales", "", "x[i] *= 0.1;", "x[i] += 1;"),
        pair("counts", "", "a[2 * i] *= 3;", "x[i] += a[2 * i];"),
    ];
    let contracting = Assumptions { products_must_stay: true, ..USUAL };
    let Some(case) = Case::new("rounds.c", text.concat(), contracting) else { return };
    case.refuses("scales", "-ffp-contract=off");
    case.refuses("squares", "-ffp-contract=off");
    case.fusion_in("counts");
}

#[test]
fn arithmetic_stays_where_the_compiler_may_reorder_it() {
    let text = [
        "double x[99], total; int a[99];\n".into(),
        pair("sums", "", "x[i] = i;", "total += x[i];"),
        pair("copies", "", "a[i] += i;", "x[i] = a[i];"),
    ];
    let reordering = Assumptions { arithmetic_must_stay: true, ..USUAL };
    let Some(case) = Case::new("sums.c", text.concat(), reordering) else { return };
    case.refuses("sums", "--allow rounding");
    case.fusion_in("copies");
}

#[test]
fn calls_that_fail_with_different_codes_keep_their_order() {
    let staged = |name: &str, function: &str| {
        format!(
            "void {name}(int n) {{ for (int i = 0; i < n; i++) x[i] = {function}(x[i]);
                for (int p = 0; p < 9; p++) {{ int j = cell[p]; y[p] = x[j]; }}
                for (int i = 0; i < n; i++) x[i] += 1; }}\n"
        )
    };
    let text = [
        "#include <math.h>\ndouble x[99], y[99]; int cell[9];
         static double grow(double v) { return coshf(v); }\n"
            .into(),
        pair("two_codes", "", "x[i] = grow(x[i]);", "y[i] = acos(x[i]);"),
        pair("one_function", "", "x[i] = log(x[i]);", "y[i] = log(x[i]);"),
        pair("one_code", "", "x[i] = sqrt(x[i]);", "y[i] = asin(x[i]);"),
        pair("one_loop", "", "x[i] = exp(sqrt(x[i]));", "y[i] = floor(x[i]);"),
        staged("staged_logarithms", "log"),
        staged("staged_roots", "sqrt"),
    ];
    let reading = Assumptions { errno_must_stay: true, ..USUAL };
    let Some(case) = Case::new("fails.c", text.concat(), reading) else { return };
    for function in ["two_codes", "one_function", "staged_logarithms"] {
        case.refuses(function, "may set errno");
    }
    for function in ["one_code", "one_loop", "staged_roots"] {
        case.fusion_in(function);
    }
    Case::new("fails.c", text.concat(), USUAL).unwrap().fusion_in("two_codes");
}

#[test]
fn code_that_the_build_sees_differently_is_refused() {
    if !installed(&["gcc"]) {
        return;
    }
    let text = [
        "#include <stddef.h>
         int a[99], b[99];
         #if __GNUC__ >= 5
         #define AHEAD 4
         #define BEHIND (0)
         static int ahead(int i) { return a[i + 4]; }
         #else
         #define AHEAD 0
         #define BEHIND ( 0 )
         static int ahead(int i) { return a[i]; }
         #endif
         #define NEXT(i) (i + AHEAD)\n"
            .into(),
        pair("by_macro", "", "a[i]++;", "b[i] = a[NEXT(i)];"),
        pair("by_function", "", "a[i]++;", "b[i] = ahead(i);"),
        pair("agreed", "int *p = NULL;", "a[i] += p == NULL;", "b[i] = a[i - BEHIND];"),
    ];
    let Some(case) = Case::new("dialect.c", text.concat(), USUAL) else { return };
    case.refuses("by_macro", "uses `NEXT`");
    case.refuses("by_function", "left out of your build");
    case.fusion_in("agreed");
}

#[test]
fn a_loop_over_one_items_fields_is_not_taken_for_one_visit() {
    let text = r#"
int printf(const char *, ...);
static struct { int v[4]; } node[50];
static int out;
static void step(int fields) {
    for (int i = 0; i < 50; i++) node[i].v[0] += 1;
    for (int p = 0; p < 7; p++) {
        int j = 7 * p % 50;
        for (int k = 0; k < fields; k++) { out += node[j].v[k]; }
    }
    for (int i = 0; i < 50; i++) node[i].v[1] += 1;
}
int main(void) { step(3), step(3), printf("%d %d\n", out, node[7].v[1]); }
"#;
    let once = Assumptions { visited_once: true, ..USUAL };
    let Some(case) = Case::new("fields.c", text, once) else { return };
    assert_eq!(case.fusion_in("step").kind, Kind::Staged);
    case.keeps_its_output();
}
