//! Memory, linking, layout and OpenMP. Each program prints a cost in place of a time.

use flagtune_testkit::{clang, installed, skip};
use serde_json::Value;

use crate::support::{Project, rejected};

const TUNE: &str = "--metric 'cost (\\d+)' --trials 1";

/// It fills a heap of 32 MB and gives it back, some times over. `COST` may use its `faults`.
const CHURN: &str = r#"#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
char *volatile blocks[512];
int main(void) {
    for (int round = 0; round < 6; round++) {
        for (int i = 0; i < 512; i++) memset(blocks[i] = malloc(65536), 1, 65536);
        for (int i = 0; i < 512; i++) free(blocks[i]);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    long faults = usage.ru_minflt;
    return printf("done\ncost %d\n", COST) < 0;
}"#;

fn churning(cost: &str) -> Project {
    Project::new(&[("a.c", &CHURN.replace("COST", cost))])
}

/// The kind and the text of the recipe's only step, which must halve the cost.
fn only_step(summary: &Value) -> [&str; 2] {
    let [step] = &summary["recipe"]["steps"].as_array().unwrap()[..] else { panic!("{summary}") };
    assert_eq!(step["speedup"], 2.0, "{summary}");
    ["kind", "what"].map(|key| step[key].as_str().unwrap())
}

/// Runs a command in a copy that has the sources and the export, and no study.
fn in_clone(project: &Project, line: &str) -> crate::support::Ran {
    let copy =
        "flagtune export --output flagtune >&2 && rm -rf \"$OUTSIDE\"/* && cp -R * \"$OUTSIDE\"";
    project.shell(&format!("{copy} && cd \"$OUTSIDE\" && {line}"))
}

/// Runs a command with every program on `PATH` but those that match a pattern.
fn without_tool(project: &Project, pattern: &str, line: &str) -> crate::support::Ran {
    let bin = "\"$OUTSIDE\"/bin";
    project.shell(&format!(
        "mkdir {bin} && ln -s /usr/bin/* \"$(command -v flagtune)\" {bin} && rm -f {bin}/{pattern} \
         && PATH={bin} {line}"
    ))
}

#[test]
fn a_memory_setting_reaches_only_the_program_and_is_exported_as_a_launcher() {
    let project = churning("faults > 20000 ? 2 : 1");
    let run = "--run '{exe} && echo \"$(printenv GLIBC_TUNABLES)\"'";
    let summary = project.tune(&format!("a.c {run} {TUNE} --only memory"));
    assert_eq!((only_step(&summary)[0], &summary["speedup"]), ("memory", &1.0.into()));
    project.shell("flagtune status").says("flagtune/run").says("peak memory");
    in_clone(&project, "flagtune verify && cc a.c && flagtune/run ./a.out")
        .succeeds()
        .says("cost 1");
    in_clone(&project, "grep -c ^glibc flagtune/recipe.toml").succeeds();
    in_clone(&project, "sed -i /^export/d flagtune/run && flagtune verify")
        .exits(1)
        .says("no longer measurably beats");

    // A workload that has taken up the launcher is measured without it.
    let again = project.tune(&format!("a.c --run 'flagtune/run {{exe}}' {TUNE} --only memory"));
    assert_eq!(only_step(&again)[0], "memory");
    let idle =
        "flagtune export --output flagtune --without memory && cc a.c && flagtune/run ./a.out";
    project.shell(idle).succeeds().says("cost 2");
}

#[test]
fn an_export_without_the_memory_setting_keeps_the_profile() {
    if !installed(&["gcc"]) {
        return;
    }
    let lacks_profile = r#"system("grep -q 'fprofile-[u]se' /proc/$PPID/exe")"#;
    let project = churning(&format!("(faults > 20000 ? 2 : 1) * ({lacks_profile} ? 3 : 1)"));
    let build = "gcc -O2 -frecord-gcc-switches a.c -o app";
    let options = format!("{TUNE} --compiler gcc --only pgo,memory");
    let summary = project.tune(&format!("--build '{build}' --run ./app {options}"));
    assert_eq!(summary["recipe"]["speedup"], 6.0, "{summary}");
    let export = "flagtune export --output flagtune --without memory";
    project.shell(&format!("{export} && flagtune/flagtune-cc {build} && ./app")).says("cost 2");
}

#[test]
fn a_setting_that_needs_far_more_memory_is_rejected_unless_a_limit_allows_it() {
    let wasteful =
        r#"getenv("GLIBC_TUNABLES") ? !!memset(*blocks = malloc(1 << 26), 1, 1 << 26) : 2"#;
    let (project, tune) = (churning(wasteful), format!("a.c {TUNE} --only memory"));
    let summary = project.tune(&tune);
    assert!(rejected(&summary, "limit") > 0 && summary["recipe"]["speedup"] == 1.0, "{summary}");
    project.shell("flagtune status").says("--limit memory=");
    assert_eq!(only_step(&project.tune(&format!("{tune} --limit memory=9x")))[0], "memory");
}

const HALF_WITH_MIMALLOC: &str = r#"dlsym(RTLD_DEFAULT, "mi_version") ? 1 : 2"#;

fn has_mimalloc(project: &Project) -> bool {
    let has_it = project.shell("LD_PRELOAD=libmimalloc.so.2 /bin/true").stderr.is_empty();
    if !has_it {
        skip("mimalloc is not installed");
    }
    has_it
}

#[test]
fn another_allocator_is_shown_with_its_price_and_wins_once_it_is_allowed() {
    let project = churning(HALF_WITH_MIMALLOC);
    if !has_mimalloc(&project) {
        return;
    }
    let tune = format!("a.c {TUNE} --only memory --limit memory=9x");
    let summary = project.tune(&format!("{tune} -- -ldl"));
    assert_eq!(summary["recipe"]["speedup"], 1.0);
    if flagtune_measure::Counter::TaskClock.is_available() {
        project.shell("flagtune status").says("with --allow allocator: about 2.00x (mimalloc");
    }
    let summary = project.tune(&format!("{tune} --allow allocator -- -ldl"));
    assert_eq!(only_step(&summary), ["memory", "mimalloc"]);
    in_clone(&project, "flagtune verify && flagtune/flagtune-cc cc a.c -ldl && ./a.out")
        .succeeds()
        .says("cost 1");
    in_clone(&project, "flagtune/flagtune-cc cc -fPIC -shared a.c && ! grep -q mimalloc a.out")
        .succeeds();
}

#[test]
fn a_wider_build_with_cmake_or_meson_gives_its_library_no_allocator() {
    if !installed(&["cmake", "meson", "ninja"]) {
        return;
    }
    let cmake = "cmake_minimum_required(VERSION 3.19)\nproject(app C)\nadd_executable(app a.c)
        target_link_libraries(app dl)\nadd_library(extra SHARED EXCLUDE_FROM_ALL extra.c)";
    let meson = "project('app', 'c')\nexecutable('app', 'a.c', link_args: '-ldl')
        shared_library('extra', 'extra.c', build_by_default: false)";
    for (file, text, configure, export) in [
        (
            "CMakeLists.txt",
            cmake,
            "cmake -GNinja -DCMAKE_BUILD_TYPE=Release -B out",
            "-DCMAKE_PROJECT_INCLUDE=\"$PWD\"/flagtune/flagtune.cmake",
        ),
        (
            "meson.build",
            meson,
            "meson setup --buildtype release out",
            "--native-file flagtune/flagtune.ini",
        ),
    ] {
        let program = CHURN.replace("COST", HALF_WITH_MIMALLOC);
        let project = Project::new(&[("a.c", &program), ("extra.c", "int extra;"), (file, text)]);
        if !has_mimalloc(&project) {
            return;
        }
        let options = format!("{TUNE} --only memory --limit memory=9x --allow allocator");
        project.tune(&format!("--build '{configure} && ninja -C out' --run out/app {options}"));
        let build = format!("{configure} {export} && ninja -C out app libextra.so");
        in_clone(&project, &format!("{build} && ! grep -q mimalloc out/libextra.so && out/app"))
            .succeeds()
            .says("cost 1");
    }
}

#[test]
fn openmps_threads_are_bound_by_default_and_counted_only_if_rounding_is_allowed() {
    if !installed(&["gcc"]) {
        return;
    }
    let source = r#"#include <omp.h>
        #include <stdio.h>
        int main(void) {
            int chunk, cost = omp_get_proc_bind() == omp_proc_bind_spread ? 2 : 4;
            omp_sched_t schedule;
            omp_get_schedule(&schedule, &chunk);
            return printf("done\ncost %d\n", (schedule & 7) == omp_sched_guided ? cost / 2 : cost) < 0;
        }"#;
    let project = Project::new(&[("a.c", source)]);
    let tune = format!("a.c {TUNE} --compiler gcc --only runtime");
    let summary = project.tune(&format!("{tune} -- -fopenmp"));
    assert_eq!(only_step(&summary), ["runtime", "threads bound to cores (spread)"]);
    in_clone(&project, "flagtune verify").succeeds();
    let summary = project.tune(&format!("{tune} --allow rounding -- -fopenmp"));
    assert_eq!(summary["recipe"]["speedup"], 4.0, "{summary}");
    project.shell(&format!("flagtune tune {tune} -- -lgomp")).exits(2).says("does not use OpenMP");
}

#[test]
fn a_library_binds_its_own_calls_only_if_interposition_is_allowed() {
    let library = "int cost(void) { return 1; }
        int work(void) { for (volatile int i = 0; i < 100000000; i++); return cost(); }";
    let main = r#"int printf(const char *, ...), work(void);
        int cost(void) { return 2; }
        int main(void) { return printf("done\ncost %d\n", work()) < 0; }"#;
    let project = Project::new(&[("work.c", library), ("main.c", main)]);
    let build = "cc -O2 -fPIC -shared work.c -o libwork.so && cc -O2 main.c -L. -lwork -o app";
    let tune = format!("--build '{build}' --run 'LD_LIBRARY_PATH=. ./app' {TUNE} --only link");
    assert_eq!(project.tune(&tune)["recipe"]["speedup"], 1.0);
    let summary = project.tune(&format!("{tune} --allow interposition,static"));
    project.shell("flagtune status").says("static linking: the build makes a shared library");
    assert_eq!((only_step(&summary)[0], &summary["speedup"]), ("link", &2.0.into()));
    in_clone(&project, "flagtune verify").succeeds();
}

#[test]
fn a_program_is_linked_statically_only_if_that_is_allowed_and_it_loads_nothing() {
    let source = r#"#include <dlfcn.h>
        #include <math.h>
        #include <stdio.h>
        #include <sys/auxv.h>
        int main(int count, char **words) {
            if (count > 9) LOAD;
            return printf("%a\ncost %d\n", exp(count), getauxval(AT_BASE) ? 2 : 1) < 0;
        }"#;
    let project = Project::new(&[("a.c", &source.replace("LOAD", "puts(*words)"))]);
    if project.shell("cc -static-pie a.c -lm -o \"$OUTSIDE\"/a").status != Some(0) {
        return skip("the C library cannot be linked statically");
    }
    let tune = |allow| project.tune(&format!("a.c {TUNE} --only link {allow} -- -lm -ldl"));
    assert_eq!(tune("")["recipe"]["speedup"], 1.0);
    let summary = tune("--allow static");
    assert!(matches!(only_step(&summary), ["link", "-static" | "-static-pie"]), "{summary}");
    in_clone(&project, "flagtune verify").succeeds();

    project.write("a.c", &source.replace("LOAD", "dlopen(*words, RTLD_NOW)"));
    let summary = tune("--allow static");
    assert!(rejected(&summary, "build") > 0 && summary["recipe"]["speedup"] == 1.0, "{summary}");
}

#[test]
fn thin_lto_with_lld_is_tried_where_full_lto_pays() {
    let Some(clang) = clang().filter(|_| installed(&["ld.lld-19"])) else { return };
    let main = r#"#include <stdio.h>
        #include <stdlib.h>
        int is_inlined(void *frame);
        int main(void) {
            int cost = system("grep -q 'Linker: .*LL[D] [0-9]' /proc/$PPID/exe") ? 4 : 2;
            return printf("done\ncost %d\n", cost >> is_inlined(__builtin_frame_address(0))) < 0;
        }"#;
    let other = "int is_inlined(void *frame) { return frame == __builtin_frame_address(0); }";
    let project = Project::new(&[("main.c", main), ("other.c", other)]);
    let summary = project.tune(&format!("main.c other.c {TUNE} --compiler {clang} --only lto"));
    assert_eq!(summary["recipe"]["steps"][0]["what"], "-flto=thin -fuse-ld=lld", "{summary}");
    in_clone(&project, "flagtune verify").succeeds();
}

/// BOLT moves the code to beyond the data. The program also throws, and counts its callers.
const REORDERED: &str = r#"#include <cstdio>
#include <execinfo.h>
#include <stdexcept>
int data = 1;
[[gnu::noinline]] int depth(int i) {
    void *callers[16];
    if (i % 100 == 99) throw std::runtime_error("rare");
    return backtrace(callers, 16) + data;
}
int main() {
    long sum = 0;
    for (int i = 0; i < 1000; i++) try { sum += depth(i); } catch (std::exception &) { sum += 1000; }
    return std::printf("%ld\ncost %d\n", sum, (char *)depth > (char *)&data ? 1 : 2) < 0;
}"#;

#[test]
fn a_layout_needs_leave_and_bolt_and_is_applied_by_the_exported_build() {
    if !installed(&["g++", "make"]) {
        return;
    }
    let makefile = "app: a.cpp\n\tg++ -O2 -g -Werror a.cpp && strip -g a.out && mv a.out app\n";
    let project = Project::new(&[("a.cpp", REORDERED), ("Makefile", makefile)]);
    let tune = format!("--build make --run ./app {TUNE} --only layout");
    without_tool(&project, "*bolt*", &format!("flagtune tune {tune} --allow layout"))
        .exits(2)
        .says("llvm-bolt is not installed");
    if !installed(&["llvm-bolt-19"]) {
        return;
    }
    project.shell(&format!("flagtune tune {tune}")).exits(2).says("needs --allow layout");
    let summary = project.tune(&format!("{tune} --allow layout"));
    assert_eq!((only_step(&summary)[0], &summary["speedup"]), ("layout", &1.0.into()));
    in_clone(&project, "flagtune verify").succeeds();
    for build in [
        "touch app.layout && flagtune/flagtune-cc make && test -e app.layout",
        "make -f Makefile -f flagtune/flagtune.mk && flagtune/layout app",
        "g++ -O2 a.cpp -Wl,--emit-relocs -o app && flagtune/layout app",
    ] {
        in_clone(&project, &format!("{build} && ./app")).succeeds().says("cost 1");
    }
    let edit = "sed -i 's/i % 100 == 99/i > 500 \\&\\& i % 7 == 3/' a.cpp";
    in_clone(&project, &format!("{edit} && flagtune/flagtune-cc make && ./app"))
        .succeeds()
        .says("stale");

    project.write("Makefile", &makefile.replace("strip -g", "strip"));
    project
        .shell(&format!("flagtune tune {tune} --allow layout"))
        .exits(2)
        .says("the build strips");
    let summary = project.tune(&format!("a.cpp {TUNE} --only layout --allow layout"));
    assert_eq!(only_step(&summary)[0], "layout");
    in_clone(&project, "flagtune/flagtune-cc g++ -O3 a.cpp -o b && ./b").succeeds().says("cost 1");
}
