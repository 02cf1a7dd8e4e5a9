//! Code that does more than it seems to, and would fool a proof that took it at its word.

use flagtune_fuse::Assumptions;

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
        "double x[99]; int a[99];\n".into(),
        pair("scales", "", "x[i] *= 0.1;", "x[i] += 1;"),
        pair("counts", "", "a[2 * i] *= 3;", "x[i] += a[2 * i];"),
    ];
    let contracting = Assumptions { products_must_stay: true, ..USUAL };
    let Some(case) = Case::new("rounds.c", text.concat(), contracting) else { return };
    case.refuses("scales", "-ffp-contract=off");
    case.fusion_in("counts");
}
