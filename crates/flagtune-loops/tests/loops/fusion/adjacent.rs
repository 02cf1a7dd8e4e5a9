//! Ordinary fusion: what is fused, what is guarded and what is refused.

use flagtune_loops::Assumptions;

use crate::support::{Case, USUAL};

#[test]
fn usual_loops_are_fused_and_guarded_only_where_arrays_may_overlap() {
    let text = r#"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#define N 40
static double a[N], b[N], c[N], grid[N][N];
static double chain(void) {
    for (int i = 0; i < N; i++) a[i] = sqrt(i + 1.5e-1);
    for (int j = 0; j < N; j++) b[j] = j ? a[j - 1] : 0;
    double sum = 0;
    for (size_t i = 0; i < N; ++i) sum += a[i] * b[i];
    return sum;
}
static void pointers(double *x, double *y, int n) {
    for (int i = 0; i < n; i++) x[i] = 2 * x[i] + 1;
    for (int i = 0; i < n; i++) y[i] += x[i];
}
static void restricted(double *restrict x, double *restrict y, int n) {
    int i, j;
    for (i = 0; i < n; i++) { if (x[i] < 3) continue; else x[i] /= 2; }
    for (j = 0; j < n; j++) y[j] += x[j];
}
static void rows(double *x, int n, int m) {
    for (int i = 1; i < n; i++) for (int j = 0; j < m; j++) x[i * m + j] += i;
    for (int i = 1; i < n; i++) for (int j = 0; j < m; j++) grid[i][j] = x[(i - 1) * m + j];
}
static void scale(double *x, int n, double by) { for (int i = 0; i < n; i++) x[i] *= by; }
static void shift(double x[], int n) { int i; for (i = 0; i < n; i++) x[i] += 1; }
static void calls(void) {
    scale(c, N, 0.5);
    shift(c, N);
}
static void temporaries(int n) {
    int i, at;
    double t;
    for (i = 0; i < n; i++) { at = i + 1; t = a[at] * 2; b[at] = t * t; }
    for (i = 0; i < n; i++) { t = b[i] + 1; c[i] += t; }
}
static double allocated(int n) {
    double *x = malloc(n * sizeof *x), *y = malloc(n * sizeof *y);
    for (int i = 0; i < n; i++) x[i] = i;
    for (int i = 0; i < n; i++) y[i] = x[i] * x[i];
    double last = y[n - 1];
    free(x), free(y);
    return last;
}
int main(void) {
    printf("%a %a\n", chain(), allocated(9));
    pointers(a, b, N), pointers(a + 1, a, N - 1), pointers(a, a + 1, N - 1), pointers(0, 0, 0);
    restricted(a, c, N), rows(b, 5, 8), calls(), temporaries(9);
    for (int i = 0; i < N; i++) printf("%a %a %a %a\n", a[i], b[i], c[i], grid[i % 5][i % 8]);
}
"#;
    let Some(case) = Case::new("usual.c", text, USUAL) else { return };
    assert_eq!(case.fusion_in("chain").lines, [8, 9, 11]);
    for function in ["chain", "restricted", "calls", "temporaries", "allocated"] {
        assert!(!case.fusion_in(function).is_guarded, "{function}");
    }
    assert!(case.fusion_in("pointers").is_guarded && case.fusion_in("rows").is_guarded);
    case.keeps_its_output();
}

#[test]
fn what_cannot_be_proved_is_refused_with_its_reason() {
    let cases = [
        ("a[i] = 1;", "b[i] = a[i + 1];", "for different items"),
        ("sum += a[i];", "b[i] = sum;", "the write of `sum`"),
        ("a[i] = 1;", "b[i] = a[at[i]];", "may touch the same memory"),
        ("p[at[i]] = 1;", "b[i] = 2;", "cannot be tested beforehand"),
        ("if (a[i] < 0) break;", "b[i] = 2;", "exit early"),
        ("a[i] = 1;", "if (b[i] < 0) return;", "exits early"),
        ("a[i] = 1;", "log_it(i);", "the body of `log_it`"),
        ("a[i] = 1;", "hook(i);", "through a pointer"),
        ("a[i] = 1;", "b[i] = again(i);", "recursive"),
        ("a[i] = 1;", "b[i] = replaceable(i);", "weak"),
        ("a[i] = 1;", "b[i] = port;", "volatile"),
        ("a[i] = 1;", "ticks++;", "atomic"),
        ("a[i] = 1;", "either.real = i;", "union"),
        ("a[i] = 1;", "((char *)b)[i] = 0;", "another type"),
        ("a[i] = 1;", "static int calls; b[i] = calls++;", "not understood"),
        ("a[i] = 1;", "__asm__(\"\");", "not understood"),
        ("a[i++] = 1;", "b[i] = 2;", "does not count up"),
        ("a[i] = n--;", "b[i] = 2;", "the write of `n`"),
        ("a[i] = 1;\n#pragma GCC ivdep\n", "b[i] = 2;", "pragma"),
        ("a[i] = __LINE__;", "b[i] = 2;", "__LINE__"),
    ];
    let mut text = String::from(
        "double a[99], b[99], sum; int at[99]; typedef volatile int reg; reg port; _Atomic int ticks;
         union { double real; long bits; } either; void log_it(int), (*hook)(int);
         int again(int i) { return i ? again(i - 1) : 0; }
         __attribute__((weak)) int replaceable(int i) { return i; }\n",
    );
    for (number, (first, second, _)) in cases.iter().enumerate() {
        let header = "for (int i = 0; i < n; i++)";
        text += &format!(
            "void f{number}(double *p, int n) {{\n{header} {{ {first} }}\n{header} {{ {second} }}\n}}\n"
        );
    }
    text += "#define TWO(i) a[i] = 1; b[0] = 2
        #define PARALLEL _Pragma(\"omp parallel for\")
        void parallel(int n) {
            #pragma omp parallel for
            for (int i = 0; i < n; i++) a[i] = 1;
            for (int i = 0; i < n; i++) b[i] = 1; }
        void hidden(int n) { for (int i = 0; i < n; i++) a[i] = 1;
            PARALLEL for (int i = 0; i < n; i++) b[i] = 1; }
        void spills(int n) { for (int i = 0; i < n; i++) b[i] = 1;
            for (int i = 0; i < n; i++) TWO(i); }
        int counted(int n) { int i; for (i = 0; i < n; i++) a[i] = 1;
            for (int j = 0; j < n; j++) b[j] = 1; return i; }
        void entered(int n) { switch (n) { case 1: a[0] = 0; for (int i = 0; i < n; i++) a[i] = 1;
            case 2: sum = 0; for (int i = 0; i < n; i++) b[i] = 1; } }
        double m[9][4];
        void flat(void) { for (int i = 1; i < 8; i++) m[i][0] = 1;
            for (int i = 1; i < 8; i++) { double *all = &m[0][0]; b[i] = all[4 * i + 4]; } }
        void captured(int n, int i) { for (int i = 0; i < n; i++) a[i] = 1;
            for (int j = 0; j < n; j++) b[j] = i; }\n";
    text += &format!("void deep(int n) {{ sum = 1{};\n", " + sum".repeat(300));
    text += "for (int i = 0; i < n; i++) a[i] = 1;\nfor (int i = 0; i < n; i++) b[i] = 1; }";
    let Some(case) = Case::new("refused.c", text, USUAL) else { return };
    for (number, (.., reason)) in cases.iter().enumerate() {
        case.refuses(&format!("f{number}"), reason);
    }
    case.refuses("parallel", "pragma");
    case.refuses("hidden", "macro");
    case.refuses("spills", "macro");
    case.refuses("counted", "a counter that nothing else uses");
    case.refuses("captured", "`i` would mean another variable");
    case.refuses("entered", "label");
    case.refuses("flat", "may touch");
    case.refuses("deep", "too deeply");
}

#[test]
fn types_rule_out_aliasing_only_under_strict_aliasing() {
    let text = "void count(float *x, int *bins, const short *at, int n) {
        for (int i = 0; i < n; i++) x[i] = 1;
        for (int i = 0; i < n; i++) bins[at[i]]++;
    }";
    let Some(strict) = Case::new("strict.c", text, USUAL) else { return };
    strict.fusion_in("count");
    let loose = Case::new("loose.c", text, Assumptions::default()).unwrap();
    loose.refuses("count", "cannot be tested beforehand");
}

#[test]
fn cxx_containers_methods_and_small_classes_are_seen_through() {
    let text = r#"
#include <cstdio>
#include <vector>
namespace physics {
struct Vec {
    double x, y;
    Vec(double x = 0, double y = 0) : x(x), y(y) {}
    Vec operator*(double by) const { return Vec(x * by, y * by); }
    Vec &operator+=(const Vec &other) { x += other.x; y += other.y; return *this; }
};
struct Body { Vec at, speed; void kick(double dt) { speed += at * dt; } };
class System {
    std::vector<Body> bodies = std::vector<Body>(9, Body{{1, 2}, {3, 4}});
public:
    void step(double dt);
    void print() const { for (const Body &body : bodies) std::printf("%a\n", body.at.y); }
};
void System::step(double dt) {
    for (auto &body : bodies) body.kick(dt);
    for (std::size_t i = 0; i < bodies.size(); ++i) { Vec step = bodies[i].speed * dt; bodies[i].at += step; }
}
}
void references(std::vector<double> &a, std::vector<double> &b) {
    for (std::size_t i = 0; i < a.size(); ++i) a[i] += 1;
    for (std::size_t i = 0; i < b.size(); ++i) b[i] = b[i] * 3 + a[i];
}
void nested(std::vector<std::vector<double>> &rows, int n) {
    for (int i = 0; i < n; ++i) for (int j = 0; j < n; ++j) rows[i][j] = i + j;
    for (int i = 0; i < n; ++i) for (int j = 0; j < n; ++j) rows[i][j] *= rows[i][0];
}
void grows(std::vector<double> &a, int n) {
    for (int i = 0; i < n; ++i) a[i] = 1;
    for (int i = 0; i < n; ++i) a.push_back(2);
}
struct Shape { virtual void grow() {} };
void dispatches(Shape **shapes, double *a, int n) {
    for (int i = 0; i < n; ++i) a[i] = 1;
    for (int i = 0; i < n; ++i) shapes[i]->grow();
}
template <class T> void generic(T *a, int n) {
    for (int i = 0; i < n; ++i) a[i] = 1;
    for (int i = 0; i < n; ++i) a[i] += 1;
}
int main() {
    physics::System system;
    system.step(0.5), system.step(0.25), system.print();
    std::vector<double> a(6, 1), b(6, 2), shorter(3, 4);
    std::vector<std::vector<double>> rows(6, a);
    references(a, b), references(a, a), references(a, shorter), nested(rows, 6), generic(a.data(), 2);
    std::printf("%a %a %a %a\n", a[5], b[5], shorter[2], rows[3][4]);
}
"#;
    let Some(case) = Case::new("bodies.cpp", text, USUAL) else { return };
    assert!(!case.fusion_in("step").is_guarded && !case.fusion_in("nested").is_guarded);
    assert!(case.fusion_in("references").is_guarded);
    case.refuses("grows", "push_back");
    case.refuses("dispatches", "virtual");
    case.refuses("generic", "template");
    case.keeps_its_output();
}
