//! What the summary says of the code that is not tuned.

use crate::support::Project;

const SPIN: &str = "unsigned spin(unsigned n) {
    volatile unsigned total = 0;
    while (n--) total = total * 3 + n;
    return total;
}";

const MAIN: &str = r#"#include <stdio.h>
    unsigned spin(unsigned);
    int main(void) { printf("%u\n", spin(30000000)); }"#;

#[test]
fn the_summary_says_where_the_time_is_out_of_reach() {
    let project = Project::new(&[("spin.c", SPIN), ("main.c", MAIN)]);
    let profile = project.shell("flagtune profile main.c spin.c --study sampled");
    if profile.status != Some(0) {
        return flagtune_testkit::skip(&profile.stderr);
    }
    project
        .shell("cc -O2 -c spin.c && ar rcs libv.a spin.o && cc -shared spin.o -o v.so")
        .succeeds();
    project.shell("rm spin.o && cc -O2 -S spin.c -o fast.s").succeeds();
    for (build, place) in [
        ("cc -O2 main.c libv.a", "libv.a (prebuilt)"),
        ("cc -O2 main.c ./v.so", "v.so (not built here)"),
        ("cc -c fast.s && cc -O2 main.c fast.o", "fast.s (assembly)"),
        ("cc -O1 -c spin.c && cc -O2 main.c spin.o", "spin.c (held at -O1)"),
    ] {
        project.shell("rm -rf .flagtune").succeeds();
        let summary = project.tune(&format!("--build '{build}' --run ./a.out --trials 1"));
        let notes = summary["notes"].to_string();
        assert!(
            notes.contains("of the user time is in code that is not tuned"),
            "{build}: {notes}"
        );
        assert!(notes.contains(&format!("% in {place}")), "{build}: {notes}");
    }
}
