//! Loop nests: flagtune against the polyhedral compilers, against the machine's peak, and in real programs.

use std::fs;

use flagtune_learn::estimate::{mean, median};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::folder::{Folder, figure, flagtune, gain, quote, repository, words};

const BUDGET: &str = "--budget 30s";
const ROUNDS: usize = 4;

/// Each with the native instruction set and, like flagtune, exact results.
const PEERS: [(&str, [&str; 2], &str); 2] = [
    ("polly", ["clang-19", "clang++-19"], "-mllvm -polly -mllvm -polly-vectorizer=stripmine"),
    ("graphite", ["gcc", "g++"], "-floop-nest-optimize"),
];
const NATIVE: &str = "-O3 -march=native -ffp-contract=off";

/// Independent chains of products and of sums, in the widest vectors. It prints the GFLOP/s.
const PEAK: &str = r#"#include <stdio.h>
#include <time.h>
typedef double vector __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));
int main(int argc, char **argv) {
    vector x[14], one = {0};
    one += argc;
    for (int i = 0; i < 14; i++) x[i] = one + i;
    clock_t start = clock();
    for (long round = 0; round < 200000000; round++)
#pragma GCC unroll 14
        for (int i = 0; i < 14; i++) x[i] = i % 2 ? x[i] * one : x[i] + one;
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    for (int i = 1; i < 14; i++) x[0] += x[i];
    printf("%f\n", 0.2 * 14 * sizeof one / 8 / seconds + 0 * x[0][0]);
}"#;

#[derive(Deserialize)]
struct Nest {
    source: String,
    field: String,
    tuning: String,
    second: String,
}

#[derive(Deserialize)]
struct Program {
    name: String,
    debian: String,
    setup: String,
    build: String,
    run: String,
}

fn read<T: DeserializeOwned>(file: &str, key: &str) -> Vec<T> {
    let text = fs::read_to_string(repository().join("benchmarks/loops").join(file)).unwrap();
    text.parse::<toml::Table>().unwrap().remove(key).unwrap().try_into().unwrap()
}

/// Tunes a source, and builds it as `base` and, from the export, as `tuned`. Gives the summary.
fn tune(folder: &Folder, source: &str, arguments: &str) -> Value {
    let (flagtune, compiler) = (flagtune(), if source.ends_with(".c") { "gcc" } else { "g++" });
    let tune =
        format!("{flagtune} tune --json {source} {BUDGET} --run '{{exe}} {arguments}' -- -O3 -lm");
    let summary: Value = serde_json::from_str(&folder.shell(&tune)).unwrap();
    let build = format!("{compiler} -O3 {source} -lm -o");
    folder.shell(&format!("{build} base && cp base tuned"));
    if summary["recipe"]["steps"].as_array().is_some_and(|it| !it.is_empty()) {
        folder.shell(&format!(
            "{flagtune} export --output flagtune && cp {source} original &&
            for patch in flagtune/*.patch; do [ ! -e $patch ] || patch -p1 < $patch || exit; done &&
            flagtune/flagtune-cc {build} tuned && mv original {source}"
        ));
    }
    summary
}

/// What starts the tuned program with its recipe's environment.
fn launcher(folder: &Folder) -> &'static str {
    if folder.path().join("flagtune/run").exists() { "flagtune/run " } else { "" }
}

/// Each command's median time, from rounds that take them in turn. All must print the same.
fn times<const N: usize>(folder: &Folder, commands: [String; N]) -> [f64; N] {
    let mut all = [(); N].map(|()| Vec::new());
    for _ in 0..ROUNDS {
        for (number, command) in commands.iter().enumerate() {
            all[number].push(folder.seconds(&format!("exec {command} > output{number}")));
            folder.shell(&format!("cmp output0 output{number}"));
        }
    }
    all.map(|it| median(&it))
}

pub fn nests() {
    let sets = ["design", "held-out"];
    let all = sets.map(|set| {
        read::<Nest>(&format!("{set}/nests.toml"), "nest").into_iter().map(move |it| (set, it))
    });
    let all = Vec::from_iter(all.into_iter().flatten());
    println!(
        "| nest | set | field | flagtune | Polly | Graphite | flagtune, second size | steps |"
    );
    println!("| --- | --- | --- | --- | --- | --- | --- | --- |");
    let mut logarithms = Vec::new();
    for (set, Nest { source, field, tuning, second }) in
        crate::chosen(&all, |it| it.1.source.clone())
    {
        let folder = Folder::copy_of(&repository().join("benchmarks/loops").join(set));
        let summary = tune(&folder, source, tuning);
        for (name, compilers, flags) in PEERS {
            let compiler = compilers[usize::from(!source.ends_with(".c"))];
            folder.shell(&format!("{compiler} {NATIVE} {flags} {source} -lm -o {name}"));
        }
        let tuned = format!("{}./tuned", launcher(&folder));
        let [base, own, polly, graphite] = times(
            &folder,
            ["./base", &tuned, "./polly", "./graphite"].map(|it| format!("{it} {tuning}")),
        );
        let [other_base, other] =
            times(&folder, ["./base", &tuned].map(|it| format!("{it} {second}")));
        let gains = [
            base / own,
            base / polly,
            base / graphite,
            other_base / other,
            base / polly.min(graphite),
        ];
        let steps = summary["recipe"]["steps"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|it| it["kind"].as_str());
        let [a, b, c, d, _] = gains;
        println!(
            "| {source} | {set} | {field} | {a:.2} | {b:.2} | {c:.2} | {d:.2} | {} |",
            Vec::from_iter(steps).join(", ")
        );
        logarithms.push((*set, gains.map(f64::ln)));
    }
    println!(
        "\n| geometric mean | flagtune | Polly | Graphite | flagtune, second size | the better peer for each nest |"
    );
    println!("| --- | --- | --- | --- | --- | --- |");
    for wanted in ["design", "held-out", "all"] {
        let own =
            Vec::from_iter(logarithms.iter().filter(|(set, _)| wanted == *set || wanted == "all"));
        let means = (0..5).map(|column| {
            format!("{:.2}", mean(&Vec::from_iter(own.iter().map(|it| it.1[column]))).exp())
        });
        println!("| {wanted} ({}) | {} |", own.len(), Vec::from_iter(means).join(" | "));
    }
}

/// The product of two matrices of side 1,000, beside what the machine can do without fused instructions.
pub fn product() {
    let folder = Folder::copy_of(&repository().join("benchmarks/loops/design"));
    tune(&folder, "product.c", "1000 1");
    folder.write("peak.c", PEAK);
    folder.shell(&format!("gcc {NATIVE} -mprefer-vector-width=512 peak.c -o peak"));
    let (mut peaks, mut rates) = (Vec::new(), Vec::new());
    for _ in 0..2 * ROUNDS {
        peaks.push(folder.shell("./peak").trim().parse().unwrap());
        // The difference leaves out the time to fill the matrices and to hash the result.
        let [one, more] = [1, 21]
            .map(|rounds| folder.seconds(&format!("{}./tuned 1000 {rounds}", launcher(&folder))));
        rates.push(20.0 * 2.0 / (more - one));
    }
    let [peak, rate] = [median(&peaks), median(&rates)];
    println!("{rate:.1} GFLOP/s, which is {:.0}% of the peak of {peak:.1}", 100.0 * rate / peak);
}

pub fn real_programs() {
    println!("| program | whole program | nest | share | rewrite, or why there is none |");
    println!("| --- | --- | --- | --- | --- |");
    let programs = read::<Program>("programs.toml", "program");
    for Program { name, debian, setup, build, run } in
        crate::chosen(&programs, |it| it.name.clone())
    {
        let (folder, [build, run]) = (Folder::new(&[]), [build, run].map(|it| quote(it)));
        folder.shell(&format!("apt-get source {debian} && mv */ source && cd source && {setup}"));
        let command = format!(
            "cd source && {} loops --json --build {build} --run {run} --budget 45s",
            flagtune()
        );
        let found: Value = serde_json::from_str(&folder.shell(&command)).unwrap();
        let mut start = format!("{name} | {}", gain(&found));
        for nest in
            found["nests"].as_array().unwrap().iter().filter(|it| figure(it, "/share") >= 0.1)
        {
            let line = nest["lines"].as_array().and_then(|it| it.last()).unwrap();
            let rewrite = words(&nest["rewrite"]["transformations"]).join(", ").replace('_', " ");
            let outcome = nest["left_out"].as_str().unwrap_or(&rewrite).replace('|', "\\|");
            let (file, share) = (nest["file"].as_str().unwrap(), 100.0 * figure(nest, "/share"));
            println!("| {start} | {file}:{line} | {share:.0}% | {outcome} |");
            start = " | ".into();
        }
        if start != " | " {
            println!("| {start} | | | no nest has a tenth of the time |");
        }
    }
}
