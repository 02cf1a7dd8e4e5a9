//! Projects that are tuned through their own build, from `init` to `verify`.

use flagtune_testkit::installed;
use serde_json::Value;

use crate::support::{Project, SHRINKABLE};

/// Sizes need no timing, so the first few levers always find a gain.
const SHRINK: &str = "--objective size --trials 3";

/// It ignores `CC` and `CFLAGS`.
const MAKEFILE: &str =
    "app: main.o\n\tcc main.o -o app\nmain.o: main.c\n\tcc -O3 -Werror -c main.c\n";

const CMAKE: &str = "cmake_minimum_required(VERSION 3.19)\nproject(app C)\n\
    add_executable(app main.c)\ntarget_compile_options(app PRIVATE -O3)\n";

const MANIFEST: &str = "[package]\nname = 'app'\nedition = '2021'\n[workspace]\n";

fn made() -> Project {
    Project::new(&[("Makefile", MAKEFILE), ("main.c", SHRINKABLE)])
}

fn verify(project: &Project) -> Value {
    project.shell("flagtune verify --json").succeeds().json()
}

/// Goes from `init` to `verify`, and returns the export.
#[track_caller]
fn round_trip(project: &Project, kind: &str, format: &str) -> String {
    project.shell("flagtune init").succeeds().says(kind);
    let before = project.contents();
    let summary = project.tune(SHRINK);
    assert_eq!(summary["outcome"], "improved", "{summary}");
    let verification = verify(project);
    assert_eq!(verification["same_code"], true, "{verification}");
    assert_eq!(verification["speedup"], summary["speedup"]);
    assert!(project.contents() == before, "the user's folder has changed");
    project.shell(&format!("flagtune export --format {format}")).succeeds().stdout
}

#[test]
fn a_makefile_that_takes_no_flags_is_tuned_and_its_export_works_by_hand() {
    if !installed(&["make"]) {
        return;
    }
    let project = made();
    project.shell("make").succeeds();
    let plain = project.shell("cksum app").stdout;
    project.write("flagtune.mk", &round_trip(&project, "make", "make"));
    let tuned = project.shell("rm app main.o && make -sf Makefile -f flagtune.mk && cksum app");
    assert_ne!(tuned.succeeds().stdout, plain);
}

#[test]
fn a_cmake_project_is_tuned() {
    if installed(&["cmake", "make"]) {
        let project = Project::new(&[("CMakeLists.txt", CMAKE), ("main.c", SHRINKABLE)]);
        assert!(round_trip(&project, "CMake", "cmake").contains("include(flagtune.cmake)"));
    }
}

#[test]
fn a_meson_project_is_tuned() {
    if installed(&["meson", "ninja"]) {
        let build = "project('app', 'c')\nexecutable('app', 'main.c')\n";
        let project = Project::new(&[("meson.build", build), ("main.c", SHRINKABLE)]);
        assert!(round_trip(&project, "Meson", "meson").contains("--native-file"));
    }
}

#[test]
fn an_autotools_project_is_tuned() {
    if !installed(&["autoreconf", "make"]) {
        return;
    }
    let project = Project::new(&[
        (
            "configure.ac",
            "AC_INIT([app], [1])\nAC_PROG_CC\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
        ),
        ("Makefile.in", "app: main.c\n\t@CC@ @CFLAGS@ main.c -o app\n"),
        ("main.c", SHRINKABLE),
    ]);
    project.shell("autoreconf").succeeds();
    assert!(round_trip(&project, "autotools", "make").contains("include flagtune.mk"));
}

#[test]
fn loose_sources_are_tuned() {
    let project = Project::new(&[("src/main.c", SHRINKABLE), ("src/more.c", "int more = 1;")]);
    assert!(round_trip(&project, "source-only", "flags").starts_with('-'));
}

#[test]
fn a_crate_is_tuned_and_its_tests_are_built_with_the_answer() {
    let main = r#"
        fn main() {
            let mut words: Vec<String> = std::env::args().map(|it| it.len().min(1).to_string()).collect();
            words.sort();
            println!("{}", words.concat());
        }
        #[test]
        fn note_the_level() {
            let note = std::env::var("OUTSIDE").unwrap() + "/level";
            std::fs::write(note, env!("LEVEL")).unwrap();
        }"#;
    let script = r#"fn main() {
        println!("cargo:rustc-env=LEVEL={}", std::env::var("OPT_LEVEL").unwrap());
    }"#;
    let files = [("Cargo.toml", MANIFEST), ("build.rs", script), ("src/main.rs", main)];
    let project = Project::new(&files);
    project
        .shell("flagtune init --check 'cargo test --release' --exclude '*lto*' --writable $OUTSIDE")
        .succeeds();
    let before = project.contents();
    assert_eq!(project.tune("--objective size --trials 2")["outcome"], "improved");
    let level = format!("opt-level = \"{}\"", project.outside("level"));
    project.shell("flagtune export --format cargo").succeeds().says(&level);
    assert_eq!(verify(&project)["same_code"], true);
    assert!(project.contents() == before, "the user's folder has changed");
}

#[test]
fn a_check_that_builds_its_tests_gets_the_finalists_library_and_harms_nothing() {
    if !installed(&["make"]) {
        return;
    }
    let makefile = "CFLAGS = -O3\napp: main.o lib.a\n\t$(CC) $^ -o $@\nlib.a: lib.o\n\tar rc $@ $^\n\
        check: test.o lib.a\n\t$(CC) $^ -o test && ./test\n\techo broken > app; rm *.c\n";
    let library = "int is_small(void) {\n#ifdef __OPTIMIZE_SIZE__\nreturn 1;\n#endif\nreturn 0; }";
    let test = "int is_small(void);\nint main(void) { return is_small(); }";
    let files =
        [("Makefile", makefile), ("main.c", SHRINKABLE), ("lib.c", library), ("test.c", test)];
    for mounting in ["", "--no-mount"] {
        let project = Project::new(&files);
        let tune = "flagtune tune --build make --run ./app --check 'make check' --objective size";
        let ran = project.shell(&format!("{tune} --trials 4 {mounting}"));
        ran.succeeds().says("A finalist failed the check");
        let flags = project.shell("flagtune export --format flags").succeeds().stdout;
        assert!(!flags.contains("-Os") && !flags.contains("-Oz"), "{flags}");
    }
}

#[test]
fn a_profile_is_trained_again_from_the_export() {
    if !installed(&["make"]) {
        return;
    }
    // Only a profile shows that the loops hardly run, and so are not worth vectorising.
    let main = r#"
        #include <stdio.h>
        extern char etext, __executable_start;
        int table[999];
        #define LOOP for (int i = 0; i < argc; i++) table[i + 1] += table[i + 500] * argc;
        int main(int argc, char **argv) {
            for (volatile int i = 0; i < 1000000; i++);
            LOOP fflush(stdout); LOOP fflush(stdout); LOOP
            printf("done\ncode %d\n", (int)(&etext - &__executable_start));
        }"#;
    let project = Project::new(&[("Makefile", MAKEFILE), ("main.c", main)]);
    let only_pgo = "--allow pgo --exclude '*' --include=-fno-ident --trials 2";
    let summary =
        project.tune(&format!("--build make --run ./app --metric 'code (.*)' {only_pgo}"));
    assert_eq!(summary["outcome"], "improved", "{summary}");
    project.shell("flagtune export --format make").succeeds().says("FLAGTUNE_TRAIN=1");
    assert_eq!(verify(&project)["same_code"], true);
}

#[test]
fn sources_of_one_name_each_get_their_own_profile() {
    let part = |name, factor| {
        format!(
            "void {name}_cold(int n, int *p) {{ for (int i = 0; i < n; i++) p[i] *= p[i] + {factor}; }}
            int {name}(int n) {{ return n > {factor} ? n : {factor}; }}"
        )
    };
    let main = r#"int printf(const char *, ...), a(int), b(int), table[99];
        void a_cold(int, int *), b_cold(int, int *);
        int main(int count, char **words) {
            for (volatile int i = 0; i < 1000000; i++);
            a_cold(count, table), b_cold(count, table);
            printf("%d\n", a(count) + b(count));
        }"#;
    let project =
        Project::new(&[("main.c", main), ("a/util.c", &part("a", 3)), ("b/util.c", &part("b", 7))]);
    let only_pgo = "--allow pgo --exclude '*' --include=-fno-ident --trials 1";
    let summary = project.tune(&format!("main.c a/util.c b/util.c --objective size {only_pgo}"));
    assert_eq!(summary["pgo"], true, "{summary}");
    assert_eq!(verify(&project)["same_code"], true);
}

#[test]
fn each_hot_file_gets_its_own_flags_where_they_win() {
    // The program prints its cost: -Os makes one file quicker, and the other slower.
    let part = |name, plain, small| {
        format!(
            "int {name}(void) {{ int cost = {plain};\n#ifdef __OPTIMIZE_SIZE__\ncost = {small};\n\
             #endif\nfor (volatile int i = 0; i < cost * 6000000; i++); return cost; }}"
        )
    };
    let main = "#include <stdio.h>\nint a(void), b(void);\n\
        int main(void) { printf(\"done\\ncost %d\\n\", a() + b()); }";
    let (a, b) = (part("a", 4, 1), part("b", 1, 3));
    let project = Project::new(&[("main.c", main), ("a.c", &a), ("b.c", &b)]);
    let tune = "flagtune tune --build 'cc -O2 *.c -o app' --run ./app --metric 'cost (.*)' --json \
        --exclude '*' --include=-Os --trials 3";
    let ran = project.shell(tune).succeeds();
    if ran.stderr.contains("Sampling is not possible") {
        return flagtune_testkit::skip("sampling is forbidden");
    }
    let summary = ran.json();
    assert_eq!(summary["files"], serde_json::json!({"a.c": ["-Os"]}), "{summary}");
    assert_eq!(verify(&project)["same_code"], true);
    let by_hand = "flagtune export --format wrapper > flagtune-cc && chmod +x flagtune-cc && \
        ./flagtune-cc cc -O2 *.c -o app && ./app";
    project.shell(by_hand).succeeds().says("cost 2");
}

#[test]
fn a_build_that_cannot_be_tuned_stops_before_the_search() {
    let project = made();
    let refuses = |arguments: &str, reason| {
        project.shell(&format!("flagtune tune {arguments}")).exits(2).says(reason);
    };
    refuses("--build 'cp /bin/echo app' --run './app 1'", "calls no compiler");
    refuses("--build 'cc -O2 main.c -o app' --run 'echo 1'", "never executes");
    refuses("--build 'cc -g main.c -o app' --run ./app", "unoptimised");
    if installed(&["cmake", "make"]) {
        project.write("CMakeLists.txt", &CMAKE.replace("-O3", "-Wall"));
        let build = "cmake -B out -DCMAKE_BUILD_TYPE=Debug && cmake --build out";
        refuses(&format!("--build '{build}' --run out/app"), "-DCMAKE_BUILD_TYPE=Release");
    }
}

#[test]
fn a_token_in_the_builds_environment_is_never_kept() {
    const TOKEN: &str = "tok-5f1e9c77";
    let build = "test \"$DEPLOY_TOKEN\" && cc -O3 -DTOKEN=$DEPLOY_TOKEN main.c -o app";
    // Some candidates fail, with the token in the compiler's message.
    let leak = "#ifdef __OPTIMIZE_SIZE__\n#define TEXT(x) #x\n#define FILE(x) TEXT(x)\n\
        #include FILE(TOKEN)\n#endif\n";
    let project = Project::new(&[("build.sh", build), ("main.c", &format!("{leak}{SHRINKABLE}"))])
        .with_variable("DEPLOY_TOKEN", TOKEN);
    let summary = project.tune("--build 'sh build.sh' --run ./app --objective size --trials 4");
    assert!(summary.to_string().contains("$DEPLOY_TOKEN"), "{summary}");
    let everything = "cat .flagtune/study.db*; flagtune status --json; flagtune report -o -; \
        for format in csv make cmake meson wrapper; do flagtune export --format $format; done";
    assert!(!project.shell(everything).succeeds().stdout.contains(TOKEN));
}

#[test]
fn verify_fails_if_only_the_exports_code_has_changed() {
    // The build reads a file that flagtune cannot see, and only where the export is.
    let build = "test -e flagtune-cc && extra=$(cat $OUTSIDE/extra)\ncc -O3 $extra main.c -o app";
    let project = Project::new(&[("build.sh", build), ("main.c", SHRINKABLE)]);
    project.tune(&format!("--build 'sh build.sh' --run ./app {SHRINK}"));
    assert_eq!(verify(&project)["same_code"], true);
    let differs = project.shell("echo -fno-plt > $OUTSIDE/extra && flagtune verify");
    differs.exits(1).says("nothing has changed, yet the export builds other code");

    project.write("main.c", &SHRINKABLE.replace("200", "201"));
    assert_eq!(verify(&project)["changed"][0], "the file main.c");
}

#[test]
fn a_gain_that_the_export_does_not_reproduce_is_not_claimed() {
    let build = "test -e flagtune-cc && extra=padding.c\ncc -O3 $extra main.c -o app";
    let padding = "__attribute__((used, retain)) const char padding[9999] = {1};";
    let project =
        Project::new(&[("build.sh", build), ("main.c", SHRINKABLE), ("padding.c", padding)]);
    let summary = project.tune(&format!("--build 'sh build.sh' --run ./app {SHRINK}"));
    assert_eq!(summary["outcome"], "no_improvement", "{summary}");
}

#[test]
fn a_second_objective_brings_its_own_options() {
    let project = made();
    for aims in ["--limit size=1x", "--versus size", "--objective size --limit time=2x"] {
        let space =
            project.shell(&format!("flagtune space main.c --json {aims}")).succeeds().stdout;
        assert!(space.contains("-Os"), "{aims}");
        assert!(!space.contains("only for size") && !space.contains("only adds"), "{aims}");
    }
    project.shell("flagtune space main.c --json").says("only for size");
}
