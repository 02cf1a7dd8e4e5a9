//! `flagtune loops`, and the same search as a stage of `tune`.

use flagtune_testkit::{clang, installed};
use serde_json::Value;

use crate::support::Project;

/// Each step down a column misses every cache, so any sensible order is several times as fast.
const SUMS: &str = "void sum_columns(int rows, int columns, const float *table, float *sums) {
    for (int column = 0; column < columns; column++) {
        float sum = 0;
        for (int row = 0; row < rows; row++)
            sum += table[row * STRIDE + column];
        sums[column] = sum;
    }
}
";

const MAIN: &str = r#"#include <stdio.h>
#include "src/stride.h"
void sum_columns(int rows, int columns, const float *table, float *sums);
static float table[256 * STRIDE], sums[STRIDE];
int main(int argc, char **argv) {
    for (int i = 0; i < 256 * STRIDE; i += 7) table[i] = 1.0f / (i % 97 + 1);
    for (int round = 0; round < 100; round++) sum_columns(255 + argc, 1000, table, sums);
    printf("%a %a %s\n", sums[3], sums[999], __FILE__);
}
"#;

const BUILD: &str = "--build make --run ./app";

fn project(source: &str, header: &str) -> Option<Project> {
    let makefile =
        "app: main.c src/sums.c src/sums.h\n\t$(CC) -O3 -Wall -Werror -o app main.c src/sums.c\n";
    let source = format!("#include \"stride.h\"\n#include \"sums.h\"\n{source}");
    let files = [
        ("main.c", MAIN),
        ("src/sums.c", &source),
        ("src/sums.h", header),
        ("src/stride.h", "#define STRIDE 1024\n"),
        ("Makefile", makefile),
    ];
    (clang().is_some() && installed(&["gcc", "make", "patch"])).then(|| Project::new(&files))
}

fn loops(project: &Project, options: &str) -> Value {
    let ran =
        project.shell(&format!("flagtune loops --json {BUILD} --budget 8s {options}")).succeeds();
    serde_json::from_str(&ran.stdout).unwrap()
}

#[test]
fn a_patch_for_a_source_or_a_header_keeps_the_output_and_nothing_is_changed() {
    for (source, header, file) in [(SUMS, "", "src/sums.c"), ("", SUMS, "src/sums.h")] {
        let Some(project) = project(source, header) else { return };
        let before = project.contents();
        let found = loops(&project, "");
        assert_eq!(project.contents(), before);
        let (nest, patch) = (&found["nests"][0], found["patch"].as_str().unwrap());
        assert!(nest["file"] == file && nest["left_out"].is_null(), "{found:#}");
        assert!(
            nest["rewrite"]["sizes"]["COLUMN_BLOCK"].is_u64() && patch.contains("+    /* "),
            "{found:#}"
        );
        let both = format!(
            "make -s && ./app && printf %s {} | patch -sp1 && rm app && make -s && ./app",
            shlex::try_quote(patch).unwrap()
        );
        let printed = project.shell(&both).succeeds().stdout;
        let (old, new) = printed.split_at(printed.len() / 2);
        assert!(old == new && !old.is_empty(), "{printed}");
    }
}

#[test]
fn a_nest_that_is_left_alone_has_its_reason() {
    let source = SUMS.replace(
        "sums[column] = sum;",
        "sums[column] = sum;\n        if (sum < 0) __builtin_abort();",
    );
    let Some(project) = project(&source, "") else { return };
    let ran = project.shell(&format!("flagtune loops {BUILD} --budget 3s")).succeeds();
    assert!(
        ran.stdout.is_empty()
            && ran.stderr.contains("`__builtin_abort()` (line 9) may do anything"),
        "{}",
        ran.stderr
    );
}

#[test]
fn tune_exports_the_patch_and_verifies_it() {
    let Some(project) = project(SUMS, "") else { return };
    let ran = project.shell(&format!("flagtune tune {BUILD} --only loops --budget 20s")).succeeds();
    assert!(
        ran.stdout.contains("restructure the loops at src/sums.c:4"),
        "{}{}",
        ran.stdout,
        ran.stderr
    );
    project.shell("flagtune export --output out && patch -sp1 < out/src-sums.c.patch && flagtune verify out").succeeds();
}
