//! The less usual ways by which a source reaches the compiler, and the odd places where it lives.

use flagtune_testkit::installed;
use flagtune_toolchain::Method;
use flagtune_toolchain::export::{Format, render};

use crate::rig::{LEVEL, Rig, SHOW, compilers, flags, lto};

const TWO: [(&str, &str); 2] = [("show.c", SHOW), ("level.c", LEVEL)];

/// Checks that flags get to `level`, in a trial and in the export, and says how trials are built.
fn assert_reached(rig: &Rig, build: &str, delta: &str) -> Method {
    let tuning = rig.project(build, "./app");
    assert_eq!(tuning.run(&tuning.build_both_ways(&flags(delta)), "./app"), "size", "{build}");
    tuning.program.facts().method.clone()
}

#[test]
fn code_that_goes_by_way_of_assembly_is_replayed() {
    for cc in compilers() {
        let delta = format!("-Os {}", lto(&cc));
        for route in ["$c -S level.c && $c -c level.s -o l.o", "$c -S level.c -o l.s"] {
            let build = format!("c='{cc} -O2'; {route} && $c show.c l.? -o app");
            assert_eq!(assert_reached(&Rig::new(&TWO), &build, &delta), Method::Replay);
        }
    }
}

#[test]
fn code_that_passes_through_other_tools_or_pipes_is_built_whole() {
    for route in [
        "cc -O2 -S level.c && as level.s -o l.o",
        "cc -O2 -S level.c && sed /ident/d level.s > l.s && cc -c l.s",
        "cc -O2 -S level.c -o - | cc -x assembler -c - -o l.o",
        "cat level.c | cc -O2 -x c -c - -o l.o",
        "cc -O2 -E level.c > l.i && cc -O2 -c l.i",
        "cc -O2 -E level.c | cc -O2 -xcpp-output -c - -o l.o",
    ] {
        let build = format!("{route} && cc -O2 show.c l.o -o app");
        assert_ne!(assert_reached(&Rig::new(&TWO), &build, "-Os"), Method::Replay, "{route}");
    }
    assert_reached(&Rig::new(&TWO), "cat show.c level.c | cc -O2 -x c - -o app", "-Os");
}

#[test]
fn a_source_with_any_name_is_tuned_where_its_language_is_given() {
    let rig = Rig::new(&[TWO[0], ("level.txt", LEVEL)]);
    let tuning = rig.project("cc -O2 show.c -x c level.txt -o app", "./app");
    let delta = crate::rig::per_file("-O3", "level.txt", "-Os");
    assert_eq!(tuning.run(&tuning.build_both_ways(&delta), "./app"), "size");
}

#[test]
fn assembly_that_an_earlier_build_left_is_made_again() {
    if installed(&["make"]) {
        let makefile = "app: show.c level.s\n\tcc -O2 $^ -o $@\nlevel.s: level.c\n\tcc -O2 -S $<";
        let rig = Rig::new(&[TWO[0], TWO[1], ("Makefile", makefile)]);
        rig.by_hand("make");
        assert_reached(&rig, "make", "-Os");
    }
}

#[test]
fn a_compile_in_a_custom_command_of_cmake_is_tuned() {
    if installed(&["cmake", "ninja"]) {
        let lists = "cmake_minimum_required(VERSION 3.13)\nproject(app C ASM)\n\
            add_custom_command(OUTPUT l.s\n\
              COMMAND ${CMAKE_C_COMPILER} -O2 -S ${CMAKE_SOURCE_DIR}/level.c -o l.s)\n\
            add_executable(app show.c l.s)";
        let rig = Rig::new(&[TWO[0], TWO[1], ("CMakeLists.txt", lists)]);
        let build = "cmake -GNinja -Bb -DCMAKE_BUILD_TYPE=Release && ninja -Cb && cp b/app .";
        assert_reached(&rig, build, "-Os");
    }
}

const IMPORTER: &str = "#include <stdio.h>\nimport level;\nint main() { printf(\"%s\", level()); }";

fn module() -> String {
    LEVEL.replacen("const char", "export module level;\nexport const char", 1)
}

#[test]
fn cxx_modules_are_tuned_with_either_compiler() {
    let gcc = installed(&["g++"]).then(|| {
        "c='g++ -O2 -std=c++20 -fmodules-ts'; $c -x c++ -c level.cppm && $c show.cc level.o -o app"
            .to_owned()
    });
    let clang = flagtune_testkit::clang().map(|clang| {
        format!(
            "c='{} -O2 -std=c++20'; $c --precompile level.cppm && $c -c level.pcm && \
             $c -fprebuilt-module-path=. show.cc level.o -o app",
            clang.replace("clang", "clang++")
        )
    });
    for build in gcc.into_iter().chain(clang) {
        assert_reached(
            &Rig::new(&[("level.cppm", &module()), ("show.cc", IMPORTER)]),
            &build,
            "-Os",
        );
    }
}

#[test]
fn sources_with_modules_are_compiled_in_their_order() {
    if installed(&["g++"]) {
        let rig = Rig::new(&[("level.cc", &module()), ("show.cc", IMPORTER)]);
        let tuning =
            rig.sources(&["level.cc", "show.cc"], "-O2 -std=c++20 -fmodules-ts", Some("g++"));
        assert_eq!(tuning.output(&tuning.program.baseline()), "speed");
        assert_eq!(tuning.output(&tuning.build_both_ways(&flags("-Os"))), "size");
    }
}

#[test]
fn any_character_may_be_in_the_projects_path() {
    if !installed(&["make"]) {
        return;
    }
    let top = "all:\n\t$(MAKE) -C src";
    let rule = "../app:\n\tcc -O2 -c ../level.c && $(CC) -O2 ../show.c level.o -o $@";
    for (index, name) in ["12:30", "#1", "a b", "$x$(y)`z`", "it's", "\"%;\\*é"].iter().enumerate()
    {
        let files = [TWO[0], TWO[1], ("Makefile", top), ("src/Makefile", rule)];
        let rig = Rig::named(name, &files).mounting(index % 2 == 0);
        for build in ["make -C src", "sh -c 'cc -O2 *.c -o app'"] {
            assert_reached(&rig, build, "-Os -flto=auto");
        }
        let answer = rig.project("make", "./app").answer(&flags("-Os"));
        rig.write("flagtune.mk", &render(Format::Make, &answer).unwrap());
        for build in ["make -f Makefile -f flagtune.mk", "MAKEFILES=../flagtune.mk make -C src"] {
            rig.by_hand(&format!("rm -rf app .flagtune-bin; {build}"));
            assert_eq!(rig.by_hand("./app"), "size", "{name}: {build}");
        }
    }
}

#[test]
fn cmake_and_meson_are_tuned_in_an_odd_folder() {
    if !installed(&["cmake", "meson", "ninja"]) {
        return;
    }
    // The held file makes each export find the project's folder again, from a script.
    let lists = "cmake_minimum_required(VERSION 3.13)\nproject(app C)\n\
        add_executable(app show.c level.c held.c)\n\
        set_source_files_properties(held.c PROPERTIES COMPILE_OPTIONS -O0)";
    let meson = "project('app', 'c', default_options: ['buildtype=release'])\n\
        executable('app', 'show.c', 'level.c')";
    let files = [
        TWO[0],
        TWO[1],
        ("held.c", "int held;"),
        ("CMakeLists.txt", lists),
        ("meson.build", meson),
    ];
    for mount in [true, false] {
        for setup in ["cmake -GNinja -Bb -DCMAKE_BUILD_TYPE=Release", "meson setup b"] {
            let rig = Rig::named("12:30 it's #1 $x", &files).mounting(mount);
            let tuning = rig.project(&format!("{setup} && ninja -Cb"), "b/app");
            let delta = crate::rig::per_file("-O2", "level.c", "-Os");
            assert_eq!(tuning.run(&tuning.build_both_ways(&delta), "b/app"), "size", "{setup}");
        }
    }
}

#[test]
fn a_second_name_for_the_compiler_is_reached() {
    if installed(&["gcc"]) {
        let rig = Rig::new(&[TWO[0], TWO[1], ("more.c", "int more;")]);
        let build =
            "$(gcc -dumpmachine)-gcc -O2 -c level.c && gcc -O2 show.c more.c level.o -o app";
        assert_reached(&rig, build, "-Os");
    }
}

#[test]
fn a_trial_leaves_alone_what_the_export_cannot_reach() {
    let rig = Rig::new(&TWO);
    let build = "$(command -v -p cc) -O2 -c level.c && cc -O2 show.c level.o -o app";
    let tuning = rig.project(build, "./app");
    assert_eq!(tuning.units(), ["show.c"]);
    assert!(tuning.program.facts().untuned["level.c"].starts_with("compiled by /"));
    assert_eq!(tuning.run(&tuning.build_both_ways(&flags("-O0")), "./app"), "speed");
}
