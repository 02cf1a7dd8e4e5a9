use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

use flagtune_testkit::installed;
use flagtune_toolchain::export::{Answer, Folder, Format, profile_files, profile_in, render};
use flagtune_toolchain::{BuildError, Built, Context, Delta, why_no_profiles};

use crate::rig::{Rig, Tuning, compilers, flags, lto, per_file, sources_subject};

const MAIN: &str = r#"#include <stdio.h>
    unsigned step(unsigned);
    int main(void) {
        unsigned x = 1;
        for (int i = 0; i < 100000; i++) x = step(x);
        printf("%u", x > 0);
    }"#;

/// The work is in a static function, which compilers know by its source's path.
const STEP: &str = r#"#include <stdio.h>
    static __attribute__((noinline)) unsigned next(unsigned x) {
    #ifdef __SSE4_2__
        if (x == 12) puts("twelve");
    #endif
        if (x % 4 == 0) return printf("never %u", x);
        for (unsigned i = 0; i < x % 4 + 40; i++) x = x * 4 + 1;
        return x;
    }
    unsigned step(unsigned x) { return next(x) | 1; }"#;

const FILES: [(&str, &str); 3] =
    [("main.c", MAIN), ("lib/step.c", STEP), ("lib/spare.c", "int spare(int x) { return x + 1; }")];

const SOURCES: [&str; 2] = ["main.c", "lib/step.c"];

const RUN_EXE: &str = r#""$EXE""#;

/// It compiles one source twice, as libtool would.
const MAKEFILE: &str = "b/app:\n\tmkdir b; $(CC) -O2 -Werror -c main.c lib/*.c\n\
    \tcd lib && $(CC) -O2 -Werror -fPIC -c step.c -o pic.o\n\
    \tar rcs l.a s*.o; $(CC) main.o l.a -o b/app";

const LISTS: &str = "cmake_minimum_required(VERSION 3.13)\n\
    include(flagtune/flagtune.cmake OPTIONAL)\nproject(app C)\nadd_compile_options(-O2 -Werror)\n\
    add_library(l lib/step.c lib/spare.c)\nadd_executable(app main.c)\ntarget_link_libraries(app l)";

const MESON: &str = "project('app', 'c')\n\
    executable('app', 'main.c', link_with: static_library('l', 'lib/step.c', 'lib/spare.c'))";

fn profiled(line: &str) -> Delta {
    Delta { pgo: true, ..flags(line) }
}

/// Builds a delta, and adds any trainings that it takes to the count.
fn build(tuning: &Tuning, delta: &Delta, run: &str, trainings: &AtomicUsize) -> Built {
    let train = |built: &Built| {
        trainings.fetch_add(1, Ordering::Relaxed);
        assert_eq!(tuning.run(built, run), "1");
        Ok(())
    };
    tuning.program.build(delta, &train).unwrap()
}

fn trained(tuning: &Tuning, delta: &Delta, run: &str) -> (Built, Answer) {
    let built = build(tuning, delta, run, &AtomicUsize::new(0));
    (built.clone(), Answer { profile: built.profile().cloned(), ..tuning.answer(delta) })
}

/// A copy of the project at another path, with the exported folder.
fn clone_with(files: &[(&str, &str)], answer: &Answer) -> Rig {
    let clone = Rig::named("clone", files);
    let folder = Folder::render(answer, &clone.layout.root, "flagtune".as_ref()).unwrap();
    for (name, contents) in folder.files {
        let file = clone.path("flagtune").join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, contents).unwrap();
    }
    clone.by_hand("chmod +x flagtune/flagtune-cc");
    assert_eq!(profile_in(&clone.path("flagtune")).unwrap(), answer.profile);
    clone
}

/// Checks that a replay's profile gives the same code in flagtune's build from the export, and in
/// the user's `by_hand` in a clone. There it must only warn once it is stale.
fn assert_portable(
    tuning: &Tuning,
    files: &[(&str, &str)],
    format: Format,
    (run, by_hand): (&str, &str),
) {
    let (built, answer) = trained(tuning, &profiled("-O3"), run);
    let exported = tuning.program.build_exported(format, &answer, &|_| panic!("it trains again"));
    let exported = exported.unwrap().built;
    assert_eq!((exported.image().code, exported.profile()), (built.image().code, built.profile()));

    let clone = clone_with(files, &answer);
    let rebuild = || clone.by_hand(&format!("rm -rf b; ({by_hand}) 2>&1"));
    assert!(!rebuild().contains("warning"), "{by_hand}");
    assert_eq!(clone.code("b/app"), built.image().code, "{by_hand}");
    assert_ne!(built.image().code, tuning.build(&flags("-O3")).image().code);

    clone.write("lib/step.c", &STEP.replace("#ifdef", "#ifndef"));
    assert!(rebuild().contains("warning"), "{by_hand}");
}

#[test]
fn the_profile_of_plain_sources_fits_a_clone() {
    for (compiler, mount) in compilers().into_iter().zip([false, true]) {
        let rig = Rig::new(&FILES).mounting(mount);
        let tuning = rig.sources(&SOURCES, "-O2 -Werror", Some(&compiler));
        let by_hand = format!(
            "mkdir b; flagtune/flagtune-cc {compiler} -O2 -Werror main.c lib/step.c -o b/app"
        );
        assert_portable(&tuning, &FILES, Format::Wrapper, (RUN_EXE, &by_hand));
    }
}

#[test]
fn the_profile_of_each_build_system_fits_a_clone() {
    if !installed(&["make", "cmake", "meson", "ninja"]) {
        return;
    }
    let files =
        [&FILES[..], &[("Makefile", MAKEFILE), ("CMakeLists.txt", LISTS), ("meson.build", MESON)]]
            .concat();
    let meson = |more| format!("meson setup --buildtype=release b {more} >/dev/null && ninja -Cb");
    for compiler in compilers() {
        for (format, build, by_hand) in [
            (Format::Make, "make", "make -f Makefile -f flagtune/flagtune.mk"),
            // The clone's generator gives the objects other names.
            (Format::Cmake, "cmake -GNinja -Bb && ninja -Cb", "cmake -Bb && make -Cb"),
            (Format::Meson, &meson(""), &meson("--native-file flagtune/flagtune.ini")),
        ] {
            let with_compiler = |command| format!("export CC={compiler}; {command}");
            let rig = Rig::new(&files).mounting(format != Format::Cmake);
            let tuning = rig.project(&with_compiler(build), "b/app");
            assert_portable(&tuning, &files, format, ("b/app", &with_compiler(by_hand)));
        }
    }
}

#[test]
fn a_changed_header_draws_a_warning_unless_it_has_only_macros() {
    if !installed(&["gcc", "make"]) {
        return;
    }
    let step = "#include \"config.h\"\n#include \"the step.h\"";
    let own = [("lib/step.c", step), ("lib/the step.h", STEP), ("lib/config.h", "")];
    let files = [&[FILES[0], FILES[2], ("Makefile", MAKEFILE)], &own[..]].concat();
    let rig = Rig::new(&files);
    let (_, answer) = trained(&rig.project("make CC=gcc", "b/app"), &profiled("-O3"), "b/app");
    let clone = clone_with(&files, &answer);
    let rebuild =
        || clone.by_hand("rm -rf b; make CC=gcc -f Makefile -f flagtune/flagtune.mk 2>&1");
    clone.write("lib/config.h", "#define HAVE_MORE 1");
    assert!(!rebuild().contains("warning"));
    clone.write("lib/the step.h", &STEP.replace("#ifdef", "#ifndef"));
    assert!(rebuild().contains("warning: lib/the step.h has changed"));
}

#[test]
fn a_source_that_is_linked_in_two_forms_has_counts_for_each() {
    let main = MAIN.replace("unsigned step(unsigned);", "unsigned step(unsigned), leap(unsigned);");
    let rig = Rig::new(&[("main.c", &main.replace("step(x)", "leap(step(x))")), ("step.c", STEP)]);
    let command = "cc -O2 -c step.c && cc -O2 -msse4.2 -Dstep=leap -c step.c -o leap.o && \
        cc -O2 main.c step.o leap.o -o app";
    let tuning = rig.project(command, "./app");
    let (built, answer) = trained(&tuning, &profiled(""), "./app");
    let files = profile_files(&answer);
    assert_eq!(files.iter().filter(|(name, _)| name.starts_with("gcda/step.c.counts")).count(), 2);
    let exported = tuning.program.build_exported(Format::Wrapper, &answer, &|_| panic!());
    assert_eq!(exported.unwrap().built.image().code, built.image().code);
}

#[test]
fn a_build_that_cannot_find_a_profile_trains_its_own() {
    let command = |name| format!("cp lib/step.c {name}.c && cc -O2 main.c {name}.c -o app");
    let (first, second) = (Rig::new(&FILES), Rig::new(&FILES));
    let (_, answer) = trained(&first.project(&command("one"), "./app"), &profiled(""), "./app");
    let tuning = second.project(&command("two"), "./app");
    let train = |built: &Built| {
        tuning.run(built, "./app");
        Ok(())
    };
    let built = tuning.program.build_exported(Format::Wrapper, &answer, &train).unwrap().built;
    let files = profile_files(&Answer { profile: built.profile().cloned(), ..answer });
    assert!(files.iter().any(|(name, _)| name.starts_with("gcda/two.c.counts")), "{files:?}");
}

#[test]
fn a_profile_is_reused_while_it_fits() {
    for compiler in compilers() {
        let rig = Rig::new(&FILES);
        let tuning = rig.sources(&SOURCES, "-O2 -w", Some(&compiler));
        let count = AtomicUsize::new(0);
        let build = |delta: Delta| build(&tuning, &Delta { pgo: true, ..delta }, RUN_EXE, &count);
        let linked = format!("-O3 {}", lto(&compiler));
        let [first, second] = thread::scope(|scope| {
            let spawn = |line| scope.spawn(move || build(flags(line)));
            [&*linked, "-O3"].map(spawn).map(|thread| thread.join().unwrap())
        });
        let aligned = build(per_file("-O3", "lib/step.c", "-falign-functions=256"));
        assert_ne!(aligned.image().code, second.image().code);
        assert_eq!((count.load(Ordering::Relaxed), aligned.profile()), (1, first.profile()));
        assert!(build(flags("-O3")).work().is_zero());

        // This flag adds a branch.
        assert_ne!(build(flags("-O3 -msse4.2")).profile(), first.profile());
        assert_eq!(build(flags("-O3")).image().code, second.image().code);
        assert_eq!(count.into_inner(), 2, "{compiler}");
    }
}

#[test]
fn whole_builds_reuse_a_profile_too() {
    for compiler in compilers() {
        let (rig, count) = (Rig::new(&FILES).mounting(false), AtomicUsize::new(0));
        let mut context = rig.context();
        context.parameters.insert("level".into(), "2".into());
        let command = format!("{compiler} -O{{level}} $PWD/main.c $PWD/lib/step.c -o app");
        let tuning = rig.try_project(&command, "./app", context).unwrap();
        let trainings = [lto(&compiler), "", "-msse4.2"].map(|line| {
            // Only the whole build can take another value for a parameter in its command.
            let parameters = [("level".into(), "3".into())].into();
            build(&tuning, &Delta { parameters, ..profiled(line) }, "./app", &count);
            count.load(Ordering::Relaxed)
        });
        assert_eq!(trainings, [1, 1, 2], "{compiler}");
    }
}

#[test]
fn a_profile_is_kept_until_the_sources_or_the_training_change() {
    let (rig, count) = (Rig::new(&FILES), AtomicUsize::new(0));
    let command = |training: &str| {
        let context = Context { training: training.into(), ..rig.context() };
        let tuning = Tuning::new(&sources_subject(&SOURCES, "-O2", None), context).unwrap();
        build(&tuning, &profiled("-O3"), RUN_EXE, &count);
        count.load(Ordering::Relaxed)
    };
    assert_eq!([command("small"), command("small"), command("large")], [1, 1, 2]);
    rig.write("main.c", &MAIN.replace("100000", "200000"));
    assert_eq!(command("large"), 3);
}

#[test]
fn a_profile_is_void_once_an_input_of_the_training_has_changed() {
    let (rig, count) = (Rig::new(&FILES), AtomicUsize::new(0));
    let input = tempfile::NamedTempFile::new().unwrap();
    let trainings = ["1", "1", "2"].map(|text| {
        std::fs::write(&input, text).unwrap();
        let context = rig.context();
        context.training_inputs.set(vec![input.path().into()]).unwrap();
        let tuning = Tuning::new(&sources_subject(&SOURCES, "-O2", None), context).unwrap();
        build(&tuning, &profiled("-O3"), RUN_EXE, &count);
        count.load(Ordering::Relaxed)
    });
    assert_eq!(trainings, [1, 1, 2]);
}

#[test]
fn only_a_threaded_program_counts_atomically() {
    let threaded = MAIN.replace(
        "int main(void) {",
        "#include <pthread.h>\nstatic void *idle(void *it) { return it; }\n\
         int main(void) { pthread_t id; pthread_create(&id, 0, idle, 0); pthread_join(id, 0);",
    );
    for compiler in compilers().into_iter().filter(|_| installed(&["objdump"])) {
        for (main, is_atomic) in [(MAIN, false), (&threaded, true)] {
            let rig = Rig::new(&[("main.c", main), FILES[1]]);
            let tuning = rig.sources(&SOURCES, "-O2 -pthread", Some(&compiler));
            let train = |built: &Built| {
                let code = tuning.run(built, r#""$EXE" && objdump --disassemble=step "$EXE""#);
                assert_eq!(code.contains("\tlock "), is_atomic, "{compiler}");
                Ok(())
            };
            tuning.program.build(&profiled(""), &train).unwrap();
        }
    }
}

#[test]
fn code_that_training_did_not_reach_is_still_vectorised() {
    let unreached = "void scale(float *restrict a, const float *restrict b, int n) {
        for (int i = 0; i < n; i++) a[i] = b[i] * 3; }";
    for compiler in compilers().into_iter().filter(|_| installed(&["objdump"])) {
        let rig = Rig::new(&[FILES[0], ("lib/step.c", &format!("{STEP}\n{unreached}"))]);
        let tuning = rig.sources(&SOURCES, "-O3", Some(&compiler));
        let (built, _) = trained(&tuning, &profiled(""), RUN_EXE);
        assert!(tuning.run(&built, r#"objdump --disassemble=scale "$EXE""#).contains("mulps"));
    }
}

#[test]
fn a_printed_export_needs_training_and_a_folder_only_warns_of_a_lost_profile() {
    let rig = Rig::new(&FILES);
    let tuning = rig.sources(&SOURCES, "-O2", None);
    let untrained = tuning.program.build(&profiled("-O3"), &|_| Ok(())).unwrap_err();
    assert!(matches!(untrained, BuildError::Failed { what, .. } if what.contains("no profile")));

    let (built, answer) = trained(&tuning, &profiled("-O3"), RUN_EXE);
    let compile = "sh wrapper cc -O2 main.c lib/step.c -o app 2>&1";
    rig.write("wrapper", &render(Format::Wrapper, &answer).unwrap());
    assert!(rig.by_hand(&format!("! {compile}")).contains("there is no profile"));
    rig.by_hand(&format!("FLAGTUNE_TRAIN=1 {compile} && ./app && {compile}"));
    assert_eq!(rig.code("app"), built.image().code);

    let compile = "flagtune/flagtune-cc cc -O2 -Werror -c main.c 2>&1";
    let clone = clone_with(&FILES, &answer);
    for (lost, warning) in [("gcda/main.c.counts", "out of date"), ("gcda", "no profile")] {
        assert!(clone.by_hand(&format!("rm -r flagtune/{lost} && {compile}")).contains(warning));
    }
}

#[test]
fn a_clang_without_its_profiling_library_says_so_beforehand() {
    let Some(clang) = flagtune_testkit::clang() else { return };
    let rig = Rig::new(&FILES);
    let mut compiler = flagtune_toolchain::Compiler::detect(&clang, &rig.supervisor).unwrap();
    assert_eq!(why_no_profiles(&compiler, &rig.supervisor), None);
    rig.write("bare", &format!("#!/bin/sh\nexec {clang} -resource-dir=lib \"$@\""));
    rig.by_hand("chmod +x bare");
    compiler.command = rig.path("bare").to_string_lossy().into();
    assert!(why_no_profiles(&compiler, &rig.supervisor).unwrap().contains("compiler-rt"));
}
