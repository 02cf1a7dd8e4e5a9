//! A committed export as its project moves on: `verify` in CI, and `refresh`.

use std::fs;

use flagtune_testkit::{clang, installed};
use pulldown_cmark::{Event, Options, Parser};
use serde_json::json;

use crate::manual::check_commands;
use crate::support::{Project, repository};

/// A profile shows that the loop is short, so it is no longer vectorised.
const SHORT_LOOP: &str = r#"#include "table.h"
    __attribute__((noinline)) static void scale(int n, int *p) {
        for (int i = 0; i < n; i++) p[i] *= p[i] + 3;
    }
    int main(int count, char **words) {
        for (int i = 0; i < 1000; i++) scale(count, table);
        return printf("%d\n", *table) < 0;
    }"#;

#[test]
fn a_profile_goes_stale_with_its_sources_and_is_trained_again() {
    let header = "int printf(const char *, ...), table[64];\n";
    let project = Project::new(&[("main.c", SHORT_LOOP), ("table.h", header), ("NEWS", "")]);
    let only_pgo = "--allow pgo --only pgo --objective size --compiler cc";
    assert_eq!(project.tune(&format!("main.c {only_pgo}"))["pgo"], true);
    project.shell("flagtune export --output flagtune && rm -r .flagtune").succeeds();
    let verify = || project.shell("flagtune verify --json").json();
    project.write("NEWS", "no source");
    assert_eq!(verify()["stale"], json!([]));

    project.write("main.c", &SHORT_LOOP.replace("scale", "stretch"));
    project.write("table.h", &header.replace("64", "65"));
    assert_eq!(verify()["stale"], json!([{ "kind": "profile", "changed": ["main.c", "table.h"] }]));
    let summary = project.shell("flagtune verify --markdown");
    summary.says("**Stale.** Run `flagtune refresh`").says("older than main\\.c, table\\.h");

    let refreshed = project.shell("flagtune refresh --json").succeeds().json();
    let verification = verify();
    assert_eq!((&verification["stale"], &verification["verified"]), (&json!([]), &json!(true)));
    assert_eq!(verification["same_code"], true);
    assert_eq!(verification["speedup"], refreshed["speedup"]);
    let build = project.shell("flagtune/flagtune-cc cc -O3 main.c -o $OUTSIDE/app").succeeds();
    assert_eq!(build.stderr, "");

    // Nothing is left for a profile to gain.
    project.write("main.c", "int puts(const char *); int main(void) { puts(\"x\"); }");
    let before = project.contents();
    project.shell("flagtune refresh").exits(1).says("flagtune stays as it is; tune again");
    assert!(project.contents() == before, "the folder has changed");
}

/// It walks down the columns, which is many times slower than along the rows.
const COLUMNS: &str = r#"#include <stdio.h>
#define N 1024
float a[N][N], b[N][N];
__attribute__((noinline)) void blend(void) {
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++)
            a[i][j] = a[i][j] * 0.5f + b[i][j];
}
int main(void) {
    b[3][4] = 1;
    for (int round = 0; round < 6; round++) blend();
    return printf("%f\n", a[3][4]) < 0;
}
"#;

#[test]
fn a_patch_that_no_longer_applies_is_found_again() {
    if clang().is_none() {
        return;
    }
    let project = Project::new(&[("a.c", COLUMNS)]);
    let summary = project.tune("a.c --only loops --budget 20s -- -O1");
    assert_eq!(summary["recipe"]["steps"][0]["kind"], "loops", "{summary}");
    project.shell("flagtune export --output flagtune && rm -r .flagtune").succeeds();
    project.write("a.c", &COLUMNS.replace("0.5f", "0.25f"));
    let verification = project.shell("flagtune verify --json").exits(1).json();
    let stale = json!({ "kind": "patch", "file": "a.c.patch", "source": "a.c", "applies": false });
    assert_eq!(verification["stale"], json!([stale]));

    let refreshed = project.shell("flagtune refresh --json").succeeds().json();
    assert_eq!(refreshed["unpatched"], json!([]));
    let patch = fs::read_to_string(project.path("flagtune/a.c.patch")).unwrap();
    assert!(patch.contains("0.25f") && !patch.contains("0.5f"), "{patch}");
    let export =
        flagtune::ExportFolder::open(&project.path(""), &project.path("flagtune")).unwrap();
    assert_eq!(export.stale().unwrap(), []);
    project.write("a.c", &(COLUMNS.replace("0.5f", "0.25f") + "int more;\n"));
    assert_eq!(export.stale().unwrap()[0].to_string(), "a.c.patch was proved for an earlier a.c");
    let source = fs::read(project.path("a.c")).unwrap();
    fs::write(project.path("a.c"), flagtune_toolchain::apply_patch(&source, &patch).unwrap())
        .unwrap();
    assert_eq!(export.stale().unwrap(), []);
}

#[test]
fn the_markdown_shows_a_users_commands_as_text() {
    let odd = "sh work.sh {mode} | cat # `a` <b>*c*</b> [d](e) \\| &amp;";
    let config = format!("held-out = {odd:?}");
    let cases = "slow) echo cost 4;;\n*) echo cost 2;;";
    let project = Project::with_modes(&["slow", "quick"], cases, &config);
    project.tune("");
    let markdown = project.shell("flagtune verify --markdown").succeeds().stdout;
    let mut text = String::new();
    for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Text(words) => text += &words,
            Event::End(_) => text += "\n",
            _ => {}
        }
    }
    assert!(text.starts_with("flagtune: verified\n"), "{markdown}");
    assert!(text.contains(&format!("\n{odd} (held out)\n2.000x\n")), "{markdown}");
}

#[test]
fn the_manuals_workflow_is_valid() {
    let page = fs::read_to_string(repository().join("docs/ci.md")).unwrap();
    let workflow = page.split("```yaml\n").nth(1).and_then(|it| it.split("```").next()).unwrap();
    check_commands(&workflow.replace("run: ", ""), "the workflow");
    if installed(&["actionlint"]) {
        Project::new(&[("flagtune.yml", workflow)]).shell("actionlint flagtune.yml").succeeds();
    }
}
