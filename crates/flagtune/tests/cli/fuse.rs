//! `flagtune fuse`. Size stands in for time, as it is the same on every run.

use flagtune_testkit::{clang, installed};

use crate::support::Project;

const LOOPS: &str = "#include \"sizes.h\"
double a[COUNT], b[COUNT];
void fill(int n) {
    for (int i = 0; i < n; i++) a[i] = i;
    for (int i = 0; i < n; i++) b[i] += a[i];
}
void shift(int n) {
    for (int i = 0; i < n; i++) a[i] += 1;
    for (int i = 0; i < n; i++) b[i] += a[i + 1];
}
";

const MAIN: &str = "#include <stdio.h>
extern double b[];
void fill(int), shift(int);
int main(int argc, char **argv) { fill(argc + 8), shift(argc + 7); printf(\"%g\\n\", b[5]); }
";

const SOURCES: &str = "flagtune fuse main.c 'my src/loops.c' --objective size --run {exe}";
const FLAGS: &str = "-- -Os -Iinclude -fno-tree-pre";

fn project(loops: &str) -> Option<Project> {
    let makefile = "app: main.c\n\tcc -Os -Iinclude -fipa-pta -o app main.c 'my src/loops.c'\n";
    let files = [
        ("main.c", MAIN),
        ("my src/loops.c", loops),
        ("include/sizes.h", "enum { COUNT = 99 };\n"),
        ("Makefile", makefile),
    ];
    (clang().is_some() && installed(&["gcc", "make", "patch"])).then(|| Project::new(&files))
}

#[test]
fn a_confirmed_patch_is_printed_with_its_savings_and_nothing_is_changed() {
    let Some(project) = project(LOOPS) else { return };
    let before = project.contents();
    for command in [
        format!("{SOURCES} {FLAGS}"),
        "flagtune fuse --build make --run ./app --objective size".into(),
        "flagtune fuse --build make --run ./app --objective size --no-mount".into(),
    ] {
        let ran = project.shell(&command).succeeds();
        assert!(ran.stdout.starts_with("--- a/my src/loops.c"), "{}", ran.stderr);
        assert!(ran.stderr.contains("predicted") && ran.stderr.contains("measured"));
        assert!(ran.stderr.contains("loops.c:8,9 in shift: not fused"), "{}", ran.stderr);
        assert_eq!(project.contents(), before);
    }
    let applied =
        format!("{SOURCES} {FLAGS} | patch -sp1 && make -s && ./app && grep -c for my*/*.c");
    assert_eq!(project.shell(&applied).succeeds().stdout, "12\n3\n");
}

#[test]
fn a_patch_that_gains_nothing_or_changes_the_output_is_not_printed() {
    let Some(project) = project(LOOPS) else { return };
    let level =
        "flagtune fuse main.c 'my src/loops.c' --run '{exe}; echo cost 5' --metric 'cost (.)'";
    let ran = project.shell(&format!("{level} {FLAGS}")).succeeds().says("not measurably better");
    assert_eq!(ran.stdout, "");

    project.write(
        "my src/loops.c",
        &LOOPS.replace("a[i] += 1", "b[i] += __builtin_LINE(), a[i] += 1"),
    );
    let found = project.shell(&format!("{SOURCES} --json {FLAGS}")).succeeds().json();
    assert_eq!(found["patch"], "");
    assert!(found["fusions"][0]["left_out"].as_str().unwrap().contains("changed the output"));
}

#[test]
fn failing_calls_change_places_only_if_nothing_reads_errno() {
    let loops = "#include <math.h>
double a[99], b[99];
void shift(int n) {}
void fill(int n) {
    for (int i = 0; i < n; i++) a[i] = cosh(a[i]);
    for (int i = 0; i < n; i++) b[i] = asin(b[i]);
}
";
    let Some(project) = project(loops) else { return };
    let refusals = |more: &str| {
        let found = project.shell(&format!("{SOURCES} --json {FLAGS} -lm {more}")).succeeds();
        found.json()["refusals"].to_string()
    };
    assert_eq!(refusals(""), "[]");
    project.write("main.c", &format!("{MAIN}void complain(void) {{ perror(0); }}"));
    assert!(refusals("").contains("may set errno"));
    assert_eq!(refusals("-fno-math-errno"), "[]");
}

#[test]
fn what_cannot_be_read_is_named() {
    let nested = format!("{LOOPS}void outer(void) {{ void inner(void) {{}} inner(); }}");
    let Some(project) = project(&nested) else { return };
    project
        .shell(&format!("{SOURCES} --compiler gcc {FLAGS}"))
        .succeeds()
        .says("Clang cannot read my src/loops.c");
    project.shell("flagtune fuse").exits(2);
}
