//! Building with another order of LLVM's passes.

use flagtune_pipeline::Aim;
use flagtune_toolchain::export::{Format, render};
use flagtune_toolchain::{BuildError, Delta, Edit, repertoire};

use crate::rig::{MAIN, Rig, SUM, Tuning, flags};

/// Code that depends on what a printed pipeline leaves out: a table of addresses, a loop that only
/// `-O3` unrolls, and one with a test that never changes.
const AWKWARD: &str = r#"
    static const char *const names[] = {"one", "two", "three", "four"};
    const char *name(int n) { return names[n]; }
    unsigned mix(unsigned *v, unsigned h) {
        for (int i = 0; i < 32; i++) h = (h ^ v[i]) * 31 + (h >> 7) + v[i + 1];
        return h;
    }
    void fill(int *v, int n, int odd) { for (int i = 0; i < n; i++) v[i] = odd ? v[i] / 3 : i; }"#;

fn clang() -> Option<String> {
    let has_opt = |clang: &String| flagtune_testkit::installed(&[&clang.replace("clang", "opt")]);
    flagtune_testkit::clang().filter(has_opt)
}

fn edits(texts: &[&str]) -> Vec<Edit> {
    texts.iter().map(|text| text.parse().unwrap()).collect()
}

/// A delta in which the loop of `source` is not unrolled.
fn rolled(tuning: &Tuning, source: &str) -> Delta {
    let unit = tuning.program.orderable(&Delta::default(), source).unwrap();
    let passes = unit.passes(&edits(&["drop loop-unroll", "insert sink after gvn"]));
    Delta { passes: [(source.into(), passes)].into(), ..Delta::default() }
}

fn refusal(tuning: &Tuning, delta: &Delta) -> String {
    match tuning.program.orderable(delta, "sum.c").err() {
        Some(BuildError::Refused(why)) => why,
        other => panic!("not refused: {other:?}"),
    }
}

#[test]
fn the_unedited_pipeline_links_to_plain_clangs_program_at_each_level() {
    let Some(clang) = clang() else { return };
    let rig = Rig::new(&[("sum.c", &format!("{SUM}{AWKWARD}")), ("main.c", MAIN)]);
    let tuning = rig.sources(&["sum.c", "main.c"], "-O2 -Werror", Some(&clang));
    for line in ["-O3 -g", "-Oz", "-Os -fno-pic -no-pie", "-mllvm -unroll-count=3"] {
        let plain = flags(line);
        let passes = tuning.program.orderable(&plain, "sum.c").unwrap().passes(&[]);
        let ordered = Delta { passes: [("sum.c".into(), passes)].into(), ..plain.clone() };
        assert_eq!(
            tuning.build(&ordered).image().code,
            tuning.build(&plain).image().code,
            "{line}"
        );
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn opt_is_told_of_the_vector_maths_library() {
    let Some(clang) = clang() else { return };
    let waves =
        "void waves(double *v) { for (int i = 0; i < 999; i++) v[i] = __builtin_sin(v[i]); }";
    let rig = Rig::new(&[("sum.c", &format!("{SUM}{waves}")), ("main.c", MAIN)]);
    let baseline = "-O2 -fno-math-errno -fveclib=libmvec -lm";
    let tuning = rig.sources(&["sum.c", "main.c"], baseline, Some(&clang));
    // A file is orderable only if `opt` reproduces Clang's code, with its vector calls.
    let unit = tuning.program.orderable(&Delta::default(), "sum.c").unwrap();
    assert!(unit.passes(&[]).options.iter().any(|it| it.starts_with("-vector-library=")));
}

#[test]
fn opt_takes_every_pass_and_option_of_the_repertoire() {
    let Some(clang) = clang() else { return };
    let rig = Rig::new(&[("sum.c", SUM), ("main.c", MAIN)]);
    let tuning = rig.sources(&["sum.c", "main.c"], "-O2", Some(&clang));
    let unit = tuning.program.orderable(&Delta::default(), "sum.c").unwrap();
    let passes = repertoire().passes.iter();
    let inserts = passes.clone().map(|(name, _)| format!("insert {name} after indvars"));
    let options = passes.flat_map(|(name, pass)| pass.options.iter().map(move |it| (name, it)));
    let (off, on): (Vec<_>, Vec<_>) =
        options.map(|(name, it)| format!("set {name} {it}")).partition(|it| it.contains(" no-"));
    for texts in [inserts.collect(), on, off] {
        let passes = unit.passes(&edits(&texts.iter().map(String::as_str).collect::<Vec<_>>()));
        let delta = Delta { passes: [("sum.c".into(), passes)].into(), ..Delta::default() };
        assert_eq!(tuning.output(&tuning.build(&delta)), "1026\n");
    }
    for seeds in [Aim::Speed, Aim::Size].map(|aim| repertoire().seeds(aim)) {
        for edit in seeds.opening.iter().chain(seeds.gains.keys()) {
            assert_ne!(
                unit.passes(std::slice::from_ref(edit)).pipeline,
                unit.passes(&[]).pipeline,
                "{edit}"
            );
        }
    }
    let needed =
        edits(&["drop always-inline", "drop coro-split", "drop move-auto-init", "drop sroa"]);
    assert_eq!(unit.passes(&needed).pipeline, unit.passes(&[]).pipeline);
}

#[test]
fn an_edit_that_changes_nothing_shares_the_object_and_a_build_only_links() {
    let Some(clang) = clang() else { return };
    let log = "#!/bin/sh\ncase $* in *-emit-llvm*) echo front ;; *optimised.bc*) echo back ;; esac >> \"$0.log\"\n";
    let rig = Rig::new(&[
        ("sum.c", SUM),
        ("main.c", MAIN),
        ("../cc", &format!("{log}exec {clang} \"$@\"")),
    ])
    .logging("cc.log");
    rig.by_hand("chmod +x ../cc");
    let tuning = rig.sources(&["sum.c", "main.c"], "-O2", rig.path("../cc").to_str());
    let unit = tuning.program.orderable(&Delta::default(), "sum.c").unwrap();
    let idle = unit.compile(&edits(&["drop dse"])).unwrap();
    assert_eq!(idle.code, unit.compile(&[]).unwrap().code);
    assert_eq!(rig.by_hand("cat ../cc.log"), "front\nback\n");

    let smaller = unit.compile(&edits(&["drop loop-unroll", "insert sink after gvn"])).unwrap();
    assert!(smaller.text < unit.plain().text);
    tuning.build(&rolled(&tuning, "sum.c"));
    assert_eq!(rig.by_hand("cat ../cc.log"), "front\nback\nback\n");
}

#[test]
fn a_file_that_needs_clangs_own_passes_is_refused_with_the_reason() {
    let Some(clang) = clang() else { return };
    let rig = Rig::new(&[("sum.c", SUM), ("main.c", MAIN)]);
    let tuning = rig.sources(&["sum.c", "main.c"], "-O2", Some(&clang));
    assert!(refusal(&tuning, &flags("-fsanitize=address")).contains("-fsanitize=address"));
    assert!(refusal(&tuning, &flags("-flto")).contains("link-time"));
    // The compiler proper takes this, and `opt` is never told.
    assert!(refusal(&tuning, &flags("-Xclang -fsanitize=address")).contains("-fsanitize"));
    let both = Delta { flags: vec!["-flto".into()], ..rolled(&tuning, "sum.c") };
    assert!(tuning.try_build(&both).is_err());
}

#[test]
fn the_wrapper_builds_the_same_code_from_one_command_and_meson_and_flags_refuse() {
    let Some(clang) = clang() else { return };
    let rig = Rig::named("it's a project", &[("the sum.c", SUM), ("main.c", MAIN)]);
    let tuning = rig.sources(&["the sum.c", "main.c"], "-O2 -g -Wall -Werror", Some(&clang));
    let delta = rolled(&tuning, "the sum.c");
    tuning.build_both_ways(&delta);
    for format in [Format::Flags, Format::Meson] {
        let error = render(format, &tuning.answer(&delta)).unwrap_err().to_string();
        assert!(error.contains("order of LLVM's passes") && error.contains("wrapper"), "{error}");
    }

    rig.write("flagtune-cc", &render(Format::Wrapper, &tuning.answer(&delta)).unwrap());
    let compile = format!("sh ./flagtune-cc {clang} -O2 -c 'the sum.c'");
    let rule = rig.by_hand(&format!("{compile} -MMD && cat 'the sum.d'"));
    assert_eq!(rule, "the\\ sum.o: the\\ sum.c\n");
    assert_eq!(rig.by_hand("ls the*"), "the sum.c\nthe sum.d\nthe sum.o\n");
    let checked = rig.by_hand(&format!("{compile} -fsanitize=address 2>&1 && nm 'the sum.o'"));
    assert!(checked.contains("keeps Clang's own passes") && checked.contains("__asan_report"));
}

#[test]
fn make_and_cmake_exports_carry_the_pass_order() {
    let Some(clang) = clang().filter(|_| flagtune_testkit::installed(&["make", "cmake"])) else {
        return;
    };
    let makefile = format!("CC = {clang}\nCFLAGS = -O2\napp: src/sum.o main.o\n\t$(CC) $^ -o $@\n");
    let list = "cmake_minimum_required(VERSION 3.19)\nset(CMAKE_C_COMPILER_WORKS ON)\nproject(app C)\n\
                add_executable(app src/sum.c main.c)\n";
    let cmake = format!(
        "cmake -B out -DCMAKE_C_COMPILER={clang} -DCMAKE_BUILD_TYPE=Release && cmake --build out"
    );
    for (file, build, run) in
        [(("Makefile", &*makefile), "make", "./app"), (("CMakeLists.txt", list), &cmake, "out/app")]
    {
        let rig = Rig::new(&[file, ("src/sum.c", SUM), ("main.c", MAIN)]);
        let tuning = rig.project(build, run);
        tuning.build_both_ways(&rolled(&tuning, "src/sum.c"));
    }
}
