use std::collections::BTreeMap;
use std::time::Duration;

use flagtune_testkit::installed;
use flagtune_toolchain::{BuildError, Compiler, Delta};

use crate::rig::{
    MAIN, Rig, SUM, Tuning, compilers, flags, lto, prefix_of, sources_subject, words,
};

const TWO: [(&str, &str); 2] = [("main.c", MAIN), ("sum.c", SUM)];

#[test]
fn a_candidate_has_the_code_of_the_same_command_by_hand() {
    let root = "#include <math.h>\ndouble root(double x) { return cbrt(x); }";
    for (compiler, mount) in compilers().into_iter().zip([true, false]) {
        let files = [("main.c", MAIN), ("a/it's é.c", SUM), ("b $x/it's é.c", root)];
        let rig = Rig::named("odd \"name\"", &files).mounting(mount);
        let baseline = "-O2 -g -Werror -Wl,--as-needed -L. -lm";
        let before = rig.snapshot();
        let tuning = rig.sources(&files.map(|(path, _)| path), baseline, Some(&compiler));
        let tuned = ["-O1 -fno-unroll-loops", "-ffast-math", &format!("-Os {}", lto(&compiler))];
        let built = tuned.map(|tuned| tuning.build(&flags(tuned)));
        assert_eq!(rig.snapshot(), before);
        for (tuned, built) in tuned.iter().zip(&built) {
            rig.by_hand(&format!("{compiler} main.c a/*.c b*/*.c {baseline} {tuned}"));
            assert_eq!(built.image().code, rig.code("a.out"), "{compiler} {tuned}");
            assert_ne!(built.image().code, tuning.program.baseline().image().code);
            assert_eq!(tuning.output(built), "1026\n");
        }
    }
}

/// A compiler that logs the output of each compile and link.
fn logged(rig: &Rig) -> (String, impl Fn() -> String) {
    let log = rig.path("../log").display().to_string();
    let script = format!(
        "#!/bin/sh\nfor last; do :; done\ncase $* in *' -o '*) basename \"$last\" >> {log}; esac\n\
         exec cc \"$@\""
    );
    rig.write("../logging", &script);
    rig.by_hand("chmod +x ../logging");
    let drain = move || rig.by_hand("sort ../log | xargs; : > ../log").trim().to_owned();
    (rig.path("../logging").display().to_string(), drain)
}

#[test]
fn only_changed_units_compile_and_only_changed_objects_link() {
    let rig = Rig::new(&TWO).logging("log");
    let (compiler, steps) = logged(&rig);
    let tuning = rig.sources(&["main.c", "sum.c"], "-O2 -g", Some(&compiler));
    assert_eq!(steps(), "main.o program sum.o");

    let files = BTreeMap::from([("sum.c".into(), words("-O0"))]);
    let one_file = Delta { files, ..Delta::default() };
    tuning.build(&one_file);
    assert_eq!(steps(), "program sum.o");
    assert_eq!(tuning.build(&one_file).work(), Duration::ZERO);

    // The first candidate's objects differ from the baseline's in having no debug information.
    tuning.build(&flags("-fno-math-errno"));
    assert_eq!(steps(), "main.o program sum.o");
    tuning.build(&flags("-fno-trapping-math"));
    assert_eq!(steps(), "main.o sum.o");
    tuning.build(&flags("-Wl,-z,now"));
    assert_eq!(steps(), "program");
}

#[test]
fn a_warm_cache_knows_the_dependencies_and_notices_a_change_to_any() {
    let main = r#"
        #include <stdio.h>
        #include "outside.h"
        #ifdef __OPTIMIZE_SIZE__
        #include "small.h"
        #endif
        __asm__(".data\n text: .incbin \"text.txt\"\n .byte 0\n .text");
        extern char text[];
        int main(void) { printf("%d %s", VALUE, text); }"#;
    for mount in [true, false] {
        let rig = Rig::new(&[
            ("main.c", main),
            ("text.txt", "text"),
            ("small.h", "#undef VALUE\n#define VALUE 2"),
            ("../include/outside.h", "#define VALUE 1"),
            ("unread.h", ""),
        ])
        .mounting(mount);
        let expected = ["../include/outside.h", "main.c", "text.txt"]
            .map(|file| rig.path(file).canonicalize().unwrap());
        let session = || {
            let tuning = rig.sources(&["main.c"], "-O2 -I../include", None);
            let mut dependencies = tuning.program.facts().dependencies.clone();
            // The headers of a compiler that is not the system's count too.
            dependencies.retain(|it| it.starts_with("/usr") || !it.starts_with(prefix_of("cc")));
            assert_eq!(dependencies, expected.clone().into());
            assert!(tuning.program.facts().units[0].build_time > Duration::ZERO);
            tuning.output(&tuning.build(&flags("-Os")))
        };
        assert_eq!([session(), session()], ["2 text", "2 text"]);
        rig.write("small.h", "#undef VALUE\n#define VALUE 3");
        assert_eq!(session(), "3 text");
        rig.write("text.txt", "new");
        assert_eq!(session(), "3 new");
    }
}

#[test]
fn a_second_run_compiles_nothing() {
    let rig = Rig::new(&TWO).logging("log");
    let (compiler, steps) = logged(&rig);
    drop(rig.sources(&["main.c", "sum.c"], "-O2", Some(&compiler)));
    steps();
    drop(rig.sources(&["main.c", "sum.c"], "-O2", Some(&compiler)));
    assert_eq!(steps(), "program");
}

#[test]
fn parameters_replace_their_defaults_without_a_warning() {
    let main = "#include <stdio.h>\nint main(void) { printf(\"%d %s\", TILE, NAME); }";
    for compiler in compilers() {
        let rig = Rig::new(&[("main.c", main)]);
        let mut context = rig.context();
        context.baseline_flags = words("-DTILE=8");
        context.parameters.insert("name".into(), "a".into());
        let subject =
            sources_subject(&["main.c"], r#"-O2 -Werror -DNAME="{name}""#, Some(&compiler));
        let tuning = Tuning::new(&subject, context).unwrap();
        assert_eq!(tuning.output(&tuning.program.baseline()), "8 a");
        let parameters = BTreeMap::from([("name".into(), "b c".into())]);
        let built = tuning.build(&Delta { parameters, ..flags("-DTILE=16") });
        assert_eq!(tuning.output(&built), "16 b c");
    }
}

#[test]
fn a_failure_carries_the_compilers_message_and_a_full_disk_is_not_blamed_on_flags() {
    let rig = Rig::new(&[TWO[0], TWO[1], ("full.h", "#error No space left on device")]);
    let tuning = rig.sources(&["main.c", "sum.c"], "-O2 -Werror", None);
    let warned = tuning.try_build(&flags("-Wunused-parameter")).unwrap_err();
    assert!(matches!(&warned, BuildError::Failed { message, .. } if message.contains("argv")));
    let full = tuning.try_build(&flags("-include full.h")).unwrap_err();
    assert!(matches!(full, BuildError::Io { .. }), "{full}");
    rig.supervisor.cancel();
    assert!(matches!(tuning.try_build(&flags("-O1")), Err(BuildError::Cancelled)));
}

#[test]
fn another_compiler_builds_what_it_would_by_hand() {
    let Some(clang) = flagtune_testkit::clang() else { return };
    let rig = Rig::new(&TWO);
    let tuning = rig.sources(&["main.c", "sum.c"], "-O2 -Werror", None);
    let compiler = Some(Compiler::detect(&clang, &rig.supervisor).unwrap());
    let built = tuning.build(&Delta { compiler, ..flags("-mllvm -unroll-count=3") });
    rig.by_hand(&format!("{clang} main.c sum.c -O2 -mllvm -unroll-count=3"));
    assert_eq!(built.image().code, rig.code("a.out"));
}

#[test]
fn fortran_modules_compile_in_order_beside_c_and_cxx() {
    if !installed(&["gfortran", "g++"]) {
        return;
    }
    let files = [
        (
            "main.f90",
            "program p\n use upper\n interface\n integer function three() bind(c)\n end function\n\
             end interface\n print '(i0)', twice + three()\nend",
        ),
        ("upper.f90", "module upper\n include 'uses.inc'\n integer, parameter :: twice = 2*n\nend"),
        ("lower.F90", "module lower\n integer, parameter :: n = VALUE\nend"),
        (
            "three.cpp",
            "extern \"C\" int one();\nextern \"C\" int three() { return *new int(2) + one(); }",
        ),
        ("one.c", "int one(void) { int class = 1; return class; }"),
    ];
    let rig = Rig::new(&files);
    rig.write("uses.inc", "use lower\n");
    rig.by_hand("gfortran -c -DVALUE=999 lower.F90");
    let before = rig.snapshot();
    let sources = files.map(|(path, _)| path);
    let tuning = rig.sources(&sources, "-O0 -DVALUE=1 -std=c++17", None);
    assert_eq!(tuning.output(&tuning.program.baseline()), "5\n");
    assert_eq!(tuning.output(&tuning.build(&flags("-DVALUE=10"))), "23\n");
    assert!(tuning.program.facts().dependencies.contains(&rig.path("uses.inc")));
    assert_eq!(rig.snapshot(), before);
}

#[test]
fn a_very_long_command_keeps_its_quotes_and_spaces() {
    let rig = Rig::new(&[("main.c", "#include <stdio.h>\nint main(void) { printf(TEXT); }")]);
    let tuning = rig.sources(&["main.c"], r#"-O2 -DTEXT="a""#, None);
    let mut flags: Vec<_> = (0..400).map(|n| format!("-I{}{n}", "long/".repeat(52))).collect();
    flags.push(r#"-DTEXT="it's a \\""#.into());
    assert_eq!(tuning.output(&tuning.build(&Delta { flags, ..Delta::default() })), r"it's a \");
}
