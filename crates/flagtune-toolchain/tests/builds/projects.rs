use std::collections::BTreeMap;
use std::path::Path;

use flagtune_testkit::installed;
use flagtune_toolchain::{Built, Delta, Method, Subject};

use crate::rig::{LEVEL, MAIN, Rig, SHOW, SUM, Tuning, flags, per_file, words};

const TWO: [(&str, &str); 2] = [("show.c", SHOW), ("level.c", LEVEL)];

const CMAKE: &str = "cmake_minimum_required(VERSION 3.13)
    project(app C)
    add_library(level SHARED level.c)
    add_executable(app show.c)
    target_link_libraries(app level)";

/// Checks that a project is replayed, that `-Os` gets to `level.c`, and that its export agrees.
fn assert_tunes(rig: &Rig, build: &str, run: &str) -> Tuning {
    let before = rig.snapshot();
    let tuning = rig.project(build, run);
    assert_eq!(tuning.program.facts().method, Method::Replay, "{build}");
    assert_eq!(tuning.run(&tuning.build_both_ways(&flags("-Os")), run), "size", "{build}");
    assert_eq!(tuning.run(&tuning.program.baseline(), run), "speed");
    assert_eq!(rig.snapshot(), before);
    tuning
}

#[test]
fn every_way_from_objects_to_a_program_is_followed() {
    let compile = "cc -O2 -fPIC -c level.c show.c";
    let links = [
        "cc -O2 show.c level.c -s -o app",
        "ar rc libl.a level.o && ranlib libl.a && cc show.o -L. -ll -o app",
        "ar q x.a show.o && ar q x.a level.o && cp x.a y.a && cc -Wl,--whole-archive,y.a,--no-whole-archive -o app",
        "cc -shared level.o -o libl.so && cc show.o -L. -ll -Wl,-rpath,\"$PWD\" -o app",
        "cc -shared level.o -o libl.so && cc show.o ./libl.so -o app",
        "cc -shared level.o -Wl,-soname,libl.so.1 -o libl.so.1 && ln -s libl.so.1 libl.so && cc show.o libl.so '-Wl,-rpath,$ORIGIN' -o app",
        "echo show.o level.o > list && cc @list -o app && rm list *.o",
        "cc -r show.o level.o -o both.o && cc both.o -o app",
        "cc show.o level.o -o full && cp full app && strip app",
        "cc show.o level.o && mv a.out app && cc show.o level.o -no-pie && mv a.out other",
        "mkdir o && mv level.o o && cc show.o o/level.o -o app",
    ];
    for (index, link) in links.into_iter().enumerate() {
        let rig = Rig::new(&TWO).mounting(index % 2 == 0);
        let tuning = assert_tunes(&rig, &format!("{compile} && {link}"), "./app");
        assert_eq!(tuning.units(), ["level.c", "show.c"]);
    }
}

#[test]
fn a_built_tree_is_rebuilt_and_only_what_the_workload_uses_is_kept() {
    if !installed(&["make"]) {
        return;
    }
    let makefile = "all: app unused\n\
        app: show.o made.o\n\tcc $^ -o $@\n\
        unused: main.c sum.c\n\tcc -O0 $^ -o $@\n\
        made.c: tool level.c\n\t./tool < level.c > $@\n\
        tool: tool.c\n\tcc $< -o $@\n\
        %.o: %.c\n\tcc -O2 -MMD -c $<\n\
        bench: app\n\t@./app\n\
        .PRECIOUS: made.c";
    let tool =
        "#include <stdio.h>\nint main(void) { for (int c; (c = getchar()) > 0;) putchar(c); }";
    for mount in [true, false] {
        let others = [("Makefile", makefile), ("tool.c", tool), ("main.c", MAIN), ("sum.c", SUM)];
        let rig = Rig::named("my 'app'", &[&TWO[..], &others].concat()).mounting(mount);
        rig.by_hand("make");
        let tuning = assert_tunes(&rig, "make -j2", "make -s bench");
        assert_eq!(tuning.units(), ["made.c", "show.c"]);
        for file in ["Makefile", "tool.c", "level.c", "show.c"] {
            assert!(tuning.program.facts().dependencies.contains(&rig.path(file)), "{file}");
        }
    }
}

#[test]
fn a_configured_cmake_tree_is_built_without_touching_the_original() {
    if !installed(&["cmake", "ninja", "make", "ccache"]) {
        return;
    }
    let release = "cmake -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_COMPILER_LAUNCHER=ccache";
    for (mount, generator, build) in
        [(true, "-GNinja", "ninja -C build"), (false, "", "cmake --build build")]
    {
        let rig = Rig::new(&[TWO[0], TWO[1], ("CMakeLists.txt", CMAKE)]).mounting(mount);
        rig.by_hand(&format!("export CCACHE_DISABLE=1; {release} {generator} && {build}"));
        rig.by_hand("touch CMakeLists.txt");
        assert_tunes(&rig, build, "build/app");
    }
}

#[test]
fn ccache_and_mpicc_are_seen_through() {
    if !installed(&["ccache", "mpicc"]) {
        return;
    }
    let code = |compiler: &str| {
        let rig = Rig::new(&TWO);
        rig.by_hand("mkdir ../masks && ln -s \"$(command -v ccache)\" ../masks/gcc");
        let tuning = assert_tunes(&rig, &format!("{compiler} -O2 show.c level.c -o app"), "./app");
        tuning.build(&flags("-Os")).image().code
    };
    assert_eq!([code("ccache gcc"), code("PATH=$PATH:../masks ../masks/gcc")], [code("gcc"); 2]);
    code("mpicc");
}

#[test]
fn an_autotools_project_with_libtool_is_replayed() {
    if !installed(&["autoreconf", "automake", "libtoolize", "make"]) {
        return;
    }
    let configure = "AC_INIT([app], [1])\nAM_INIT_AUTOMAKE([foreign])\nLT_INIT\nAC_PROG_CC\n\
        AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n";
    let makefile = "lib_LTLIBRARIES = liblevel.la\nliblevel_la_SOURCES = level.c\n\
        bin_PROGRAMS = app\napp_SOURCES = show.c\napp_LDADD = liblevel.la\n";
    let rig = Rig::new(&[TWO[0], TWO[1], ("configure.ac", configure), ("Makefile.am", makefile)]);
    rig.by_hand("autoreconf -i");
    // With some linkers, libtool would otherwise link the program only when it is first run.
    let build = "./configure --disable-fast-install && make";
    assert_eq!(assert_tunes(&rig, build, "./app").units(), ["level.c", "show.c"]);
}

#[test]
fn fortran_modules_are_replayed_and_rebuilt_when_a_macro_changes_them() {
    if !installed(&["gfortran", "cmake", "ninja"]) {
        return;
    }
    let files = [
        ("sizes.F90", "module sizes\n integer, parameter :: n = TILE\nend"),
        ("main.f90", "program p\n use sizes\n print '(i0)', n\nend"),
        (
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.13)\nproject(app Fortran)\nadd_executable(app main.f90 sizes.F90)",
        ),
    ];
    let by_cmake = "cmake -GNinja -Bb -DCMAKE_BUILD_TYPE=Release && ninja -Cb && cp b/app .";
    for build in ["gfortran -O2 -c sizes.F90 && gfortran -O2 main.f90 sizes.o -o app", by_cmake] {
        let rig = Rig::new(&files);
        let mut context = rig.context();
        context.baseline_flags = words("-DTILE=8");
        let tuning = rig.try_project(build, "./app", context).unwrap();
        assert_eq!(tuning.program.facts().method, Method::Replay);
        assert_eq!(tuning.units(), ["main.f90", "sizes.F90"]);
        assert_eq!(
            tuning.run(&tuning.build_both_ways(&per_file("", "main.f90", "-O0")), "./app"),
            "8\n"
        );
        assert_eq!(tuning.run(&tuning.build(&flags("-DTILE=16")), "./app"), "16\n");
    }
}

#[test]
fn lto_works_through_an_archive() {
    let rig = Rig::new(&[("main.c", MAIN), ("sum.c", SUM)]);
    let tuning = rig.project("cc -O2 -c *.c && ar rcs s.a sum.o && cc main.o s.a -o app", "./app");
    assert_eq!(tuning.run(&tuning.build_both_ways(&flags("-flto")), "./app"), "1026\n");
}

#[test]
fn what_cannot_be_replayed_is_built_whole() {
    let builds = [
        ("cc -O2 -c level.c && ld -r level.o -o all.o && cc -O2 show.c all.o -o app", "all.o"),
        ("cp level.c gone.c && cc -O2 show.c gone.c -o app && rm gone.c", "gone.c"),
        (
            "cc -O2 -shared -fPIC level.c -o l.so && cc -O2 show.c \"$PWD/l.so\" -o app && echo > show.c",
            "app",
        ),
    ];
    for ((build, culprit), mount) in builds.into_iter().zip([true, true, false]) {
        let rig = Rig::new(&TWO).mounting(mount);
        let tuning = rig.project(build, "./app");
        let method = &tuning.program.facts().method;
        assert!(
            matches!(method, Method::WholeBuild { reason } if reason.contains(culprit)),
            "{method:?}"
        );
        let built = [flags("-Os"), per_file("-Os", "show.c", "-O0"), flags("-O0")]
            .map(|it| tuning.build(&it));
        assert_eq!(built.map(|built| tuning.run(&built, "./app")), ["size", "size", "none"]);
    }
}

#[test]
fn parameters_in_the_command_are_tuned_with_or_without_a_known_compiler() {
    if !installed(&["gcc"]) {
        return;
    }
    let unknown = "$(gcc -print-prog-name=cc1) -quiet -nostdinc -{level} level.c \
        && as level.s -o level.o && ld -e level level.o -o app";
    for (build, known) in [("cc -{level} show.c level.c -o app", true), (unknown, false)] {
        let rig = Rig::new(&TWO);
        let mut context = rig.context();
        context.parameters.insert("level".into(), "O2".into());
        let tuning = rig.try_project(build, "cat app", context).unwrap();
        assert_eq!(tuning.program.facts().compiler.is_some(), known);
        let parameters = BTreeMap::from([("level".into(), "Os".into())]);
        let built = tuning.build(&Delta { parameters, ..Delta::default() });
        let says =
            |built: &Built, text| tuning.run(built, &format!("grep -c {text} app || :")) != "0\n";
        assert!(says(&tuning.program.baseline(), "speed") && !says(&built, "speed"));
    }
}

#[test]
fn builds_that_cannot_be_tuned_are_refused_with_the_fix() {
    let rig = Rig::new(&TWO).mounting(false);
    let good = "cc -O2 show.c level.c -o app";
    let by_path = "$(command -v -p cc) -O2 show.c level.c -o app && echo > show.c";
    let in_original = format!("cd {} && {good}", rig.layout.root.display());
    for (build, run, fix) in [
        ("cp /bin/true app", "./app", "calls no compiler"),
        ("cc show.c level.c -o app", "./app", "CFLAGS=-O2"),
        ("cc -O2 -O0 show.c level.c -o app && cc -O2 -c level.c", "./app", "compiled with -O0"),
        (good, "true", "never executes what the build makes (./app)"),
        (good, &format!("{good} && ./app"), "not rebuild it"),
        (by_path, "./app", "without a folder"),
        (&in_original, "./app", "relative paths"),
    ] {
        let refusal = rig.refusal(build, run);
        assert!(refusal.contains(fix), "{build}: {refusal}");
    }
}

#[test]
fn a_cmake_build_without_a_build_type_is_refused() {
    if installed(&["cmake", "make"]) {
        let rig = Rig::new(&[TWO[0], TWO[1], ("CMakeLists.txt", CMAKE)]);
        let refusal = rig.refusal("cmake -B build && cmake --build build", "build/app");
        assert!(refusal.contains("-DCMAKE_BUILD_TYPE=Release"), "{refusal}");
    }
}

#[test]
fn the_builds_environment_is_replayed_but_never_written_down() {
    let rig = Rig::new(&[TWO[0], ("level.c", "#include <level.h>"), ("inc/level.h", LEVEL)]);
    let build = "export TOKEN=$(echo hunter)2 CPATH=inc; cc -O2 show.c level.c -o app";
    let _tuning = assert_tunes(&rig, build, "./app");
    assert_eq!(rig.by_hand("grep -rl hunter2 .flagtune || :"), "");
}

#[test]
fn firmware_is_built_for_its_size_without_running() {
    if !installed(&["arm-none-eabi-gcc"]) {
        return;
    }
    let start = "unsigned sum(const unsigned *, int);\nvoid reset(void) { sum(0, 9); }\n\
        void (*const vectors[])(void) = {0, reset};";
    let script = "SECTIONS { .vectors : { KEEP(*start.o(.rodata*)) } .text : { *(.text*) } }";
    let rig = Rig::new(&[("start.c", start), ("sum.c", SUM), ("link.ld", script)]);
    let cc = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb";
    let build = format!("{cc} -O3 -funroll-loops -c *.c && {cc} -nostdlib -Tlink.ld *.o -o fw.elf");
    let mut tuning = Tuning::new(&Subject::Project { build }, rig.context()).unwrap();
    tuning.program.narrow(Some(&[Path::new("./fw.elf").into()].into())).unwrap();
    assert_eq!(tuning.program.facts().method, Method::Replay);
    let small = tuning.build_both_ways(&flags("-Os -fno-unroll-loops"));
    assert!(small.image().flash < tuning.program.baseline().image().flash);
    assert_eq!((small.image().sections[".vectors"], small.image().runs_here), (8, false));
}

#[test]
fn a_patch_is_built_together_with_flags_and_the_users_file_stays_as_it_is() {
    let rig = Rig::new(&TWO);
    let before = rig.snapshot();
    let diff = "--- a/level.c\n+++ b/level.c\n@@ -4 +4 @@\n-        return \"size\";\n+return \"small\";\n";
    let patched =
        |file: &str| Delta { patches: [(file.into(), diff.into())].into(), ..flags("-Os") };

    let project = rig.project("cc -O2 show.c level.c -o app", "./app");
    assert_eq!(project.run(&project.build_both_ways(&patched("level.c")), "./app"), "small");
    let misfit = project.try_build(&patched("show.c")).err().unwrap().to_string();
    assert!(misfit.starts_with("patching show.c failed"), "{misfit}");
    drop(project);

    let sources = rig.sources(&["show.c", "level.c"], "-O2", None);
    assert_eq!(sources.output(&sources.build_both_ways(&patched("level.c"))), "small");
    assert_eq!(sources.output(&sources.build(&flags("-Os"))), "size");
    assert_eq!(rig.snapshot(), before);
}
