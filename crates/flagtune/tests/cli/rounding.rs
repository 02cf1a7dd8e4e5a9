//! Results keep every bit unless `--allow rounding` is given. Size stands in for time.

use flagtune_testkit::{clang, installed};
use serde_json::Value;

use crate::support::{Project, SHRINKABLE, rejected};

const SUM: &str = "float sum(const float *v, int n) { float s = 0;
#pragma omp parallel for simd reduction(+:s)
    for (int i = 0; i < n; i++) s += v[i];
    return s; }";

const PRODUCT: &str = "double blend(double a, double b, double c) { return a * b + c; }";

/// What `flagtune space` says of a file or an option that it leaves out.
fn reason(project: &Project, arguments: &str, name: &str) -> Option<String> {
    let listing = project.shell(&format!("flagtune space --json {arguments}")).succeeds().json();
    let left_out = listing["left_out"].as_array().unwrap().iter().find(|it| it["name"] == name);
    left_out.map(|it| it["reason"].as_str().unwrap().into())
}

/// One trial of exactly these flags.
fn try_flags(project: &Project, flags: &str, more: &str) -> Value {
    project.tune(&format!("--objective size --exclude '*' --trials 1 --include='{flags}' {more}"))
}

fn has_fma() -> bool {
    let cpu = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    cfg!(target_arch = "x86_64") && cpu.contains(" fma ")
}

#[test]
fn a_file_with_a_sum_in_lanes_is_left_alone_and_the_rest_is_tuned() {
    if !installed(&["gcc"]) {
        return;
    }
    let project = Project::new(&[("main.c", SHRINKABLE), ("sum.c", SUM)]);
    let said = reason(&project, "*.c --compiler gcc -- -fopenmp", "sum.c").unwrap();
    assert!(said.contains("--allow rounding") && said.contains("pragma"), "{said}");
    assert_eq!(reason(&project, "*.c --compiler gcc --allow rounding -- -fopenmp", "sum.c"), None);
    assert_eq!(reason(&project, "*.c --compiler gcc", "sum.c"), None);

    let summary = try_flags(&project, "-Os", "*.c --compiler gcc -- -O3 -fopenmp");
    assert_eq!(summary["outcome"], "improved", "{summary}");
    assert_eq!(summary["held"], serde_json::json!(["sum.c"]));
    assert!(summary["notes"].to_string().contains("sum.c keeps its own options"), "{summary}");
    project.shell("flagtune export --format wrapper > cc && chmod +x cc").succeeds();
    let same = |file| {
        let build = format!("gcc -O3 -fopenmp -c {file} -o");
        project.shell(&format!("{build} old.o && ./cc {build} new.o && cmp old.o new.o")).status
    };
    assert_eq!([same("sum.c"), same("main.c")], [Some(0), Some(1)]);
}

#[test]
fn a_baseline_that_rounds_freely_holds_only_the_files_that_have_such_arithmetic() {
    let Some(clang) = clang().filter(|_| has_fma() && installed(&["gcc"])) else { return };
    let project = Project::new(&[("main.c", SHRINKABLE), ("blend.c", PRODUCT)]);
    for (compiler, flags, held) in [
        ("gcc", "-Ofast", [true, false]),
        ("gcc", "-ffast-math -fno-fast-math", [false, false]),
        ("gcc", "-mfpmath=387", [true, false]),
        ("gcc", "-march=haswell", [true, false]),
        ("gcc", "-march=haswell -ffp-contract=off", [false, false]),
        ("gcc", "-march=haswell -flto -rdynamic", [true, true]),
        (&clang, "-freciprocal-math", [true, false]),
        (&clang, "-mfma", [true, false]),
    ] {
        let line = format!("flagtune space *.c --compiler {compiler} --exclude '*' -- {flags}");
        let said = project.shell(&line).succeeds().stdout;
        assert_eq!(["blend.c ", "main.c "].map(|it| said.contains(it)), held, "{line}");
    }
}

#[test]
fn a_source_that_sums_otherwise_on_wider_processors_keeps_its_instruction_set() {
    if !has_fma() {
        return;
    }
    let source = |number: &str| {
        format!(
            "#ifdef __AVX__\nenum {{ LANES = 8 }};\n#else\nenum {{ LANES = 4 }};\n#endif
            void gather({number} *lanes, const {number} *v, int n) {{
                for (int i = 0; i < n; i++) lanes[i % LANES] += v[i]; }}"
        )
    };
    let project = Project::new(&[("main.c", SHRINKABLE), ("blend.c", PRODUCT)]);
    for compiler in ["cc".into()].into_iter().chain(clang()) {
        let line = format!("*.c --compiler {compiler}");
        project.write("lanes.c", &source("float"));
        assert!(reason(&project, &line, "-march").unwrap().contains("lanes.c computes otherwise"));
        project.write("lanes.c", &source("int"));
        assert_eq!(reason(&project, &line, "-march"), None);
    }
}

#[test]
fn a_call_of_fma_may_become_the_instruction_but_a_product_and_a_sum_may_not() {
    let Some(clang) = clang().filter(|_| has_fma() && installed(&["g++"])) else { return };
    let source = "#include <cmath>\n#include <cstdio>
        int main(int n, char **) { std::printf(\"%a\\n\", std::fma(n, 0.1f, 3.0f) + fma(n, 0.5, n * 0.3 + 1)); }";
    let project = Project::new(&[("a.cpp", source)]);
    for compiler in ["gcc", &clang] {
        let rejections = |mode: &str| {
            let flags = format!("-mfma -ffp-contract={mode}");
            let more = format!("a.cpp --compiler {compiler} -- -O2 -ffp-contract=off");
            rejected(&try_flags(&project, &flags, &more), "rounding")
        };
        let line = format!("flagtune space --json a.cpp --compiler {compiler}");
        let first = project.shell(&line).succeeds().json()["levers"][0].to_string();
        assert!(first.contains("-march=") && !first.contains("-mno-fma"), "{first}");
        assert_eq!([rejections("off"), rejections("fast")], [0, 1], "{compiler}");
    }
}

#[test]
fn rusts_mul_add_does_not_rule_out_the_instruction_set() {
    if !has_fma() {
        return;
    }
    let source = r#"fn main() {
        let x = std::env::args().count() as f64;
        println!("{}", x.mul_add(0.1, 3.0));
    }"#;
    let manifest = "[package]\nname = 'blend'\nedition = '2021'\n[workspace]";
    let project = Project::new(&[("Cargo.toml", manifest), ("src/main.rs", source)]);
    let summary = try_flags(&project, "-Ctarget-cpu=x86-64-v3", "--bin blend");
    assert!(
        summary["moves"] == 1 && !summary.to_string().contains("round differently"),
        "{summary}"
    );
}

#[test]
fn a_sum_that_another_compiler_would_reorder_stays_with_the_baselines_if_their_types_agree() {
    if clang().is_none() || !installed(&["gcc"]) {
        return;
    }
    let header = r#"#ifdef __clang__
        enum { COST = 1 };
        #else
        enum { COST = 2 };
        #endif
        typedef struct { char padding[1 + DIFFER * COST]; float *v; char more[8 * DIFFER * COST]; } List;
        float sum(List *list, int *cost);"#;
    let sum = "#include \"list.h\"\nfloat sum(List *list, int *cost) { float s = 0; *cost *= COST;
        #pragma clang loop vectorize_width(4)
        for (int i = 0; i < 64; i++) s += list->v[i]; return s; }";
    let main = r#"#include <stdio.h>
        #include "list.h"
        int main(void) {
            float v[64] = {1e8f};
            for (int i = 1; i < 64; i++) v[i] = 3;
            int cost = COST;
            printf("%a\n", sum(&(List){.v = v}, &cost));
            return printf("cost %d\n", cost) < 0;
        }"#;
    let project = Project::new(&[("list.h", header), ("sum.c", sum), ("main.c", main)]);
    let tune = "*.c --metric 'cost (.)' --only compiler --trials 1 -- -DDIFFER=";
    assert_eq!(project.tune(&format!("{tune}0"))["recipe"]["speedup"], 2.0);
    project.shell("flagtune export --output flagtune && flagtune verify flagtune").succeeds();

    let summary = project.tune(&format!("{tune}1"));
    assert_eq!(summary["recipe"]["speedup"], 1.0);
    assert!(
        summary["recipe"]["not_tried"].to_string().contains("lays out its `List`"),
        "{summary}"
    );
}

#[test]
fn a_macro_of_the_users_may_change_which_functions_are_called() {
    let source = "#include <math.h>\n#include <stdio.h>
        int main(int n, char **v) { printf(\"%.3f\\n\", QUICK ? 1 : cbrt(n)); return !v; }";
    let config = "sources = 'a.c'\nobjective = 'size'\ntrials = 1\nexclude = '*'\nflags = '-lm'\n\
                  [[parameter]]\nname = 'quick'\nflag = '-DQUICK={}'\nvalues = [0, 1]";
    let summary = Project::new(&[("a.c", source), ("flagtune.toml", config)]).tune("");
    assert_eq!(summary["outcome"], "improved", "{summary}");
}

#[test]
fn a_file_is_held_where_a_maths_call_or_a_sum_may_take_another_path() {
    let Some(clang) = clang().filter(|_| installed(&["gcc", "gfortran"])) else { return };
    let root = |first| {
        format!(
            "#include <math.h>\ndouble f(int given, double x) {{ return 2 * cbrt(given ? x : {first}); }}"
        )
    };
    let hidden_sum = "void add(float *, float);\nfloat sum(float *v, int n) { float s = 0;
        #pragma omp simd reduction(+:s)\nfor (int i = 0; i < n; i++) add(&s, v[i]); return s; }";
    let add = format!("void add(float *s, float x) {{ *s += x; }}{SHRINKABLE}");
    let waves = "real(8) :: x(64)\nread *, x\nx = sin(x)\nprint *, x\nend";
    // GCC works out 3 for the root, and the source has that number beside another call.
    let twin = "double g(double x) { double w = 3; if (x > 0) w = exp(x); return w; }";
    let (folded, plain) = (root("3.375") + twin, root("-x"));
    let threaded = "#include <math.h>\nint puts(const char *);
        double f(int given, double x) { double r = cbrt(given ? x + puts(\"a\") : 27);
            if (given) puts(\"b\"); return r; }";
    let plain = format!("{plain} double g(double x) {{ return x > 0 ? cbrt(x) : 2.5; }}");
    let clamped =
        "function share(mode, x)\ny = 0.25\nif (mode == 0) y = x / 3\nif (mode > 0) y = log(x)
        y = max(0.0, y)\nshare = min(1.0, y)\nend\nread *, mode, x\nprint *, share(mode, x)\nend";
    let files =
        [("main.c", &*add), ("folded.c", &folded), ("threaded.c", threaded), ("plain.c", &plain)];
    let more = [("sum.c", hidden_sum), ("waves.f90", waves), ("clamped.f90", clamped)];
    let project = Project::new(&[&files[..], &more].concat());
    let is_held = |file: &str, rest: &str| {
        reason(&project, &format!("{file} --exclude '*' {rest}"), file).is_some()
    };
    assert!(is_held("folded.c", "main.c --compiler gcc -- -lm"));
    assert!(is_held("threaded.c", "main.c --compiler gcc -- -lm"));
    assert!(!is_held("plain.c", "main.c --compiler gcc -- -lm"));
    assert!(is_held("sum.c", &format!("main.c --compiler {clang} -- -fopenmp-simd")));
    assert_eq!(is_held("waves.f90", ""), cfg!(target_arch = "x86_64"));
    assert!(!is_held("clamped.f90", ""), "its 0.25 is the source's own");
}
