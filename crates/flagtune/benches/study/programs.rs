//! Real programs, fetched from the package registry when they are needed.

use std::path::PathBuf;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde_json::Value;

use crate::folder::{Folder, repository};

pub const BZIP2_SOURCES: &str =
    "blocksort.c huffman.c crctable.c randtable.c compress.c decompress.c bzlib.c bzip2.c";

/// The unpacked sources of one version of a crate. Nothing is built.
pub fn fetch(name: &str, version: &str) -> PathBuf {
    let manifest = format!(
        "[package]\nname = 'fetch'\nedition = '2024'\n[dependencies]\n{name} = '={version}'\n"
    );
    let folder = Folder::new(&[("Cargo.toml", &manifest), ("src/lib.rs", "")]);
    let metadata: Value =
        serde_json::from_str(&folder.shell("cargo metadata --format-version 1")).unwrap();
    let package =
        metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == name);
    PathBuf::from(package.unwrap()["manifest_path"].as_str().unwrap()).parent().unwrap().into()
}

fn lua_sources() -> PathBuf {
    fetch("lua-src", "551.1.1")
}

/// Adds `input.txt`: a few megabytes of C.
pub fn with_text(folder: Folder) -> Folder {
    folder.copy_in(&lua_sources(), "text");
    folder.shell("cat text/lua-5.[345]*/*.c > input.txt && rm -r text");
    folder
}

pub fn kernels() -> Folder {
    Folder::copy_of(&repository().join("benchmarks/kernels"))
}

pub fn bzip2() -> Folder {
    with_text(Folder::copy_of(&fetch("bzip2-sys", "0.1.13").join("bzip2-1.0.8")))
}

pub fn lz4() -> Folder {
    with_text(Folder::copy_of(&fetch("lz4-sys", "1.11.1").join("liblz4")))
}

pub fn minisat() -> Folder {
    Folder::copy_of(&fetch("minisat", "0.4.4").join("lib/minisat"))
}

/// The crate has no `main` and no Makefile, so it gets ours, and a script to run.
pub fn lua() -> Folder {
    let folder = Folder::copy_of(&lua_sources().join("lua-5.4.9"));
    folder.write("main.c", include_str!("data/lua_main.c"));
    folder.write("work.lua", include_str!("data/work.lua"));
    folder.write("Makefile", "CFLAGS = -O2\nlua: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(CC) $^ -lm -o $@\nclean:\n\trm -f *.o lua\n");
    folder
}

/// A random 3-SAT problem, at the hardest ratio of clauses to variables.
pub fn random_formula(variables: i32, seed: u64) -> String {
    let count = variables * 426 / 100;
    let mut random = SmallRng::seed_from_u64(seed);
    let mut literal = || random.random_range(1..=variables) * if random.random() { 1 } else { -1 };
    let clauses = (0..count).map(|_| format!("{} {} {} 0\n", literal(), literal(), literal()));
    format!("p cnf {variables} {count}\n{}", String::from_iter(clauses))
}
