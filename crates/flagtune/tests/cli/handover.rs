//! The answer on its way into the user's own build, and what must not be harmed on the way.

use flagtune_testkit::installed;

use crate::support::{Project, SHRINKABLE};

const SHRINK: &str = "--objective size --trials 2 --exclude '*lto*'";

const MAKEFILE: &str = "app: main.c\n\t$(CC) -O3 main.c -o app\n";

#[test]
fn the_meson_export_keeps_the_flags_in_the_projects_compiler_command() {
    if !installed(&["meson", "ninja"]) {
        return;
    }
    let build = "project('app', 'c')\nexecutable('app', 'main.c')\n";
    let project = Project::new(&[("meson.build", build), ("main.c", SHRINKABLE)]);
    let setup = r#"CC="cc -fstack-protector-all" meson setup b --buildtype=release"#;
    project.tune(&format!("--build '{setup} && ninja -C b' --run b/app {SHRINK}"));
    project.shell("flagtune export --format meson > flagtune.ini").succeeds();
    let by_hand = format!("{setup} --native-file flagtune.ini && ninja -C b");
    project.shell(&format!("{by_hand} && grep -q __stack_chk_fail b/app")).succeeds();
    // The folder that was set up by hand has the answer's flags, and the baseline must not.
    project.shell("flagtune verify").succeeds();
}

#[test]
fn a_saved_export_is_left_out_of_the_baseline_so_that_verify_still_holds() {
    if !installed(&["make"]) {
        return;
    }
    for (format, build, adopt) in [
        ("make", "make", "mv export flagtune.mk && echo include flagtune.mk >> Makefile"),
        (
            "wrapper",
            "sh build.sh",
            "install export flagtune-cc && sed -i s,^,./flagtune-cc\\ , build.sh",
        ),
    ] {
        let files = [("Makefile", MAKEFILE), ("build.sh", "make"), ("main.c", SHRINKABLE)];
        let project = Project::new(&files);
        let tune = format!("--build '{build}' --run ./app {SHRINK}");
        let speedup = project.tune(&tune)["speedup"].clone();
        project.shell(&format!("flagtune export --format {format} > export && {adopt}")).succeeds();
        assert_eq!(project.shell("flagtune verify --json").succeeds().json()["speedup"], speedup);
        let again = project.shell(&format!("flagtune tune --json {tune}")).succeeds();
        assert_eq!(again.says("The baseline is built without").json()["speedup"], speedup);
    }
}

#[test]
fn the_make_export_reaches_a_recursive_make_with_a_compiler_given_by_path() {
    if !installed(&["make"]) {
        return;
    }
    let files = [
        ("Makefile", "all:\n\t$(MAKE) -C src"),
        ("src/Makefile", MAKEFILE),
        ("src/main.c", SHRINKABLE),
    ];
    let project = Project::new(&files);
    let cc = "CC=$(command -v cc)";
    project.tune(&format!("--build 'make {cc}' --run src/app {SHRINK}"));
    project.shell("flagtune export --format make > flagtune.mk").succeeds();
    let built = |make: &str| {
        project.shell(&format!("rm -f src/app; {make} {cc} >&2 && cksum src/app")).succeeds().stdout
    };
    let tuned = built("make -f Makefile -f flagtune.mk");
    assert_ne!(tuned, built("make"));
    assert_eq!(tuned, built("MAKEFILES=$PWD/flagtune.mk make -C src"));
}

#[test]
fn a_build_that_no_export_reaches_stops_before_the_search() {
    let project = Project::new(&[("main.c", SHRINKABLE)]);
    let cc = project.shell("command -v cc").succeeds().stdout;
    let build = format!("{} -O3 main.c -o app", cc.trim());
    let ran = project.shell(&format!("flagtune tune --build '{build}' --run ./app {SHRINK}"));
    ran.exits(2).says(&format!("export does not reach {}", cc.trim()));
}

#[test]
fn a_build_that_leaves_objects_beside_the_project_leaves_them_in_a_copy() {
    let project = Project::new(&[("app/main.c", SHRINKABLE), ("lib/more.c", "int more = 1;")]);
    let build = "cc -O3 -c ../lib/more.c -o ../lib/more.o && cc -O3 main.c ../lib/more.o -o app";
    project.shell(&format!("cd app && {build}")).succeeds();
    let before = project.contents();
    for mounting in ["", "--no-mount"] {
        let tune = format!("flagtune tune --build '{build}' --run ./app {SHRINK} {mounting}");
        project.shell(&format!("cd app && {tune}")).succeeds().says("x smaller");
        project.shell("rm -r app/.flagtune").succeeds();
    }
    assert!(project.contents() == before, "the user's files have changed");

    let build = "cc -O3 -c main.c -o $OUTSIDE/main.o && cc $OUTSIDE/main.o -o app";
    let tune = format!("cd app && flagtune tune --build '{build}' --run ./app {SHRINK}");
    project.shell(&tune).exits(2).says("main.o, which has no private copy");
}

#[test]
fn a_library_that_is_not_the_named_image_is_still_checked() {
    let library = "int tag(void) {\n#ifdef __OPTIMIZE_SIZE__\nreturn 666;\n#endif\nreturn 1; }";
    let main = format!("int tag(void);{}", SHRINKABLE.replace(", sum);", ", sum + tag());"));
    let project = Project::new(&[("main.c", &main), ("tag.c", library)]);
    let build = "cc -O3 -shared -fPIC tag.c -o libtag.so && cc -O3 main.c ./libtag.so -o app";
    let tune = format!("flagtune tune --build '{build}' --run ./app {SHRINK}");
    project.shell(&format!("{tune} --image ap")).exits(2).says("does not make the --image ap,");
    let summary = project.shell(&format!("{tune} --image app --json")).succeeds().json();
    assert!(crate::support::rejected(&summary, "output") > 0, "{summary}");
    let flags = summary["flags"].to_string();
    assert!(!flags.contains("-Os") && !flags.contains("-Oz"), "{flags}");
}

#[test]
fn a_held_out_workload_must_execute_the_program() {
    let project = Project::new(&[("main.c", SHRINKABLE)]);
    let tune = "flagtune tune --build 'cc -O3 main.c -o app' --run ./app --held-out 'echo 1'";
    project.shell(tune).exits(2).says("the held-out `echo 1` never executes");
}

#[test]
fn init_picks_the_program_of_the_package_that_cargo_would_build() {
    let package = |name| format!("[package]\nname = '{name}'\nedition = '2021'\n");
    let (top, task) = (package("top") + "[workspace]\nmembers = ['a-task']\n", package("a-task"));
    for (top_source, bin) in [("src/main.rs", "top"), ("src/lib.rs", "a-task")] {
        let project = Project::new(&[
            ("Cargo.toml", &top),
            (top_source, "pub fn main() {}"),
            ("a-task/Cargo.toml", &task),
            ("a-task/src/main.rs", "fn main() {}"),
        ]);
        let config = project.shell("flagtune init && cat flagtune.toml").succeeds().stdout;
        assert!(config.contains(&format!("bin = \"{bin}\"")), "{config}");
        assert_eq!(config.contains("--package"), bin != "top", "{config}");
    }
}

#[test]
fn the_wrapper_applies_an_answer_under_either_compilers_name() {
    if !installed(&["gcc", "clang-19"]) {
        return;
    }
    let source = r#"
        #include <stdio.h>
        int main(void) {
        #if defined __clang__ && defined QUICK
            puts("done\ncost 1");
        #else
            puts("done\ncost 2");
        #endif
        }"#;
    let project = Project::new(&[("a.c", source)]);
    let summary = project.tune(
        "a.c --compiler gcc --compiler clang-19 --metric 'cost (.)' --exclude '*' --include=-DQUICK \
         --model none --trials 8",
    );
    assert_eq!(summary["compiler"], "clang-19");
    project.shell("flagtune export --format wrapper > cc && chmod +x cc").succeeds();
    for name in ["gcc", "clang-19"] {
        project.shell(&format!("./cc {name} a.c && ./a.out")).succeeds().says("cost 1");
    }
}

#[test]
fn an_export_with_no_format_is_the_builds_own_where_flags_would_undo_a_choice() {
    if !installed(&["make"]) {
        return;
    }
    let makefile = "app:\n\tcc -O0 -c held.c\n\tcc -O3 main.c held.o -o app\n";
    let held = "#ifdef __OPTIMIZE__\n#error optimised\n#endif\nint held;\n";
    let project = Project::new(&[("Makefile", makefile), ("main.c", SHRINKABLE), ("held.c", held)]);
    assert_eq!(project.tune(&format!("--build make --run ./app {SHRINK}"))["outcome"], "improved");
    project.shell("flagtune export > flagtune.mk").succeeds().says("this is --format make");
    project.shell("make -f Makefile -f flagtune.mk && test -d .flagtune-bin").succeeds();
}

#[test]
fn an_export_with_no_format_keeps_the_rustflags_of_cargos_configuration() {
    let project = Project::new(&[
        ("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n[workspace]\n"),
        (".cargo/config.toml", "build.rustflags = ['--cfg=own']\n"),
        ("src/main.rs", r#"fn main() { println!("ok") }"#),
    ]);
    project.tune("--bin app --objective size --trials 1 --exclude '*lto*'");
    project.shell("flagtune export").succeeds().says("--config flagtune-cargo.toml");
}
