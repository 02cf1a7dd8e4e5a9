use std::collections::BTreeMap;

use flagtune_testkit::installed;
use flagtune_toolchain::Built;

use crate::rig::{Rig, Tuning, flags};

const SPIN: &str = "__attribute__((noinline)) long spin(long n) {
    volatile long total = 0;
    while (n--) total = total + n;
    return total;
}";

/// The samples in each unit, unless the kernel forbids sampling.
fn attribute(tuning: &Tuning, built: &Built) -> Option<BTreeMap<String, u64>> {
    let _installed = tuning.program.installer().install(built, false).unwrap();
    let mut process = tuning.context.workspace.shell("./app");
    process.probes.sample = true;
    let finished = tuning.context.supervisor.run(&process);
    let finished = finished.inspect_err(|error| flagtune_testkit::skip(&error.to_string())).ok()?;
    Some(tuning.program.attribute(built, &finished.samples).unwrap())
}

fn hottest(samples: &BTreeMap<String, u64>) -> &str {
    samples.iter().max_by_key(|(_, count)| **count).unwrap().0
}

#[test]
fn a_static_is_told_from_its_namesakes_even_if_the_link_strips() {
    let util = |name| format!("static {SPIN}\nlong {name}(long n) {{ return spin(n) + 1; }}");
    let main = "long a(long), b(long), c(long);\nint main(void) { a(1); b(100000000); c(1); }";
    let [a, b, c] = ["a", "b", "c"].map(util);
    let files = [("main.c", main), ("a/util.c", &a), ("b/util.c", &b), ("c/util.c", &c)];
    let build = "cc -O2 main.c c/util.c a/util.c b/util.c -s -o app";
    for mount in [true, false] {
        let rig = Rig::new(&files).mounting(mount);
        let tuning = rig.project(build, "./app");
        let Some(samples) = attribute(&tuning, &tuning.program.baseline()) else { return };
        assert_eq!(hottest(&samples), "b/util.c");
        assert_eq!(attribute(&tuning, &tuning.build(&flags("-flto"))), Some(BTreeMap::new()));
    }
}

#[test]
fn a_template_counts_for_the_file_whose_copy_was_linked() {
    if !installed(&["c++"]) {
        return;
    }
    let user =
        |name| format!("template <int> {SPIN}\nlong {name}(long n) {{ return spin<0>(n); }}");
    let main = "long cold(long), hot(long);\nint main() { cold(1); hot(100000000); }";
    let [unused, cold, hot] = ["unused", "cold", "hot"].map(user);
    let rig = Rig::new(&[
        ("main.cc", main),
        ("unused.cc", &unused),
        ("cold.cc", &cold),
        ("hot.cc", &hot),
    ]);
    let build = "c++ -O2 -c *.cc && ar rcs l.a unused.o cold.o hot.o && c++ main.o l.a -o app";
    let tuning = rig.project(build, "./app");
    let Some(samples) = attribute(&tuning, &tuning.program.baseline()) else { return };
    assert_eq!(hottest(&samples), "cold.cc");
}
