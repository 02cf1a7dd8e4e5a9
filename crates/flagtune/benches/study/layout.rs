//! BOLT on a large program: LLVM's optimiser, linked from Debian's static libraries.

use crate::folder::{figure, gain};
use crate::programs::lua;

const BUILD: &str = "g++ -O2 $(llvm-config-19 --cxxflags) optimiser.cpp -Wl,--gc-sections -o optimiser \
    $(llvm-config-19 --link-static --ldflags --libs irreader scalaropts) -lz -lzstd";

/// The layout is trained on one half of Lua's sources, and also measured on the other.
pub fn large_program() {
    let folder = lua();
    folder.write("optimiser.cpp", include_str!("data/optimiser_main.cpp"));
    folder.write("build.sh", BUILD);
    folder.shell("clang-19 -O2 -Xclang -disable-llvm-passes -emit-llvm -S l*.c");
    let summary = folder.tune(
        "--build 'sh build.sh' --run './optimiser l[a-l]*.ll' --held-out './optimiser l[m-z]*.ll' \
         --only layout --allow layout --budget 10m",
    );
    let code =
        folder.shell("sh build.sh && size -A optimiser | awk '$1 == \".text\" { print $2 }'");
    let megabytes = code.trim().parse::<f64>().unwrap() / 1e6;
    println!("{megabytes:.1} MB of code, tuned in {:.0} s.\n", figure(&summary, "/wall"));
    let workloads = summary["recipe"]["workloads"].as_array().unwrap();
    assert!(!workloads.is_empty(), "no layout won: {summary}");
    println!("| held out | speedup |\n| --- | --- |");
    workloads.iter().for_each(|it| println!("| {} | {} |", it["held_out"], gain(it)));
}
