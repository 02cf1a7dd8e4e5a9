//! The programs that the tuners are compared on.

use crate::folder::{Folder, quote, repository};
use crate::programs::{bzip2, fetch, lua, lz4, minisat, random_formula, with_text};
use crate::sources::examples_folder;

/// GCC's driver for a language, and Clang's if it has one.
type Compilers = &'static [&'static str];

const C: Compilers = &["gcc", "clang-19"];
const CXX: Compilers = &["g++", "clang++-19"];
const FORTRAN: Compilers = &["gfortran"];

pub struct Program {
    pub name: &'static str,
    /// It has had no part in the design of the search, nor in the training of its model.
    pub is_held_out: bool,
    pub folder: fn() -> Folder,
    pub compilers: Compilers,
    /// In alphabetical order, as the judge links them: another order is another layout.
    pub sources: &'static str,
    pub flags: &'static str,
    /// The workload that tuners get.
    pub run: &'static str,
    /// The one that their answers are judged on.
    pub unseen: &'static str,
    pub budget_seconds: f64,
}

const fn kernel(name: &'static str, compilers: Compilers) -> Program {
    Program {
        name,
        is_held_out: false,
        folder: kernels,
        compilers,
        sources: name,
        flags: "-lm",
        run: "{exe} 1",
        unseen: "{exe} 2",
        budget_seconds: 10.0,
    }
}

/// A real program takes several times as long to build, and gets more time.
const fn real(name: &'static str, compilers: Compilers, folder: fn() -> Folder) -> Program {
    Program { folder, budget_seconds: 30.0, ..kernel(name, compilers) }
}

pub const PROGRAMS: [Program; 12] = [
    Program {
        folder: examples_folder,
        run: "{exe} 80",
        unseen: "{exe} 93",
        ..kernel("ripple.c", C)
    },
    Program {
        folder: examples_folder,
        run: "{exe} 15000",
        unseen: "{exe} 17500",
        ..kernel("machine.c", C)
    },
    kernel("swarm.c", C),
    kernel("tracer.cpp", CXX),
    Program {
        sources: "blocksort.c bzip2.c bzlib.c compress.c crctable.c decompress.c huffman.c randtable.c",
        run: "{exe} -c first.txt",
        unseen: "{exe} -c last.txt",
        ..real("bzip2", C, || with_two_texts(bzip2()))
    },
    Program {
        sources: "*.c",
        run: "{exe} work.lua",
        unseen: "{exe} other.lua",
        ..real("lua", C, lua_with_another_script)
    },
    Program {
        sources: "lib/*.c programs/*.c",
        flags: "-Ilib",
        run: "{exe} -9 -c first.txt",
        unseen: "{exe} -9 -c last.txt",
        ..real("lz4", C, || with_two_texts(lz4()))
    },
    Program {
        sources: "minisat/core/*.cc minisat/utils/*.cc",
        flags: "-I. -DNDEBUG -lz",
        run: "{exe} -verb=0 first.cnf; test $? -ge 10",
        unseen: "{exe} -verb=0 last.cnf; test $? -ge 10",
        ..real("minisat", CXX, minisat_with_two_formulas)
    },
    Program { is_held_out: true, ..kernel("tide.f90", FORTRAN) },
    Program { is_held_out: true, ..kernel("warp.c", C) },
    Program {
        is_held_out: true,
        sources: "brotli.c common/*.c dec/*.c enc/*.c",
        flags: "-Iinclude -lm",
        run: "{exe} < first.txt",
        unseen: "{exe} < last.txt",
        ..real("brotli", C, || {
            with_two_texts(with_text(driven("brotli-sys", "0.3.2", "brotli", "brotli.c")))
        })
    },
    Program {
        is_held_out: true,
        sources: "allocator.cpp meshopt.cpp simplifier.cpp vcacheoptimizer.cpp",
        flags: "-DNDEBUG",
        ..real("meshopt", CXX, || driven("meshopt", "0.7.0", "vendor/src", "meshopt.cpp"))
    },
];

pub fn kernels() -> Folder {
    Folder::copy_of(&repository().join("benchmarks/peers/programs"))
}

/// A library from a crate's folder, with our `main` for it.
fn driven(name: &str, version: &str, folder: &str, driver: &str) -> Folder {
    let folder = Folder::copy_of(&fetch(name, version).join(folder));
    folder.copy_in(&repository().join("benchmarks/peers/programs").join(driver), driver);
    folder
}

fn with_two_texts(folder: Folder) -> Folder {
    folder.shell("head -c 800k input.txt > first.txt && tail -c 800k input.txt > last.txt");
    folder
}

fn lua_with_another_script() -> Folder {
    let folder = lua();
    folder.shell("sed '$d' work.lua > other.lua");
    folder.shell("echo 'print(paths(12, 9), primes_below(380000), bounce(470000), digits(26000))' >> other.lua");
    folder
}

fn minisat_with_two_formulas() -> Folder {
    let folder = minisat();
    folder.write("first.cnf", random_formula(1));
    folder.write("last.cnf", random_formula(2));
    folder
}

impl Program {
    /// Tells `benchmarks/peers/build` and the drivers what to build and run.
    pub fn environment(&self) -> String {
        let [sources, flags, run] = [self.sources, self.flags, self.run].map(quote);
        format!("export SOURCES={sources} OWN_FLAGS={flags} RUN={run}")
    }
}
