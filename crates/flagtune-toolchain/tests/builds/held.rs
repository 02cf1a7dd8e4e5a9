//! Files that are left alone, because the build holds them at a lower level or a delta says so.

use std::path::Path;

use flagtune_testkit::{clang, installed};
use flagtune_toolchain::export::{Format, render};
use flagtune_toolchain::{Compiler, Delta, Method, Subject};

use crate::rig::{LEVEL, MAIN, Rig, SUM, Tuning, flags, words};

const SHOW: &str = r#"
    #include <stdio.h>
    const char *tuned(void), *slow(void);
    extern int tile;
    int main(void) { printf("%s %s %d", tuned(), slow(), tile); }"#;

fn project(name: &str, text: &str) -> Rig {
    let slow =
        LEVEL.replace("level", "slow") + "\n#ifndef TILE\n#define TILE 0\n#endif\nint tile = TILE;";
    let tuned = LEVEL.replace("level", "tuned");
    Rig::new(&[("show.c", SHOW), ("tuned.c", &tuned), ("it's slow.c", &slow), (name, text)])
}

/// `slow` is what the held file says of its level.
fn assert_left_alone(rig: &Rig, build: &str, run: &str, slow: &str) -> Tuning {
    let tuning = rig.project(build, run);
    assert_eq!(tuning.units(), ["show.c", "tuned.c"], "{build}");
    assert!(tuning.program.facts().untuned["it's slow.c"].starts_with("held at -O"));
    let built = tuning.build_both_ways(&flags("-Os -flto -DTILE=4"));
    assert_eq!(tuning.run(&built, run), format!("size {slow} 4"), "{build}");
    tuning
}

/// The delta holds a file that the build does not.
fn assert_delta_holds(tuning: &Tuning, run: &str, slow: &str) {
    let delta = Delta {
        held: ["tuned.c".into()].into(),
        files: [("tuned.c".into(), words("-g1"))].into(),
        ..flags("-Os -DTILE=4")
    };
    assert_eq!(tuning.run(&tuning.build_both_ways(&delta), run), format!("speed {slow} 4"));
}

#[test]
fn every_way_to_hold_a_file_at_a_lower_level_is_respected() {
    for (rest, own, slow) in [
        ("-O2", "-O2 -O0", "none"),
        ("-O2", "", "none"),
        ("-O2", "-Og", "speed"),
        ("-O2", "@level", "speed"),
        ("-O3", "-O3 -O2", "speed"),
    ] {
        let rig = project("level", "-g '-O1'");
        let build =
            format!("cc {rest} -c show.c tuned.c && cc {own} *slow.c show.o tuned.o -o app");
        let tuning = assert_left_alone(&rig, &build, "./app", slow);
        let refusal = render(Format::Flags, &tuning.answer(&flags("-Os"))).unwrap_err();
        assert!(refusal.to_string().contains("leaves some files alone"));
    }
}

#[test]
fn a_delta_may_hold_every_source() {
    let rig = Rig::new(&[("show.c", crate::rig::SHOW), ("level.c", LEVEL)]);
    let tuning = rig.sources(&["show.c", "level.c"], "-O2", None);
    let delta = Delta { held: ["show.c".into(), "level.c".into()].into(), ..flags("-Os") };
    let answer = tuning.answer(&delta);
    let exported = tuning.program.build_exported(Format::Wrapper, &answer, &|_| Ok(())).unwrap();
    for built in [exported.built, tuning.build(&delta)] {
        assert_eq!(built.image().code, tuning.program.baseline().image().code);
    }
}

#[test]
fn make_leaves_a_target_variable_alone() {
    if installed(&["make"]) {
        let makefile = "CFLAGS = -O2\napp: show.o tuned.o slow.o\n\t$(CC) $^ -o $@\n\
            slow.o: CFLAGS += -O0\nslow.o:\n\t$(CC) $(CFLAGS) -c *slow.c -o $@";
        let rig = project("Makefile", makefile);
        let tuning = assert_left_alone(&rig, "make", "./app", "none");
        assert_delta_holds(&tuning, "./app", "none");
    }
}

#[test]
fn cmake_leaves_a_source_property_alone() {
    if installed(&["cmake", "ninja"]) {
        let lists = r#"cmake_minimum_required(VERSION 3.13)
            project(app C)
            add_executable(app show.c tuned.c "it's slow.c")
            set_source_files_properties("it's slow.c" PROPERTIES COMPILE_OPTIONS -O0)"#;
        let build = "cmake -GNinja -Bb -DCMAKE_BUILD_TYPE=Release && ninja -Cb";
        let rig = project("CMakeLists.txt", lists);
        let tuning = assert_left_alone(&rig, build, "b/app", "none");
        assert_delta_holds(&tuning, "b/app", "none");
    }
}

#[test]
fn meson_leaves_a_librarys_own_level_alone() {
    if installed(&["meson", "ninja"]) {
        let meson = r"project('app', 'c', default_options: ['buildtype=release'])
slow = static_library('slow', 'it\'s slow.c', override_options: ['optimization=0'])
executable('app', 'show.c', 'tuned.c', link_with: slow)
";
        let build = "meson setup b && ninja -Cb";
        let rig = project("meson.build", meson);
        let tuning = assert_left_alone(&rig, build, "b/app", "none");
        assert_delta_holds(&tuning, "b/app", "none");
    }
}

#[test]
fn every_export_leaves_an_unreplaced_file_to_the_baselines_compiler() {
    let Some(clang) = clang().filter(|_| installed(&["gcc", "make", "cmake", "meson", "ninja"]))
    else {
        return;
    };
    let says_compiler = |function: &str| {
        format!(
            "const char *{function}(void) {{\n#ifdef __clang__\nreturn \"clang\";\n#endif\nreturn \"gcc\"; }}"
        )
    };
    let lists = "cmake_minimum_required(VERSION 3.13)\nproject(app C)\n\
                 add_executable(app show.c tuned.c slow.c)";
    let meson = "project('app', 'c')\nexecutable('app', 'show.c', 'tuned.c', 'slow.c')";
    for (name, text, build, run) in [
        ("none", "", "gcc -O2 *.c -o app", "./app"),
        ("Makefile", "CFLAGS = -O2\nshow: show.o tuned.o slow.o", "make", "./show"),
        (
            "CMakeLists.txt",
            lists,
            "cmake -GNinja -Bb -DCMAKE_BUILD_TYPE=Release && ninja -Cb",
            "b/app",
        ),
        ("meson.build", meson, "meson setup b --buildtype=release && ninja -Cb", "b/app"),
    ] {
        let (tuned, slow) = (says_compiler("tuned") + "int tile;", says_compiler("slow"));
        let rig =
            Rig::new(&[("show.c", SHOW), ("tuned.c", &tuned), ("slow.c", &slow), (name, text)]);
        let tuning = rig.project(build, run);
        let compiler = Some(Compiler::detect(&clang, &tuning.context.supervisor).unwrap());
        let mut delta = Delta { compiler, ..flags("-Os") };
        delta.hold([&"slow.c".into()]);
        let answer = tuning.answer(&delta);
        let format = answer.format(&tuning.context.workspace.private_folders()[0].0);
        let exported = tuning.program.build_exported(format, &answer, &|_| Ok(())).unwrap();
        for built in [exported.built, tuning.build(&delta)] {
            assert_eq!(tuning.run(&built, run), "clang gcc 0", "{build}");
        }
    }
}

#[test]
fn a_source_that_is_compiled_at_two_levels_is_held_at_one() {
    let rig = Rig::new(&[("show.c", crate::rig::SHOW), ("level.c", LEVEL)]);
    let tuning = rig.project("cc show.c level.c -o tool && cc -O2 show.c level.c -o app", "./app");
    let answer = tuning.answer(&flags("-Os"));
    let exported = tuning.program.build_exported(Format::Wrapper, &answer, &|_| Ok(())).unwrap();
    let both = exported.shell("./tool && ./app", Default::default());
    assert_eq!(rig.supervisor.run(&both).unwrap().stdout, b"nonesize");
    assert_eq!(render(Format::Flags, &answer).unwrap(), "-Os\n");
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_held_file_gets_the_instruction_set_only_if_its_types_depend_on_it() {
    if !std::arch::is_x86_feature_detected!("avx") {
        return flagtune_testkit::skip("the processor has no AVX");
    }
    let header = "#ifdef __AVX__\n#define LANES 8\n#else\n#define LANES 4\n#endif\n";
    let main = format!(
        "#include <stdio.h>\n{header}int lanes(void);\n\
         int main(void) {{ printf(\"%d %d\", LANES, lanes()); }}"
    );
    let build = "cc -O0 -c lanes.c && cc -O2 main.c lanes.o -o app";
    let output = |body: &str| {
        let held = format!("{header}float half = 2;\nint lanes(void) {{ return {body}; }}");
        let rig = Rig::new(&[("main.c", &main), ("lanes.c", &held)]);
        let tuning = rig.project(build, "./app");
        let built = tuning.build_both_ways(&flags("-mavx"));
        let wrapper = render(Format::Wrapper, &tuning.answer(&flags("-mavx"))).unwrap();
        (tuning.run(&built, "./app"), wrapper.matches("-mavx").count())
    };
    assert_eq!(output("LANES"), ("8 8".into(), 2));
    assert_eq!(output("half * 2"), ("8 4".into(), 1));
}

#[test]
fn firmware_is_tuned_beside_a_larger_unoptimised_generator() {
    if !installed(&["arm-none-eabi-gcc", "arm-none-eabi-ld"]) {
        return;
    }
    let start = "#include \"seed.h\"\nunsigned sum(const unsigned *, int);\n\
        void _start(void) { sum(0, SEED); }";
    let rig = Rig::new(&[("start.c", start), ("sum.c", SUM), ("main.c", MAIN), ("more.c", LEVEL)]);
    for link in ["arm-none-eabi-gcc -nostdlib", "arm-none-eabi-ld"] {
        let build = format!(
            "cc main.c sum.c more.c -o gen && echo \"#define SEED $(./gen)\" > seed.h && \
             arm-none-eabi-gcc -O3 -funroll-loops -c start.c sum.c && {link} *.o -o fw.elf"
        );
        let mut tuning = Tuning::new(&Subject::Project { build }, rig.context()).unwrap();
        tuning.program.narrow(Some(&[Path::new("fw.elf").into()].into())).unwrap();
        assert_eq!(tuning.units(), ["start.c", "sum.c"]);
        assert_eq!(tuning.program.facts().method == Method::Replay, link.contains("gcc"));
        let small = tuning.build_both_ways(&flags("-Os -fno-unroll-loops"));
        assert!(small.image().flash < tuning.program.baseline().image().flash);
    }
}

#[test]
fn the_first_level_holds_nothing_where_it_is_that_of_the_main_language() {
    if !installed(&["c++"]) {
        return;
    }
    let rig = project("other.cc", "int other;");
    let build = |level| format!("c++ -O2 -c other.cc && cc {level} *.c other.o -o app");
    assert_eq!(rig.project(&build("-O"), "./app").units().len(), 4);
    assert_eq!(rig.project(&build("-O2 -O"), "./app").units(), ["other.cc"]);
}

#[test]
fn a_source_that_no_workload_uses_keeps_its_own_choices() {
    for (choice, undoing, harmless) in [
        ("-fno-lto", "-Os -flto=auto", "-Os"),
        ("-fno-tree-vectorize", "-Os", "-flto"),
        ("-ffast-math", "-Os", ""),
        #[cfg(target_arch = "x86_64")]
        ("-march=haswell", "-Os -march=x86-64-v2", "-Os -mtune=generic"),
    ] {
        let rig = Rig::new(&[("main.c", MAIN), ("sum.c", SUM), ("level.c", LEVEL)]);
        let library = format!("cc -O2 {choice} -fPIC -shared level.c -o plugin.so");
        let tuning = rig.project(&format!("{library} && cc -O2 main.c sum.c -o app"), "./app");
        assert!(tuning.answer(&flags(harmless)).fitted().delta.held.is_empty(), "{choice}");
        let answer = tuning.answer(&flags(undoing));
        let exported =
            tuning.program.build_exported(Format::Wrapper, &answer, &|_| Ok(())).unwrap();
        let is_unchanged = exported.shell("grep -q speed plugin.so", Default::default());
        assert!(rig.supervisor.run(&is_unchanged).unwrap().succeeded(), "{choice}");
    }
}
