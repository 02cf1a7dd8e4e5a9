//! Exports in a folder of the project, used in a copy of it at another path.

use std::path::Path;

use flagtune_testkit::installed;
use flagtune_toolchain::export::{Answer, Folder, RECIPE_FILE};
use flagtune_toolchain::{Compiler, Delta};

use crate::rig::{LEVEL, Rig, SHOW, flags, per_file};

const FILES: [(&str, &str); 6] = [
    ("show.c", SHOW),
    ("src/level.c", LEVEL),
    ("Makefile", "all:\n\t$(MAKE) -C src"),
    ("src/Makefile", "../app:\n\t$(CC) -O2 ../show.c level.c -o $@"),
    ("CMakeLists.txt", "project(app C)\nadd_executable(app show.c src/level.c)"),
    ("meson.build", "project('app', 'c')\nexecutable('app', 'show.c', 'src/level.c')"),
];

const BY_HAND: &str = "cc -O2 show.c src/level.c -o app";

/// A copy of the project, with the answer's folder at `path`.
fn clone_with(rig: &Rig, answer: &Answer, path: &str) -> Rig {
    let clone = Rig::named("a clone", &FILES);
    for (name, text) in Folder::render(answer, &rig.layout.root, Path::new(path)).unwrap().files {
        clone.write(&format!("{path}/{}", name.display()), str::from_utf8(&text).unwrap());
    }
    clone.write(&format!("{path}/{RECIPE_FILE}"), "");
    clone.by_hand(&format!("chmod +x \"{path}/flagtune-cc\""));
    clone
}

#[test]
fn each_file_of_a_folder_finds_the_projects_sources() {
    if !installed(&["make", "cmake", "meson", "ninja"]) {
        return;
    }
    let rig = Rig::new(&FILES);
    let answer = rig.project(BY_HAND, "./app").answer(&per_file("-O1", "src/level.c", "-Os"));
    let clone = clone_with(&rig, &answer, "tools/tuned");
    assert!(clone.by_hand("cat tools/tuned/flagtune.mk").lines().count() < 25);
    for build in [
        "tools/tuned/flagtune-cc make",
        "cd src && ../tools/tuned/flagtune-cc make",
        &format!("tools/tuned/flagtune-cc {BY_HAND}"),
        "make -f Makefile -f tools/tuned/flagtune.mk",
        "MAKEFILES=../tools/tuned/flagtune.mk make -C src CC=$(command -v cc)",
        "cmake -GNinja -Bc -DCMAKE_PROJECT_INCLUDE=\"$PWD/tools/tuned/flagtune.cmake\" && \
         ninja -Cc && cp c/app .",
        "meson setup m --native-file tools/tuned/flagtune.ini && ninja -Cm && cp m/app .",
        "mv tools/tuned ../elsewhere && ../elsewhere/flagtune-cc make",
    ] {
        assert_eq!(clone.by_hand(&format!("rm -f app; ({build}) >&2 && ./app")), "size", "{build}");
    }
}

#[test]
fn a_build_that_uses_a_folder_is_tuned_from_its_own_compiler_and_flags() {
    let Some(clang) = flagtune_testkit::clang().filter(|_| installed(&["cmake", "meson", "ninja"]))
    else {
        return;
    };
    let rig = Rig::new(&FILES);
    let tuning = rig.project(BY_HAND, "./app");
    let compiler = Compiler::detect(&clang, &rig.supervisor).ok();
    let clone = clone_with(&rig, &tuning.answer(&Delta { compiler, ..flags("-Os") }), "it's tuned");
    // A folder that was configured before takes the answer's compiler, and keeps its options.
    let cache = clone.by_hand(
        "cmake -GNinja -Bc -DCMAKE_BUILD_TYPE=Release >&2 && \
         sed -i '1i include(\"it\\x27s tuned/flagtune.cmake\")' CMakeLists.txt && \
         ninja -Cc >&2 && grep -q clang c/app && cat c/CMakeCache.txt",
    );
    assert!(cache.contains("CMAKE_BUILD_TYPE:STRING=Release"), "{cache}");
    for build in [
        "ninja -Cc && cp c/app .".into(),
        format!("\"it's tuned\"/flagtune-cc sh -c '{BY_HAND}'"),
        BY_HAND.replace("cc", "\"it's tuned\"/flagtune-cc"),
        "meson setup m -Dbuildtype=release --native-file it*/flagtune.ini && ninja -Cm && cp m/app ."
            .into(),
    ] {
        let again = clone.project(&build, "./app");
        assert_eq!(again.run(&again.program.baseline(), "./app"), "speed", "{build}");
        let family = |it: &crate::rig::Tuning| it.program.facts().compiler.clone().unwrap().family;
        assert_eq!(family(&again), family(&tuning), "{build}");
        assert_eq!(again.run(&again.build_both_ways(&flags("-O0")), "./app"), "none", "{build}");
    }
}
