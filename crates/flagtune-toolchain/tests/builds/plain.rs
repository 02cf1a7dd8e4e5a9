//! Exports of a few lines, and the builds that cannot take them.

use flagtune_testkit::installed;
use flagtune_toolchain::export::{Answer, render};

use crate::rig::{LEVEL, Rig, SHOW, flags};

const MAKE: &str = "CFLAGS = -O2\napp: show.o level.o\n\t$(CC) $^ -o $@\n";
const CMAKE: &str = "cmake_minimum_required(VERSION 3.13)\nproject(app C)\n\
    add_executable(app show.c level.c)\n";
const MESON: &str = "project('app', 'c', default_options: ['buildtype=release'])\n\
    executable('app', 'show.c', 'level.c')\n";

const WITH_CMAKE: &str = "cmake -GNinja -Bb -DCMAKE_BUILD_TYPE=Release && ninja -Cb && cp b/app .";
const WITH_MESON: &str = "meson setup b && ninja -Cb && cp b/app .";

fn project(name: &str, text: &str) -> Rig {
    Rig::new(&[("show.c", SHOW), ("level.c", LEVEL), (name, text)])
}

/// The export that a finalist is proved from, which must build the code of its trial.
fn proved_export(rig: &Rig, build: &str, delta: &str) -> String {
    let (tuning, delta) = (rig.project(build, "./app"), flags(delta));
    let answer = tuning.answer(&delta);
    let format = answer.format(&rig.layout.root);
    let built = tuning.program.build_plainest(format, &answer, &|_| Ok(())).unwrap().built;
    assert_eq!(built.image().code, tuning.build(&delta).image().code, "{build}");
    assert_eq!(tuning.run(&built, "./app"), "size");
    render(format, &Answer { plain: built.plain().cloned(), ..answer }).unwrap()
}

fn is_plain(export: &str) -> bool {
    let code = export.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    code.count() <= 6 && export.lines().all(|line| line.len() <= 100)
}

#[test]
fn a_plain_makefile_works_in_each_way_that_its_comment_gives() {
    if !installed(&["make"]) {
        return;
    }
    let recursive = project("Makefile", "all:\n\t$(MAKE) -f rules.mk CFLAGS=-O2");
    recursive.write("rules.mk", MAKE);
    let with_generator = format!("{MAKE}show.o: gen\ngen:\n\t$(CC) show.c level.c -o gen");
    for rig in [project("Makefile", &with_generator).mounting(false), recursive] {
        let export = proved_export(&rig, "make", "-Os -fno-plt");
        assert!(is_plain(&export), "{export}");
        rig.write("flagtune.mk", &export);
        for build in [
            "make -f Makefile -f flagtune.mk",
            "MAKEFILES=flagtune.mk make",
            "printf '\\ninclude flagtune.mk' >> Makefile && make",
        ] {
            assert_eq!(rig.by_hand(&format!("rm -f *.o; ({build}) >&2 && ./app")), "size");
        }
    }
}

#[test]
fn a_makefile_that_would_lose_or_undo_the_flags_gets_the_wrapper() {
    if !installed(&["make"]) {
        return;
    }
    for (more, delta) in [
        ("level.o:\n\t$(CC) -O2 -c level.c", "-Os"),
        ("level.o: CFLAGS += -O2", "-Os"),
        ("show.o:\n\t$(CC) -DFLAGS='\"$(CFLAGS)\"' $(CFLAGS) -c show.c", "-Os"),
        ("show.o: gen\ngen:\n\t$(CC) $(LDFLAGS) show.c level.c -o gen", "-Os"),
        // Its link takes no flags.
        ("", "-Os -flto"),
    ] {
        let export = proved_export(&project("Makefile", &format!("{MAKE}{more}")), "make", delta);
        assert!(!is_plain(&export), "{more}");
    }
}

#[test]
fn cmake_gets_a_plain_export_unless_a_target_has_a_level_of_its_own() {
    if !installed(&["cmake", "ninja"]) {
        return;
    }
    let rig = project("CMakeLists.txt", CMAKE);
    let export = proved_export(&rig, WITH_CMAKE, "-Os -flto");
    assert!(is_plain(&export), "{export}");
    rig.write("flagtune.cmake", &export);
    let include = "-DCMAKE_PROJECT_INCLUDE=\"$PWD/flagtune.cmake\" -Bb";
    rig.by_hand(&WITH_CMAKE.replace("-Bb", include));
    assert_eq!(rig.by_hand("./app"), "size");

    let rig = project("CMakeLists.txt", &format!("{CMAKE}target_compile_options(app PRIVATE -O3)"));
    assert!(!is_plain(&proved_export(&rig, WITH_CMAKE, "-Os")));
}

#[test]
fn meson_gets_a_plain_export_unless_that_would_replace_the_projects_arguments() {
    if !installed(&["meson", "ninja"]) {
        return;
    }
    let rig = project("meson.build", MESON);
    let export = proved_export(&rig, WITH_MESON, "-Os -flto");
    assert!(is_plain(&export), "{export}");
    let with_own = format!("CFLAGS=-fstack-protector-all {WITH_MESON}");
    assert!(!is_plain(&proved_export(&rig, &with_own, "-Os")));

    rig.write("flagtune.ini", &export);
    let adopted = WITH_MESON.replace("setup b", "setup b --native-file flagtune.ini");
    assert_eq!(rig.by_hand(&format!("({adopted}) >&2 && ./app && rm -r b app")), "size");
    let tuning = rig.project(&adopted, "./app");
    assert_eq!(tuning.run(&tuning.program.baseline(), "./app"), "speed");
}
