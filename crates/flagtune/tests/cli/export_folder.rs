//! `export --output`, and `verify` from that folder in a clone with no study.

use flagtune_testkit::installed;
use serde_json::json;

use crate::support::{Project, SHRINKABLE};

const SHRINK: &str = "--objective size --trials 2 --exclude '*lto*'";

const MAKEFILE: &str = "CFLAGS = -O3\napp: main.c\n\t$(CC) $(CFLAGS) main.c -o app\n";

const IN_CLONE: &str = "cd \"$OUTSIDE/a clone\" &&";

/// Exports to `flagtune`, commits that, and clones the project to where [`IN_CLONE`] goes.
fn export_and_clone(project: &Project) {
    project.shell("flagtune export --output flagtune").succeeds().says("flagtune/recipe.toml");
    let commit = "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm a";
    project.shell(&format!("{commit} && git clone -q . \"$OUTSIDE/a clone\"")).succeeds();
    project.shell("grep -rF \"$PWD\" flagtune").exits(1);
}

#[test]
fn a_clone_builds_and_verifies_from_the_folder_alone() {
    if !installed(&["make", "git"]) {
        return;
    }
    let project = Project::new(&[("Makefile", MAKEFILE), ("main.c", SHRINKABLE)]);
    let tune = format!("--build make --run ./app {SHRINK}");
    let speedup = project.tune(&tune)["speedup"].clone();
    project.shell("flagtune export --format make").succeeds().says("override CFLAGS +=");
    export_and_clone(&project);
    let clone = |line: &str| project.shell(&format!("{IN_CLONE} {line}"));

    let verification = clone("flagtune verify --json").succeeds().json();
    assert_eq!((&verification["speedup"], &verification["same_code"]), (&speedup, &json!(true)));
    let built = |make: &str| clone(&format!("{make} -s && cksum app && rm app")).succeeds().stdout;
    let tuned = built("flagtune/flagtune-cc make");
    assert_eq!(tuned, built("make -f Makefile -f flagtune/flagtune.mk"));
    assert_ne!(tuned, built("make"));
    assert_eq!(clone("git status --porcelain && ! test -e .flagtune").succeeds().stdout, "");

    let with_crlf = "git clone -q -c core.autocrlf=true . $OUTSIDE/crlf && cd $OUTSIDE/crlf";
    project.shell(&format!("{with_crlf} && flagtune/flagtune-cc true")).succeeds();

    clone("echo include flagtune/flagtune.mk >> Makefile").succeeds();
    assert_eq!(clone("flagtune verify --json").succeeds().json()["speedup"], speedup);
    let again = clone(&format!("flagtune tune --json {tune}")).succeeds();
    assert_eq!(again.says("without flagtune/flagtune.mk").json()["speedup"], speedup);

    // The folder wins over the study, and is taken as it is.
    clone("sed -i '/^%/d' flagtune/flagtune.mk && flagtune verify flagtune")
        .exits(1)
        .says("no longer measurably beats");
    clone("flagtune verify flagtune --format wrapper").succeeds();
    clone("rm flagtune/flagtune-cc && flagtune verify flagtune").exits(2).says("flagtune-cc");
}

#[test]
fn a_clone_builds_with_the_committed_profile() {
    if !installed(&["make", "git"]) {
        return;
    }
    // A profile shows that the loop is short, so it is no longer vectorised.
    let main = r#"int printf(const char *, ...), table[64];
        __attribute__((noinline)) static void scale(int n, int *p) {
            for (int i = 0; i < n; i++) p[i] *= p[i] + 3;
        }
        int main(int count, char **words) {
            for (int i = 0; i < 1000; i++) scale(count, table);
            return printf("%d\n", *table) < 0;
        }"#;
    let project = Project::new(&[("Makefile", MAKEFILE), ("main.c", main)]);
    let only_pgo = "--allow pgo --exclude '*' --include=-fno-ident --trials 2";
    let summary = project.tune(&format!("--build make --run ./app --objective size {only_pgo}"));
    assert_eq!(summary["pgo"], true, "{summary}");
    export_and_clone(&project);
    let built = |place: &str, make: &str| {
        let ran = project.shell(&format!("{place} {make} -sB && cksum app")).succeeds();
        assert_eq!(ran.stderr, "");
        ran.stdout
    };
    let tuned = built("", "flagtune/flagtune-cc make");
    assert_eq!(tuned, built(IN_CLONE, "make -f Makefile -f flagtune/flagtune.mk"));
    assert_ne!(tuned, built(IN_CLONE, "make"));
    let verification = project.shell(&format!("{IN_CLONE} flagtune verify --json")).succeeds();
    assert_eq!(verification.json()["same_code"], true);

    // A new training would hide that the folder's own profile is of no use.
    let spoil = "find flagtune -name '*.gcda' -o -name '*.profdata' | xargs truncate -s 0";
    let spoilt = project.shell(&format!("{IN_CLONE} {spoil} && flagtune verify --json"));
    assert_ne!(spoilt.json()["same_code"], true);
}

#[test]
fn the_paths_and_secrets_of_the_tuning_machine_stay_out_of_the_folder() {
    if !installed(&["git"]) {
        return;
    }
    let project = Project::new(&[("main.c", SHRINKABLE), ("input", "")])
        .with_variable("API_TOKEN", "9fK2x7Qm4Zr8Lw3T");
    let run = "\"{exe} --token $API_TOKEN < $PWD/input\"";
    project.tune(&format!("$PWD/main.c --run {run} {SHRINK}"));
    export_and_clone(&project);
    project.shell("grep -r $API_TOKEN flagtune").exits(1);
    project.shell(&format!("rm main.c input && {IN_CLONE} flagtune verify")).succeeds();
    let without = project.shell(&format!("{IN_CLONE} API_TOKEN= flagtune verify"));
    without.exits(2).says("set API_TOKEN again");
}

#[test]
fn an_export_replaces_the_one_before_and_nothing_else() {
    if !installed(&["make"]) {
        return;
    }
    let project = Project::new(&[("Makefile", MAKEFILE), ("main.c", SHRINKABLE), ("out/a", "")]);
    project.tune(&format!("main.c {SHRINK}"));
    for name in ["recipe.toml", "flagtune.mk"] {
        project.write(&format!("out/{name}"), "mine = 1");
        let before = project.contents();
        project.shell("flagtune export --output out").exits(2).says(name);
        assert!(project.contents() == before, "the user's files have changed");
        project.shell(&format!("rm out/{name}")).succeeds();
    }
    let written = project.shell("flagtune export --output out --json").succeeds().json();
    assert_eq!(written["files"], json!(["recipe.toml", "flagtune-cc", "flagtune.mk"]));

    project.shell("rm Makefile && cp out/flagtune.mk kept && echo >> out/flagtune.mk").succeeds();
    project.shell("flagtune export --output out").exits(2).says("has changed since");
    let again = project.shell("cp kept out/flagtune.mk && flagtune export -o out >&2 && ls out");
    assert_eq!(again.succeeds().stdout, "a\nflagtune-cc\nrecipe.toml\n");
}

#[test]
fn a_cargo_project_is_built_and_verified_in_a_clone() {
    if !installed(&["git"]) {
        return;
    }
    let project = Project::new(&[
        ("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n[workspace]\n"),
        ("src/main.rs", r#"fn main() { println!("{:?}", std::env::args().skip(1).max()) }"#),
    ]);
    let summary = project.tune("--bin app --objective size --trials 2 --exclude '*lto*'");
    assert_eq!(summary["outcome"], "improved");
    export_and_clone(&project);
    let size = |wrapper: &str| {
        let build = format!("{IN_CLONE} {wrapper} cargo build -q --release --target-dir t");
        let size = project.shell(&format!("{build} && cksum t/release/app")).succeeds();
        size.stdout
    };
    assert_ne!(size("flagtune/flagtune-cc"), size(""));
    project.shell(&format!("{IN_CLONE} rm -r t && flagtune verify")).succeeds();
}

/// A project with a folder of the first format, whose patch and flag each lower the printed cost.
fn with_first_format() -> Project {
    let main = "#include <stdio.h>\n#ifndef SAVING\n#define SAVING 0\n#endif\n\
        int main(void) {\n    int cost = 8;\n    printf(\"done\\ncost %d\\n\", cost - SAVING);\n}\n";
    let patch = "--- a/main.c\n+++ b/main.c\n@@ -5,3 +5,3 @@\n int main(void) {\n\
        -    int cost = 8;\n+    int cost = 4;\n     printf(\"done\\ncost %d\\n\", cost - SAVING);\n";
    let project = Project::new(&[
        ("main.c", main),
        ("flagtune/main.c.patch", patch),
        ("flagtune/flagtune-cc", "#!/bin/sh\nexec \"$@\" -DSAVING=2\n"),
        ("flagtune/recipe.toml", include_str!("../recipes/format-1.toml")),
    ]);
    project.shell("chmod +x flagtune/flagtune-cc").succeeds();
    project
}

#[test]
fn a_recipe_of_format_1_is_verified_with_its_patch_applied_or_not() {
    let project = with_first_format();
    for change in ["true", "sed -i 's/cost = 8/cost = 4/' main.c"] {
        project.shell(change).succeeds();
        let before = project.contents();
        let verification = project.shell("flagtune verify --json").succeeds().json();
        assert_eq!(verification["tuned"]["speedup"], 4.0);
        assert!((verification["speedup"].as_f64().unwrap() - 4.0).abs() < 1e-9, "{verification}");
        assert!(project.contents() == before, "the user's files have changed");
    }
    let stale = project.shell("sed -i 's/cost = 4/cost = 7/' main.c && flagtune verify");
    stale.exits(1).says("main.c.patch no longer applies to main.c");
}

#[test]
fn a_recipe_that_cannot_be_read_is_refused_with_the_cause() {
    for (edit, cause) in [
        ("s/^format = 1/format = 9/", "has format 9"),
        ("s/^rounds/round/", "unknown field `round`"),
        ("s/^metric/metrik/", "in [options], unknown field `metrik`"),
        ("s/^name = .*/name = \"a b\"/", "recipe.toml: the parameter `a b`"),
        ("s,^flagtune-cc,\"../main.c\",", "../main.c, which is outside"),
    ] {
        let verify = format!("sed -i '{edit}' flagtune/recipe.toml && flagtune verify");
        with_first_format().shell(&verify).exits(2).says(cause);
    }
    with_first_format().shell("flagtune verify .").exits(2).says("there is no ./recipe.toml");
}
