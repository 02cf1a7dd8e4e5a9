//! What a project offers to other programs, though no workload uses it.

use flagtune_testkit::installed;
use flagtune_toolchain::Exported;
use flagtune_toolchain::export::Format;

use crate::rig::{MAIN, Rig, SUM, Tuning, compilers, flags, lto};

const VERSIONED: [(&str, &str); 5] = [
    ("main.c", MAIN),
    ("sum.c", SUM),
    ("compat.h", r#"#define AS(own, name) __asm__(".symver " #own "," name)"#),
    (
        "twice.c",
        r#"#include "compat.h"
        int first(void) { return 1; }
        int second(void) { return 2; }
        AS(first, "pick@OLD");
        AS(second, "pick@@NEW");"#,
    ),
    ("versions", "OLD { global: sum; pick; local: *; }; NEW { global: pick; } OLD;"),
];

const LIBRARY: &str = "cc -O2 -fPIC -shared sum.c twice.c -Wl,--version-script=versions -o libv.so";

fn export(tuning: &Tuning, line: &str) -> Exported {
    let answer = tuning.answer(&flags(line));
    tuning.program.build_exported(Format::Wrapper, &answer, &|_| Ok(())).unwrap()
}

fn output(rig: &Rig, exported: &Exported, command: &str) -> String {
    let finished = rig.supervisor.run(&exported.shell(command, Default::default())).unwrap();
    assert!(finished.succeeded(), "{command}: {}", finished.message());
    String::from_utf8_lossy(&finished.stdout).into()
}

#[test]
fn symbol_versions_survive_lto_whether_or_not_a_workload_loads_the_library() {
    for program in ["./libv.so", "sum.c"] {
        let rig = Rig::new(&VERSIONED);
        let tuning = rig.project(&format!("{LIBRARY} && cc -O2 main.c {program} -o app"), "./app");
        let built = tuning.build_both_ways(&flags("-Os -flto"));
        assert_eq!(built.lacks(&tuning.program.baseline()).unwrap(), None);
        let symbols = output(&rig, &export(&tuning, "-flto"), "nm -D libv.so");
        assert!(symbols.contains("pick@OLD") && symbols.contains("pick@@NEW"), "{symbols}");
    }
}

#[test]
fn a_lost_export_is_named() {
    let rig = Rig::new(&VERSIONED);
    let tuning = rig.project("cc -O2 -rdynamic main.c sum.c -o app", "./app");
    let lacks = |line| tuning.build(&flags(line)).lacks(&tuning.program.baseline()).unwrap();
    assert_eq!(lacks("-flto -Os -ffunction-sections -Wl,--gc-sections"), None);
    assert_eq!(lacks("-fvisibility=hidden").unwrap(), "the exported symbol `main`");
    drop(tuning);

    let build = "cc -O2 -fPIC -shared sum.c -o plugin.so && cc -O2 main.c sum.c -o app";
    let tuning = rig.project(build, "./app");
    let answer = tuning.answer(&flags("-fvisibility=hidden"));
    let error = tuning.program.build_exported(Format::Wrapper, &answer, &|_| Ok(())).err().unwrap();
    assert!(error.to_string().contains("plugin.so loses the exported symbol `sum`"), "{error}");
}

#[test]
fn inline_functions_and_copied_variables_are_no_part_of_an_interface() {
    if !installed(&["c++"]) {
        return;
    }
    let main = r#"#include <stdio.h>
        inline int thrice(int x) { return 3 * x; }
        int main(int count, char **) {
        #ifndef __OPTIMIZE_SIZE__
            fflush(stderr);
        #endif
            return thrice(count) - 3;
        }"#;
    let rig = Rig::new(&[("main.cc", main)]);
    let tuning = rig.project("c++ -O2 -fno-inline -rdynamic main.cc -o app", "./app");
    let (baseline, built) = (tuning.program.baseline(), tuning.build(&flags("-Os -finline")));
    let count = |built| tuning.run(built, "nm -D app | grep -c -e thrice -e stderr || :");
    assert_eq!([count(&baseline), count(&built)], ["2\n", "0\n"]);
    assert_eq!(built.lacks(&baseline).unwrap(), None);
}

#[test]
fn an_archive_keeps_machine_code_under_lto() {
    for cc in compilers() {
        let rig = Rig::new(&VERSIONED);
        let build = format!("{cc} -O2 -c sum.c && ar rcs s.a sum.o && {cc} -O2 main.c s.a -o app");
        let tuning = rig.project(&build, "./app");
        let lto = lto(&cc);
        tuning.build_both_ways(&flags(&format!("-Os {lto}")));
        // The bare linker has no plug-in that could compile what is not machine code.
        output(&rig, &export(&tuning, lto), "ld --require-defined=sum -e sum s.a -o bare");
    }
}

#[test]
fn an_object_that_is_left_for_others_keeps_machine_code_under_lto() {
    let rig = Rig::new(&VERSIONED);
    let tuning = rig.project("cc -O2 -c sum.c && cc -O2 main.c sum.c -o app", "./app");
    output(&rig, &export(&tuning, "-flto"), "ld --require-defined=sum -e sum sum.o -o bare");
}

#[test]
fn a_variable_in_its_own_section_is_known_without_the_objects() {
    let tag = r#"__attribute__((section(".tag"), used)) const char tag[] = "v1";"#;
    let rig = Rig::new(&[("main.c", MAIN), ("sum.c", SUM), ("tag.c", tag)]);
    for build in ["cc -O2 -flto *.c -o app", "cat sum.c | cc -O2 main.c tag.c -x c - -o app"] {
        let tuning = rig.project(build, "./app");
        let lacks = |line| tuning.build(&flags(line)).lacks(&tuning.program.baseline()).unwrap();
        assert_eq!(lacks("-Os"), None);
        assert_eq!(lacks("-Wl,--gc-sections").as_deref(), Some("`tag`"), "{build}");
    }
}
