//! `flagtune profile`.

use flagtune::Study;
use flagtune_testkit::{clang, installed};
use serde_json::Value;

use crate::support::Project;

const KERNELS: &str = include_str!("kernels.c");

/// A balance of 0.5, so that bounds do not depend on the machine that runs the tests.
const MACHINE: &str = "--peak-gflops 10 --peak-bandwidth 20";

/// Does floating-point work in a shared library, from a thread and from a child process.
const SPREAD: [(&str, &str); 3] = [
    (
        "lib/grid.cpp",
        "#include <vector>
        namespace grid {
        void relax(std::vector<float> &to, const std::vector<float> &from) {
            for (std::size_t i = 1; i + 1 < from.size(); i++)
                to[i] = 0.25f * (from[i - 1] + from[i + 1]);
        } }",
    ),
    (
        "main.cpp",
        "#include <sys/wait.h>\n#include <thread>\n#include <unistd.h>\n#include <vector>
        namespace grid { void relax(std::vector<float> &, const std::vector<float> &); }
        static std::vector<float> a(4000), b(4000);
        #define WORK(name, rounds) \\
            __attribute__((noinline)) void name() { for (int i = 0; i < rounds; i++) grid::relax(a, b); }
        WORK(in_thread, 300000) WORK(in_child, 100000)
        int main() {
            if (fork() == 0) return in_child(), 0;
            wait(nullptr);
            std::thread(in_thread).join();
        }",
    ),
    (
        "Makefile",
        "app: main.cpp libgrid.so\n\tg++ -O2 -pthread main.cpp -L. -lgrid '-Wl,-rpath,$$ORIGIN' -s -o app\n\
         libgrid.so: lib/grid.cpp\n\tcd lib && g++ -O3 -fPIC -shared grid.cpp -o ../libgrid.so\n",
    ),
];

#[track_caller]
fn profile(project: &Project, arguments: &str) -> Value {
    project.shell(&format!("flagtune profile --json {MACHINE} {arguments}")).succeeds().json()
}

#[track_caller]
fn function<'a>(profile: &'a Value, name: &str) -> &'a Value {
    let found = profile["functions"].as_array().unwrap().iter().find(|it| it["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {profile:#}"))
}

/// The hottest loop of a function, as `file:line flops bytes bound`.
#[track_caller]
fn hottest_loop(profile: &Value, name: &str) -> String {
    let found = &function(profile, name)["loops"][0];
    assert!(found.is_object(), "no loop of {name} in {profile:#}");
    let [file, bound] = ["file", "bound"].map(|key| found[key].as_str().unwrap());
    let [line, flops, bytes] = ["line", "flops", "bytes"].map(|key| found[key].as_f64().unwrap());
    format!("{file}:{line} {flops} {bytes} {bound}")
}

fn counts_the_kernels(compiler: &str) {
    let project = Project::new(&[("my kernels.c", KERNELS)]);
    let before = project.contents();
    let profile =
        profile(&project, &format!("'my kernels.c' --threshold 1% --compiler {compiler}"));
    for (name, counts) in [
        ("triad", "2 24 memory"),
        ("polynomial", "14 16 compute"),
        ("product", "2 24 memory"),
        ("scramble", "0 0 integer"),
    ] {
        let line =
            1 + KERNELS.lines().position(|it| it.contains(&format!("/* {name} */"))).unwrap();
        assert_eq!(hottest_loop(&profile, name), format!("my kernels.c:{line} {counts}"));
        assert_eq!(function(&profile, name)["callers"][0]["name"], "main");
    }
    let advice = function(&profile, "product")["loops"][0]["advice"].as_array().unwrap();
    assert!(advice.iter().any(|advice| advice["kind"] == "interchange"), "{advice:?}");
    assert_eq!(project.contents(), before);
}

#[test]
fn loops_are_counted_and_judged_through_gcc() {
    if installed(&["gcc"]) {
        counts_the_kernels("gcc");
    }
}

#[test]
fn loops_are_counted_and_judged_through_clang() {
    if let Some(clang) = clang() {
        counts_the_kernels(&clang);
    }
}

#[test]
fn time_is_followed_into_threads_children_and_shared_libraries() {
    if !installed(&["make", "g++"]) {
        return;
    }
    let profile = profile(&Project::new(&SPREAD), "--build make --run ./app");
    assert_eq!(hottest_loop(&profile, "grid::relax"), "lib/grid.cpp:4 2 12 memory");
    let relax = function(&profile, "grid::relax");
    assert!(relax["share"].as_f64() > Some(0.8) && relax["image"] == "libgrid.so", "{relax:#}");
    let callers = [0, 1].map(|index| &relax["callers"][index]["name"]);
    assert_eq!(callers, ["in_thread", "in_child"]);
}

#[test]
fn a_fortran_loop_is_found_in_a_file_that_uses_a_module() {
    if !installed(&["gfortran"]) {
        return;
    }
    let solver = "module solver\nuse sizes\ncontains\nsubroutine axpy(y, x)\nreal(8) :: y(n), x(n)\n\
                  do i = 1, n\ny(i) = y(i) + 0.5d0 * x(i)\nend do\nend subroutine\nend module\n";
    let main = "program p\nuse solver\nreal(8) :: x(n) = 1, y(n) = 0\ndo j = 1, 400000\n\
                call axpy(y, x)\nend do\nprint *, y(1)\nend program\n";
    let sizes = "module sizes\ninteger, parameter :: n = 2000\nend module\n";
    let project = Project::new(&[("a.f90", main), ("solver.f90", solver), ("sizes.f90", sizes)]);
    let profile = profile(&project, "a.f90 solver.f90 sizes.f90");
    assert_eq!(hottest_loop(&profile, "solver::axpy"), "solver.f90:6 2 24 memory");
    assert_eq!(function(&profile, "solver::axpy")["loops"][0]["trips"], 2000);
}

#[test]
fn a_loop_is_found_in_a_crate_that_strips_its_program() {
    let library = "#[inline(never)]
        pub fn scale(to: &mut [f64], from: &[f64]) {
            for (to, from) in to.iter_mut().zip(from) {
                *to = from * 3.0;
            }
        }
        #[inline(never)]
        pub fn row(c: &mut [Vec<f64>], a: &[Vec<f64>], b: &[Vec<f64>], n: usize) {
            for j in 0..n {
                for k in 0..n {
                    c[1][j] += a[1][k] * b[k][j];
                }
            }
        }
        pub const VERSION: &str = env!(\"CARGO_PKG_VERSION\");";
    let main = "fn main() {
            let (mut a, b) = (vec![0.0; 2000], vec![1.0; 2000]);
            (0..500_000).for_each(|_| app::scale(std::hint::black_box(&mut a), &b));
            let [mut c, m] = [0.0, 1.0].map(|it| vec![vec![it; 100]; 100]);
            (0..10_000).for_each(|_| app::row(&mut c, &m, &m, std::hint::black_box(100)));
        }";
    let manifest = "[package]\nname = 'app'\nedition = '2024'\n[profile.release]\nstrip = true\n";
    let files = [("Cargo.toml", manifest), ("src/lib.rs", library), ("src/main.rs", main)];
    let profile = profile(&Project::new(&files), "--bin app");
    assert_eq!(hottest_loop(&profile, "app::scale"), "src/lib.rs:3 1 16 memory");
    // Most of these samples land on an instruction that has no line.
    let row = function(&profile, "app::row");
    let [whole, inner] = [row, &row["loops"][0]].map(|it| it["share"].as_f64().unwrap());
    assert!(row["loops"][0]["line"] == 10 && inner > 0.8 * whole, "{row:#}");
}

#[test]
fn a_loop_is_found_where_lto_inlined_it_from_another_file() {
    let sum = "double sum(const double *a, int n) {\ndouble s = 0;\nfor (int i = 0; i < n; i++)\n\
               s += a[i];\nreturn s;\n}";
    let main = "double sum(const double *, int), a[1000];\nint main(int n, char **v) {\n\
                for (int i = 0; i < 200000; i++) a[i % 1000] = sum(a, 999 + n);\nreturn a[5] > 1;\n}";
    let project = Project::new(&[("main.c", main), ("sum.c", sum)]);
    let profile = profile(&project, "main.c sum.c -- -O2 -flto");
    assert_eq!(hottest_loop(&profile, "main"), "sum.c:3 1 8 memory");
}

#[test]
fn a_standard_algorithms_loop_is_at_the_line_that_calls_it() {
    if !installed(&["g++"]) {
        return;
    }
    let source = "#include <numeric>\ndouble a[1000];\nint main(int n, char **) {
        for (int i = 0; i < 200000; i++)
            a[i % 1000] = std::accumulate(a, a + 999 + n, 0.0);
        return a[5] > 1; }";
    let profile = profile(&Project::new(&[("a.cpp", source)]), "a.cpp");
    assert_eq!(hottest_loop(&profile, "main"), "a.cpp:5 1 8 memory");
}

#[test]
fn time_in_a_library_is_traced_to_the_line_that_calls_it() {
    let source = "#include <string.h>\nchar text[1 << 16];\nint main(void) {
        for (int i = 0; i < 400000; i++)
            text[0] = memchr(text + 1, 1 + i % 2, sizeof text - 1) != 0;
        return text[0]; }";
    let profile = profile(&Project::new(&[("a.c", source)]), "a.c");
    let caller = &profile["functions"][0]["callers"][0];
    assert!(
        caller["name"] == "main" && caller["file"] == "a.c" && caller["line"] == 5,
        "{profile:#}"
    );
}

#[test]
fn a_study_has_the_profile_of_its_own_program_only() {
    let project = Project::new(&[("a.c", &KERNELS.replace("round < 500", "round < 100"))]);
    let kept = || Study::open(&project.path(".flagtune")).unwrap().profile().unwrap();
    let tune = || project.tune("a.c --objective size --trials 1 --budget 100s");
    let printed = project.shell("flagtune profile a.c").succeeds().says("loop at a.c:");
    printed.says("called by main").says("Gflop/s; ");
    tune();
    let profile = kept().unwrap();
    assert!(profile.peaks().unwrap().balance() > 0.0 && !profile.functions[0].loops.is_empty());

    // The code is the same, but every line has moved.
    project.shell("sed -i '1i\\\\' a.c").succeeds();
    tune();
    assert!(kept().is_none_or(|profile| profile.roofline.is_none()));

    let file = project.path(".flagtune/profile.json");
    std::fs::write(file, "{\"format\": 2}").unwrap();
    let error = Study::open(&project.path(".flagtune")).unwrap().profile().unwrap_err();
    assert!(error.to_string().contains("from a newer flagtune"), "{error}");
}

#[test]
fn a_program_that_only_waits_is_said_to() {
    let source = "#include <unistd.h>\nint main(void) {\n\
                  for (volatile int i = 0; i < 9000000; i++) {}\nreturn usleep(900000); }";
    let project = Project::new(&[("a.c", source)]);
    project.shell(&format!("flagtune profile a.c {MACHINE}")).succeeds().says("waiting");
}

#[test]
fn a_threshold_or_a_machine_that_makes_no_sense_is_refused() {
    let project = Project::new(&[("a.c", "int main(void) { return 0; }")]);
    for (arguments, cause) in [
        ("--threshold 10", "such as 5%"),
        ("--peak-gflops 100", "give both"),
        ("--peak-gflops 1e13 --peak-bandwidth 1", "must be from"),
        ("--peak-gflops 1 --peak-bandwidth 0", "must be from"),
    ] {
        project.shell(&format!("flagtune profile a.c {arguments}")).exits(2).says(cause);
    }
}
