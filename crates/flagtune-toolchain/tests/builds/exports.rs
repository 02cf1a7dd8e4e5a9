use flagtune_testkit::installed;
use flagtune_toolchain::export::{Format, render};
use flagtune_toolchain::{Compiler, Delta};

use crate::rig::{LEVEL, Rig, Tuning, flags, per_file, words};

const HOT: &str = "it's hot/level.c";

const SHOW: &str = r#"
    #include <stdio.h>
    #ifndef TEXT
    #define TEXT ""
    #endif
    const char *hot(void), *cold(void);
    int main(void) { printf("%s %s %s", hot(), cold(), TEXT); }"#;

/// Text that a shell, make, CMake or Meson might act on.
const TEXT: &str = "it's $HOME `id` #1, 50% a>b é";

/// A project with two files called `level.c`, and a build file.
fn project(name: &str, text: &str) -> Rig {
    let [hot, cold] = ["hot", "cold"].map(|name| LEVEL.replace("level", name));
    Rig::new(&[("show.c", SHOW), (HOT, &hot), ("level.c", &cold), (name, text)])
}

/// Checks an export with flags for all files, for one file and for the link, then with Clang.
fn assert_exports(tuning: &Tuning, run: &str) {
    let mut delta = per_file("-Os -Wl,-z,now", HOT, "-O0");
    delta.flags.push(format!("-DTEXT=\"{TEXT}\""));
    assert_eq!(tuning.run(&tuning.build_both_ways(&delta), run), format!("none size {TEXT}"));

    if let Some(clang) = flagtune_testkit::clang() {
        let compiler = Compiler::detect(&clang, &tuning.context.supervisor).ok();
        let own = "-mllvm -unroll-count=2 -mllvm -inline-threshold=9 -Os";
        let delta = Delta { compiler, ..per_file("-mllvm -unroll-threshold=9", "level.c", own) };
        assert_eq!(tuning.run(&tuning.build_both_ways(&delta), run), "speed size ");
    }
}

#[test]
fn the_make_export_wins_over_a_makefile_that_ignores_its_variables() {
    if !installed(&["make", "gcc"]) {
        return;
    }
    let rules = "app: a.o\n\t$(GCC) -O2 -Werror show.c a.o level.c -o app\n\
        a.o:\n\t$(GCC) -Werror -c it*/level.c -o a.o -O2\n";
    let by_path = format!("CC := $(shell command -v gcc)\n{}", rules.replace("GCC", "CC"));
    for (makefile, mount) in [(rules.replace("$(GCC)", "gcc"), false), (by_path, true)] {
        let rig = project("Makefile", &makefile).mounting(mount);
        assert_exports(&rig.project("make", "./app"), "./app");
    }
}

#[test]
fn the_cmake_export_wins_over_options_of_every_kind() {
    if !installed(&["cmake", "ninja"]) {
        return;
    }
    let lists = r#"cmake_minimum_required(VERSION 3.13)
        project(app C)
        string(APPEND CMAKE_C_FLAGS_RELEASE " -O2 -Werror")
        add_library(levels STATIC "it's hot/level.c" level.c)
        target_compile_options(levels PUBLIC -Os -O2)
        set_source_files_properties(level.c PROPERTIES COMPILE_FLAGS -O2)
        add_executable(app show.c)
        target_link_libraries(app levels)
        install(TARGETS levels EXPORT levels DESTINATION lib)
        install(EXPORT levels DESTINATION lib)"#;
    let rig = project("CMakeLists.txt", lists);
    rig.by_hand("cmake -GNinja -Bbuild -DCMAKE_BUILD_TYPE=Release");
    assert_exports(&rig.project("ninja -C build", "build/app"), "build/app");
}

const MESON: &str = r"project('app', 'c', default_options: ['werror=true', 'buildtype=release'])
executable('app', 'show.c', 'it\'s hot/level.c', 'level.c', c_args: '-O2')
";

#[test]
fn the_meson_export_wins_over_a_targets_own_options() {
    if installed(&["meson", "ninja"]) {
        let rig = project("meson.build", MESON).mounting(false);
        assert_exports(&rig.project("meson setup b && meson compile -C b", "b/app"), "b/app");
    }
}

#[test]
fn the_meson_export_keeps_the_arguments_of_a_cross_file() {
    if !installed(&["meson", "ninja"]) {
        return;
    }
    let rig = project("meson.build", MESON);
    rig.write(
        "cross.ini",
        "[binaries]\nc = 'cc'\n[built-in options]\nc_args = ['-DTEXT=\"kept\"']",
    );
    rig.by_hand("meson setup b --cross-file cross.ini");
    if rig.workspace().is_mounted() {
        let tuning = rig.project("ninja -C b", "b/app");
        assert_eq!(tuning.run(&tuning.build_both_ways(&flags("-Os")), "b/app"), "size size kept");
    }
    let rig = rig.mounting(false);
    let refusal = flagtune_toolchain::Workspace::create(rig.layout.clone()).err().unwrap();
    assert!(refusal.to_string().contains("`./b` is configured for"), "{refusal}");
}

#[test]
fn sources_are_exported_as_flags_or_else_as_a_wrapper() {
    let rig = project("unused", "");
    let tuning = rig.sources(&["show.c", HOT, "level.c"], "-O2 -Werror", None);
    assert_exports(&tuning, r#""$EXE""#);
    tuning.build_both_ways(&flags("-Os"));

    let mut answer = tuning.answer(&flags("-march=x -DTILE=16"));
    answer.baseline_flags = words("-DTILE=8 -DOTHER='a'");
    let expected = "-UOTHER '-DOTHER='\\''a'\\''' -march=x -UTILE -DTILE=16\n";
    assert_eq!(render(Format::Flags, &answer).unwrap(), expected);
    let refusal = render(Format::Flags, &tuning.answer(&per_file("", HOT, "-O1"))).unwrap_err();
    assert!(refusal.to_string().contains("--format wrapper"));
}

#[test]
fn exports_work_in_each_way_that_their_comments_give() {
    if !installed(&["make", "cmake"]) {
        return;
    }
    let rig = project("Makefile", "app:\n\t$(CC) -O2 show.c it*/level.c level.c -o app");
    let lists = "cmake_minimum_required(VERSION 3.13)\nproject(app C)\n\
        add_executable(app show.c \"it's hot/level.c\" level.c)";
    rig.write("CMakeLists.txt", lists);
    let answer = rig.project("make", "./app").answer(&per_file("-Os", HOT, "-O0"));
    for (format, name) in [
        (Format::Wrapper, "flagtune-cc"),
        (Format::Make, "flagtune.mk"),
        (Format::Cmake, "flagtune.cmake"),
    ] {
        rig.write(name, &render(format, &answer).unwrap());
    }
    for build in [
        "./flagtune-cc make",
        "./flagtune-cc cc -O2 show.c it*/level.c level.c -o app",
        "make CC=\"$PWD/flagtune-cc\"",
        "make -f Makefile -f flagtune.mk",
        "cmake -Bb -DCMAKE_PROJECT_INCLUDE=\"$PWD/flagtune.cmake\" && make -Cb && cp b/app .",
    ] {
        rig.by_hand(&format!("chmod +x flagtune-cc; rm -rf app .flagtune-bin; {build}"));
        assert_eq!(rig.by_hand("./app; ls *.o 2>/dev/null || :"), "none size ", "{build}");
    }
}

#[test]
fn a_build_from_the_export_brings_the_projects_tests_along() {
    let rig = Rig::new(&[("show.c", crate::rig::SHOW), ("level.c", LEVEL)]);
    let tuning = rig.project("for p in app tests; do cc -O2 *.c -o $p; done", "./app");
    let answer = tuning.answer(&flags("-Os"));
    let exported = tuning.program.build_exported(Format::Wrapper, &answer, &|_| Ok(())).unwrap();
    let tests = exported.shell("./tests && cc -O2 *.c -o late && ./late", Default::default());
    assert_eq!(rig.supervisor.run(&tests).unwrap().stdout, b"sizesize");
}

#[test]
fn an_export_opens_with_the_instruction_set_that_it_needs() {
    let rig = project("unused", "");
    let tuning = rig.sources(&["show.c", HOT, "level.c"], "-O2", None);
    for format in [Format::Make, Format::Cmake, Format::Meson, Format::Wrapper] {
        let opening = |line| {
            let text = render(format, &tuning.answer(&flags(line))).unwrap();
            text.lines().take(3).collect::<String>()
        };
        assert!(opening("-march=x86-64-v3").contains("# It needs a processor with x86-64-v3"));
        assert!(!opening("-O3").contains("processor"));
    }
}

#[test]
fn a_link_gets_the_flags_whatever_its_objects_are_called() {
    let rig = Rig::new(&[("show.c", crate::rig::SHOW), ("level.c", LEVEL)]);
    let build = "for f in show level; do cc -O2 -c $f.c -o $f.sho; done; cc *.sho -o app";
    rig.project(build, "./app").build_both_ways(&flags("-Wl,-z,now -Wl,-z,norelro"));
}
