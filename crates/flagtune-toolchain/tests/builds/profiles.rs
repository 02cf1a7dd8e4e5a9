use flagtune_testkit::installed;
use flagtune_toolchain::export::{Format, render};
use flagtune_toolchain::{BuildError, Built, Recipe};

use crate::rig::{Rig, Tuning, compilers, flags};

const FILES: [(&str, &str); 3] = [
    (
        "main.c",
        r#"#include <stdio.h>
        unsigned step(unsigned);
        int main(void) {
            unsigned x = 1;
            for (int i = 0; i < 100000; i++) x = step(x);
            printf("%u", x > 0);
        }"#,
    ),
    (
        "step.c",
        r#"#include <stdio.h>
        unsigned step(unsigned x) {
            if (x % 4) return x * 4 + 1;
            for (int i = 0; i < x; i++) printf("never %d", i);
            return 0;
        }"#,
    ),
    ("spare.c", "int spare(int x) { return x + 1; }"),
];

fn profiled() -> Recipe {
    Recipe { pgo: true, ..flags("-O3") }
}

fn assert_reproduced(tuning: &Tuning, format: Format, run: &str) {
    let train = |built: &Built| {
        assert_eq!(tuning.run(built, run), "1");
        Ok(())
    };
    let built = tuning.program.build(&profiled(), &train).unwrap();
    assert_ne!(built.image().code, tuning.build(&flags("-O3")).image().code);
    let exported = tuning.program.build_exported(format, &tuning.answer(&profiled()), &train);
    assert_eq!(exported.unwrap().built.image().code, built.image().code, "{format}");
    assert_eq!(tuning.run(&built, run), "1");
}

#[test]
fn a_profile_changes_the_code_and_the_wrapper_reproduces_it() {
    for (compiler, mount) in compilers().into_iter().zip([false, true]) {
        let rig = Rig::new(&FILES).mounting(mount);
        let tuning = rig.sources(&["main.c", "step.c"], "-O2 -Werror", Some(&compiler));
        assert_reproduced(&tuning, Format::Wrapper, r#""$EXE""#);
    }
}

#[test]
fn each_build_system_reproduces_a_profile_despite_an_unlinked_member() {
    if !installed(&["make", "cmake", "meson", "ninja"]) {
        return;
    }
    let makefile =
        "b/app:\n\tmkdir b; cc -O2 -Werror -c *.c; ar rcs l.a s*.o; cc main.o l.a -o b/app";
    let lists = "cmake_minimum_required(VERSION 3.13)\nproject(app C)\nadd_compile_options(-O2)\n\
        add_library(l step.c spare.c)\nadd_executable(app main.c)\ntarget_link_libraries(app l)";
    let meson = "project('app', 'c')\n\
        executable('app', 'main.c', link_with: static_library('l', 'step.c', 'spare.c'))";
    for (format, file, build) in [
        (Format::Make, ("Makefile", makefile), "make"),
        (Format::Cmake, ("CMakeLists.txt", lists), "cmake -GNinja -Bb && ninja -Cb"),
        (Format::Meson, ("meson.build", meson), "meson setup --buildtype=release b && ninja -Cb"),
    ] {
        let rig = Rig::new(&[&FILES[..], &[file]].concat()).mounting(format != Format::Cmake);
        assert_reproduced(&rig.project(build, "b/app"), format, "b/app");
    }
}

#[test]
fn a_missing_profile_is_an_error_in_tuning_and_in_the_export() {
    let rig = Rig::new(&FILES);
    let tuning = rig.sources(&["main.c", "step.c"], "-O2", None);
    let untrained = tuning.program.build(&profiled(), &|_| Ok(())).unwrap_err();
    assert!(matches!(untrained, BuildError::Failed { what, .. } if what.contains("no profile")));
    rig.write("wrapper", &render(Format::Wrapper, &tuning.answer(&profiled())).unwrap());
    assert!(rig.by_hand("! sh wrapper cc -c step.c 2>&1").contains("there is no profile"));
}
