//! Nests as applications write them, and the traps among them.

use flagtune_loops::Transformation::{self, *};
use flagtune_loops::{Assumptions, Nest, apply};

use crate::support::{Case, USUAL, driver};

/// The arrays are exactly as long as the nests need, so that the sanitizer sees any stray read.
const MAIN: &str = r#"
int main(int argc, char **argv) {
    (void)argv;
    for (int n = argc - 1; n < 30; n += 7) {
        double *all[3];
        for (int it = 0; it < 3; it++) {
            all[it] = (double *)__builtin_malloc(sizeof(double) * (unsigned)(n * n));
            for (int at = 0; at < n * n; at++) all[it][at] = (at * (it + 3) % 17 + 1) / 19.0;
        }
        f(n, all[0], all[1], all[2]);
        f(n, all[2], all[1], all[2]);
        for (int at = 0; at < n * n; at++) __builtin_printf("%a\n", all[2][at]);
        for (int it = 0; it < 3; it++) __builtin_free(all[it]);
    }
}
"#;

const PRODUCT: &str = "for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int k = 0; k < n; k++)
                sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = sum;
        }";

fn examine(
    name: &'static str,
    before: &str,
    body: &str,
    assumptions: Assumptions,
) -> Option<(Case, Nest)> {
    let text = format!(
        "{before}\nstatic void f(int n, double *a, double *b, double *c) {{\n    (void)a, (void)b;\n    {body}\n}}{MAIN}"
    );
    let case = Case::new(name, text, assumptions)?;
    let nest = case.nests(assumptions, 64, 6).into_iter().max_by_key(|it| it.lines.len()).unwrap();
    Some((case, nest))
}

/// Builds the first rewrite that does all of these, with the warnings of a careful project.
#[track_caller]
fn rewrites(
    name: &'static str,
    before: &str,
    body: &str,
    wanted: &[Transformation],
) -> Option<String> {
    let (case, nest) = examine(name, before, body, USUAL)?;
    let rewrite =
        nest.rewrites.iter().find(|it| wanted.iter().all(|step| it.transformations.contains(step)));
    let mut rewrite = rewrite.unwrap_or_else(|| panic!("{:?} in {body}", nest.obstacle)).clone();
    rewrite.sizes.iter_mut().for_each(|size| size.value = 4);
    let patched = apply(&case.text, [&rewrite.change()]);
    let flags =
        "-O1 -Wall -Wextra -Wshadow -Werror -fsanitize=address,undefined -fno-sanitize-recover=all";
    let [before, after] = [&case.text, &patched].map(|it| case.output(it, driver(name), flags));
    let patched = String::from_utf8(patched).unwrap();
    assert!(before == after && !before.is_empty(), "{patched}");
    Some(patched)
}

#[track_caller]
fn stays(body: &str, assumptions: Assumptions, reason: &str) {
    let Some((_, nest)) = examine("a.c", "void g(void);", body, assumptions) else { return };
    let moves = |it: &Transformation| matches!(it, Interchange | UnrollAndJam | Skewing);
    assert!(!nest.rewrites.iter().any(|it| it.transformations.iter().any(moves)), "{body}");
    assert!(nest.obstacle.as_ref().is_some_and(|it| it.contains(reason)), "{:?}", nest.obstacle);
}

#[test]
fn a_product_is_blocked_and_packed_in_the_files_own_style() {
    let body = PRODUCT.replace("    ", "\t").replace('\n', "\r\n");
    let Some(patched) = rewrites("a.c", "", &body, &[UnrollAndJam, ScalarExpansion, Packing])
    else {
        return;
    };
    assert!(
        patched.contains("enum { I_BLOCK = 4, J_BLOCK = 4 };")
            && patched.contains("\tdouble sum_lanes["),
        "{patched}"
    );
}

#[test]
fn triangles_are_split_so_that_a_lane_can_use_the_one_before() {
    let solve = "int i, j, k; double x;
        for (i = 0; i < n; i++) for (j = 0; j <= i; j++) {
            x = b[i * n + j];
            for (k = 0; k < j; k++) x -= c[i * n + k] * c[j * n + k] / 9;
            c[i * n + j] = x / 3;
        }";
    rewrites("a.c", "", solve, &[UnrollAndJam, Packing]);
    // The first loop's use of `t` must not make the others' look as if they carried a value.
    let lags = "int lag, t; double sum, *last;
        for (t = 0, last = c; t < n; t++, last++) *last = t;
        for (lag = 0; lag < n; lag++) {
            for (sum = 0, t = 0; t < n * n - lag; t++) sum += a[t] * a[t + lag];
            c[lag] = sum;
        }";
    rewrites("a.c", "", lags, &[UnrollAndJam, ScalarExpansion]);
    let inside = "for (int lag = 0; lag < n; lag++) {
            int t;
            double sum;
            sum = 0;
            for (t = 0; t < n * n - lag; t++) sum += a[t] * a[t + lag];
            c[lag] = sum;
        }";
    rewrites("a.c", "", inside, &[UnrollAndJam, ScalarExpansion]);
}

#[test]
fn recurrences_and_time_steps_are_skewed() {
    let one_row = "for (int i = 0; i < n; i++) {
            double diagonal = c[0];
            c[0] = i;
            for (int j = 1; j < n; j++) { const double above = c[j]; c[j] = above / 3 + c[j - 1] / 2 + diagonal * b[i]; diagonal = above; }
        }";
    rewrites("a.c", "", one_row, &[Skewing, ScalarExpansion]);
    let steps = "for (int t = 0; t < 9; t++) {
            for (int i = 1; i < n - 1; i++) for (int j = 0; j < n; j++) a[i * n + j] = c[(i - 1) * n + j] - c[(i + 1) * n + j];
            for (int i = 1; i < n - 1; i++) for (int j = 0; j < n; j++) c[i * n + j] = a[i * n + j] / 3;
        }";
    rewrites("a.c", "", steps, &[Skewing, Tiling]);
}

#[test]
fn clamps_and_periodic_edges_are_left_out_of_the_interior() {
    let clamped = "for (int y = 0; y < n; y++) for (int x = 0; x < n; x++) {
            int left = x - 1, right = (x + 1) % n;
            if (left < 0) left = 0;
            c[y * n + x] = a[y * n + left] - a[y * n + right];
        }";
    let Some(patched) = rewrites("a.c", "", clamped, &[Peeling]) else { return };
    assert!(
        patched.contains("const int left = x - 1;") && patched.contains("right = (x + 1);"),
        "{patched}"
    );
}

#[test]
fn templates_classes_and_vectors_of_vectors_are_rewritten() {
    let before = "#include <vector>
        using std::vector;
        template <class T> class Grid {
            vector<vector<T>> rows_;
            unsigned long side_;
        public:
            Grid(unsigned long side) : rows_(side, vector<T>(side, T(1) / 3)), side_(side) {}
            unsigned long side() const { return side_; }
            T &operator()(unsigned long r, unsigned long s) { return rows_[r][s]; }
            T operator()(unsigned long r, unsigned long s) const { return rows_[r][s]; }
        };
        template <class T> void square(const Grid<T> &in, Grid<T> &out) {
            for (unsigned long i = 0; i < in.side(); ++i)
                for (unsigned long j = 0; j < in.side(); ++j)
                    for (unsigned long k = 0; k < in.side(); ++k)
                        out(i, j) += in(i, k) * in(k, j) / T(k + 9);
        }";
    let body = "Grid<double> x(n), y(n); Grid<float> z(n);
        square(x, y), square(y, y), square(z, z);
        for (int i = 0; i < n; i++) c[i] = y(i, n / 2) + z(0, i);";
    let Some(patched) = rewrites("a.cpp", before, body, &[ScalarReplacement, Packing]) else {
        return;
    };
    assert!(patched.contains("__is_same(T, "), "{patched}");
}

#[test]
fn a_nest_that_must_keep_its_order_says_why() {
    let nest = |statement: &str| {
        format!("for (int i = 1; i < n; i++) for (int j = 0; j < n - 1; j++) {{ {statement} }}")
    };
    stays(&nest("c[0] += a[j * n + i];"), USUAL, "must stay after");
    stays(&nest("c[j * n + i] = a[j]; if (j == 99) g();"), USUAL, "may do anything");
    stays(&nest("c[j * n + i] = a[j]; if (a[j] < 0) return;"), USUAL, "exits early");
    stays(&nest("double *p = j & 1 ? a : c; p[j * n + i] = 1;"), USUAL, "cannot be told");
    stays(&nest("c[j * n + i] = a[(int)b[j]];"), USUAL, "`restrict` would");
    stays(&format!("\n#pragma omp parallel for\n{PRODUCT}"), USUAL, "pragma");
    stays(PRODUCT, Assumptions { products_must_stay: true, ..USUAL }, "-ffp-contract=off");
}

/// Every rewrite that is offered, if any is, must print what the source does.
#[test]
fn no_rewrite_falls_into_these_traps() {
    let each = |head: &str, statement: &str| {
        format!(
            "for (int j = 1; j < n; j++) {{ {head} for (unsigned k = 0; k + 4 < (unsigned)n; k++) {statement} }}"
        )
    };
    let traps = [
        // A bit-field is cut short at each step.
        (
            "static struct { unsigned v : 4; } s[30];",
            each("", "s[j].v = s[j].v / 2 + 9 + k;") + " if (n) c[0] = s[n - 1].v;",
        ),
        // The reference may be to the sum itself.
        (
            "#include <algorithm>",
            each("const double &m = std::max(c[j], b[0]);", "c[j] += a[k * n + j] - m / 4;"),
        ),
        // The step is negative, so the reads begin beyond what is written and end in it.
        (
            "",
            "int step = -1; ".to_owned()
                + &each("", "c[j] += a[40 + k * step] / 9;")
                    .replace("k + 4 < (unsigned)n", "k < 40")
                    .replace("j = 1", "j = n < 9 ? n : 1"),
        ),
        // A hash wraps around.
        (
            "",
            each("", "if (k * 1103515245u < 1000000000u) c[k * n + j] += c[(k + 4) * n + j - 1];"),
        ),
        // The function reads what the loop's start sets afterwards.
        (
            "static int cursor; static int first(void) { return cursor; }",
            "int j; cursor = 2; ".to_owned()
                + &each("", "c[j] += a[k * n + j];")
                    .replace("int j = 1", "j = first(), cursor = 0"),
        ),
        // No address may be computed from a null pointer.
        (
            "",
            "const double *bias = n < 99 ? 0 : b; ".to_owned()
                + &each("", "c[j] += a[k * n + j] + (bias ? bias[j] : 1);"),
        ),
    ];
    for (before, body) in traps {
        let name = if before.contains("algorithm") { "a.cpp" } else { "a.c" };
        let Some((case, nest)) = examine(name, before, &body, USUAL) else { return };
        let output = |text: &[u8]| {
            case.output(text, driver(name), "-w -fsanitize=undefined -fno-sanitize-recover=all")
        };
        let expected = output(&case.text);
        for rewrite in nest.rewrites.iter().take(3) {
            let patched = apply(&case.text, [&rewrite.change()]);
            assert!(output(&patched) == expected, "{}", String::from_utf8_lossy(&patched));
        }
    }
}
