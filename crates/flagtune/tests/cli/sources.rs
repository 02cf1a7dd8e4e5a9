//! Tuning a list of source files.

use flagtune_testkit::{clang, installed};
use serde_json::json;

use crate::support::{Project, SHRINKABLE};

const SIZE: &str = "--objective size --trials 8";

/// The bytes of code and data in `program`, by binutils' count.
fn size_of(project: &Project, program: &str) -> f64 {
    let sizes = project.shell(&format!("size {program} | awk 'NR == 2 {{ print $1 + $2 }}'"));
    sizes.succeeds().stdout.trim().parse().unwrap()
}

#[test]
fn a_rebuild_by_hand_with_the_exported_flags_gives_the_same_output_and_the_stated_gain() {
    let project = Project::new(&[("a.c", SHRINKABLE)]);
    let before = project.contents();
    let summary = project.tune(&format!("a.c {SIZE}"));
    assert_eq!(project.contents(), before);
    assert_eq!(summary["outcome"], "improved");
    assert_eq!(summary["trials"], 8);
    assert_eq!(summary["workers"], json!([{ "name": "local", "trials": 8 }]));
    let levels = summary["levels"].as_array().unwrap();
    assert_eq!(
        levels.iter().map(|level| &level["name"]).collect::<Vec<_>>(),
        ["-O2", "-O3", "-Os"]
    );
    assert_eq!(levels[1]["speedup"], 1.0);

    project.shell("cc -O3 a.c -o plain && cc -O3 a.c $(flagtune export) -o tuned").succeeds();
    assert_eq!(project.shell("./tuned").stdout, project.shell("./plain").stdout);
    let by_hand = size_of(&project, "plain") / size_of(&project, "tuned");
    assert!(
        (by_hand / summary["speedup"].as_f64().unwrap() - 1.0).abs() < 0.03,
        "{by_hand} {summary}"
    );
    let mut status = project.shell("flagtune status --json").succeeds().json();
    status["report"] = ".flagtune/report.html".into();
    assert_eq!(status, summary);
    project.shell("flagtune verify").succeeds().says("the same as was tuned");
}

#[test]
fn only_the_flag_that_matters_is_left_in_a_faster_answer() {
    let source = r#"
        #include <stdio.h>
        #include <unistd.h>
        #ifdef QUICK
        #define PAUSE 5000
        #else
        #define PAUSE 50000
        #endif
        int main(void) { usleep(PAUSE); puts("done"); }"#;
    let project = Project::new(&[("a.c", source)]);
    let summary = project.tune(
        "a.c --trials 16 --exclude '*' --include -DQUICK --include -DIDLE --include -DSPARE --include -DMORE",
    );
    assert_eq!(summary["flags"], json!(["-DQUICK"]));
    let figure = |value: &serde_json::Value| value.as_f64().unwrap();
    let (speedup, interval) = (figure(&summary["speedup"]), &summary["interval"]);
    assert!(
        1.0 < figure(&interval[0])
            && figure(&interval[0]) < speedup
            && speedup < figure(&interval[1])
    );
}

#[test]
fn odd_characters_in_paths_and_flags_stay_text() {
    let source = "#include <stdio.h>\n#include \"wört.h\"\nint main(void) { puts(WORD QUOTED); }";
    let project = Project::new(&[
        ("it's $HOME \"ü\"/a b;c.c", source),
        ("it's $HOME \"ü\"/in c/wört.h", "#define WORD \"w\""),
    ]);
    let line = format!(
        "cd it*/ && flagtune tune 'a b;c.c' {SIZE} --study 'my study' -- '-Iin c' '-DQUOTED=\" $(x)\"'"
    );
    project.shell(&line).succeeds().says("smaller than the baseline");
}

#[test]
fn cpp_and_fortran_are_tuned() {
    let cpp = "#include <cstdio>\n#include <vector>\nint main() { std::vector<int> v; \
               for (int i = 0; i < 99; i++) v.push_back(i); std::printf(\"%d\\n\", v[42]); }";
    let fortran = "program p\nuse m\nprint *, total(99)\nend program\n";
    let module = "module m\ncontains\ninteger function total(n)\ntotal = sum([(i*i, i = 1, n)])\nend function\nend module\n";
    let project = Project::new(&[("a.cpp", cpp), ("p.f90", fortran), ("m.f90", module)]);
    let before = project.contents();
    for (compiler, sources) in [("c++", "a.cpp"), ("gfortran", "p.f90 m.f90")] {
        if installed(&[compiler]) {
            assert_eq!(
                project.tune(&format!("{sources} --objective size --trials 3"))["outcome"],
                "improved"
            );
        }
    }
    assert_eq!(project.contents(), before);
}

#[test]
fn the_compiler_is_a_choice_when_several_are_named() {
    let Some(clang) = clang().filter(|_| installed(&["gcc"])) else { return };
    let source = "#include <stdio.h>\nint main(void) {\n#ifdef __clang__\nputs(\"cost 1\");\n#else\n\
                  puts(\"cost 2\");\n#endif\nputs(\"result 7\"); }";
    let project = Project::new(&[("a.c", source)]);
    let summary = project
        .tune(&format!("a.c --compiler gcc --compiler {clang} --metric 'cost (.)' --trials 6"));
    assert_eq!((&summary["compiler"], &summary["speedup"]), (&json!(clang), &json!(2.0)));
    assert_eq!(summary["flags"], json!([]));
    project.shell("flagtune export").succeeds().says(&format!("for {clang}"));
}

#[test]
fn space_gives_a_reason_for_each_option_that_is_left_out() {
    if !installed(&["gcc"]) {
        return;
    }
    let project = Project::new(&[("a.c", SHRINKABLE)]);
    let space = |options: &str| {
        project
            .shell(&format!("flagtune space a.c --compiler gcc --json {options}"))
            .succeeds()
            .json()
    };
    let has = |list: &serde_json::Value, name: &str| {
        list.as_array().unwrap().iter().any(|o| o["name"] == name)
    };

    let usual = space("--tolerance 1e-3");
    assert!(has(&usual["options"], "-funroll-loops"));
    for unsafe_option in ["-fshort-enums", "-fassociative-math", "-ffinite-math-only"] {
        assert!(!has(&usual["options"], unsafe_option) && has(&usual["left_out"], unsafe_option));
    }
    assert!(!has(&space("--exclude '-funroll*'")["options"], "-funroll-loops"));
    assert!(!project.path(".flagtune").exists());
}
