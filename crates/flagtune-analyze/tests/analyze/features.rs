//! Static features, against counts worked out from each compiler's code.

use flagtune_analyze::{FEATURE_NAMES, Stage, features, find, parse};
use flagtune_toolchain::Family;

use crate::compile::Compiler;

fn features_of(compiler: &Compiler, file: &str, source: &str, flags: &[&str]) -> [f64; 28] {
    let functions = parse(compiler.family, &compiler.dump(Stage::Optimized, file, source, flags));
    features(find(&functions, "f").unwrap())
}

fn get(features: &[f64; 28], name: &str) -> f64 {
    features[FEATURE_NAMES.iter().position(|it| *it == name).unwrap()]
}

#[test]
fn all_features_of_a_loop_match_a_count_of_its_code() {
    let source = "
        double g(double);
        double f(double x, long n) {
            do { x = g(x) * 3; n >>= 1; } while (n);
            return x;
        }";
    for compiler in Compiler::with_clang("gcc") {
        // The entry is empty. The body has two phis, a call, a product, a shift and a branch, and
        // in LLVM a comparison of its own. The last block returns.
        let comparisons = f64::from(compiler.family == Family::Clang);
        let instructions = 5.0 + comparisons;
        let expected = [
            &[3.0][..],
            &[1.0, 1.0, 0.0],                         // by successors
            &[1.0, 1.0, 0.0],                         // by predecessors
            &[0.0, 0.0, 0.0, 1.0, 0.0],               // by both
            &[3.0, 0.0, 0.0],                         // by size
            &[3.0, 1.0, 0.0],                         // edges: the way back is critical
            &[1.0, 1.0, 2.0 + comparisons, 1.0, 1.0], // instructions by kind
            &[instructions, instructions / 3.0],
            &[2.0 / 3.0, 2.0, 2.0], // phis
        ];
        assert_eq!(
            features_of(&compiler, "f.c", source, &["-O1"])[..],
            expected.concat(),
            "{}",
            compiler.family
        );
    }
}

#[test]
fn a_switch_is_one_block_with_many_successors() {
    let source = "
        void a(void), b(void), c(void), d(void), e(void), z(void);
        void f(int x) {
            switch (x) {
            case 0: a(); break;
            case 1: case 5: b(); break;
            case 2: c(); break;
            case 3: d(); break;
            case 4: e(); break;
            }
            z();
        }";
    for compiler in Compiler::with_clang("gcc") {
        let features = features_of(&compiler, "f.c", source, &["-O1"]);
        let expected = [
            ("blocks", 7.0),
            ("blocks_with_many_successors", 1.0),
            ("blocks_with_many_predecessors", 1.0),
            ("blocks_one_in_one_out", 5.0),
            ("edges", 11.0),
            ("critical_edges", 1.0),
            ("direct_calls", 6.0),
            ("conditional_branches", 0.0),
        ];
        assert_eq!(
            expected.map(|(name, _)| (name, get(&features, name))),
            expected,
            "{}",
            compiler.family
        );
    }
}

#[test]
fn blocks_are_classed_by_size() {
    let calls = |count| "g();".repeat(count);
    let source = format!(
        "void g(void); int h(void); void f(void) {{ {} if (h()) {{ {} }} }}",
        calls(500),
        calls(15)
    );
    for compiler in Compiler::with_clang("gcc") {
        let features = features_of(&compiler, "f.c", &source, &["-O1"]);
        assert_eq!(
            ["small_blocks", "medium_blocks", "large_blocks"].map(|name| get(&features, name)),
            [1.0; 3]
        );
    }
}

#[test]
fn an_exception_takes_an_abnormal_edge() {
    let source = r#"void g(); void h() noexcept; struct S { ~S() { h(); } }; extern "C" void f() { S s; g(); g(); }"#;
    for compiler in Compiler::with_clang("g++") {
        assert_eq!(get(&features_of(&compiler, "f.cc", source, &["-O2"]), "abnormal_edges"), 2.0);
    }
}

#[test]
fn features_reflect_the_options() {
    let source = "void f(float *a) { for (int i = 0; i < 8; i++) a[i] *= 3; }";
    for compiler in Compiler::with_clang("gcc") {
        let shape = |flags| {
            let features = features_of(&compiler, "f.c", source, flags);
            (get(&features, "conditional_branches"), get(&features, "float_operations"))
        };
        assert_eq!(shape(&["-O1"]), (1.0, 1.0));
        assert_eq!(shape(&["-O3", "-fno-tree-vectorize", "-fno-tree-slp-vectorize"]), (0.0, 8.0));
        assert_eq!(shape(&["-O3"]), (0.0, 2.0));
    }
}
