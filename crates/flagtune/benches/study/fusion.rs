//! Loop fusion on the particle-in-cell example.

use crate::folder::{Folder, figure, gain};

/// The whole program, and the part that is fused, by the time that the program prints for it.
pub fn particles() {
    let folder = Folder::new(&[("particles.c", include_str!("../../../../examples/particles.c"))]);
    println!("| compiler | timed | speedup | time saved | traffic saved, predicted |");
    println!("| --- | --- | --- | --- | --- |");
    for compiler in crate::chosen(&["gcc", "clang-19"], ToString::to_string) {
        for (timed, metric) in [("fused part", r"--metric 'advance: (\S+)'"), ("whole run", "")] {
            let command =
                format!("flagtune fuse particles.c --json --compiler {compiler} {metric}");
            let fused = serde_json::from_str(&folder.shell(&command)).unwrap();
            let saved = 100.0 * (1.0 - 1.0 / figure(&fused, "/speedup"));
            let [none, all] =
                [0, 1].map(|it| 100.0 * figure(&fused, &format!("/fusions/0/predicted/{it}")));
            println!(
                "| {compiler} | {timed} | {} | {saved:.0}% | {all:.0}% to {none:.0}% |",
                gain(&fused)
            );
        }
    }
}
