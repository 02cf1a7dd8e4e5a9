//! The flags that make each compiler write its intermediate code.

use std::ffi::OsString;
use std::path::Path;

use flagtune_toolchain::Family;

/// How far compilation has gone when the code is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// For [`loops`](crate::loops). Calls are inlined and variables are in registers, but one
    /// iteration of a loop is still one iteration of the source's.
    Source,
    /// For [`features`](crate::features). Every pass before instruction selection has run, as the
    /// command's own options ask.
    Optimized,
}

/// Each switches off a pass that copies, reorders or replaces loops, or that carries a loaded value
/// from one iteration to the next. Induction-variable optimisation stays on: it turns fields and
/// subscripts, whose sizes the dump leaves out, into byte offsets.
const GCC_SOURCE: &[&str] = &[
    "-fno-tree-loop-vectorize",
    "-fno-tree-slp-vectorize",
    "-fno-unroll-loops",
    "-fno-unroll-all-loops",
    "-fno-peel-loops",
    "--param=max-completely-peel-times=0",
    "-fno-loop-unroll-and-jam",
    "-fno-loop-interchange",
    "-fno-loop-nest-optimize",
    "-fno-split-loops",
    "-fno-split-paths",
    "-fno-unswitch-loops",
    "-fno-version-loops-for-strides",
    "-fno-tree-loop-distribution",
    "-fno-tree-loop-distribute-patterns",
    "-fno-prefetch-loop-arrays",
    "-fno-predictive-commoning",
    "-fno-tree-pre",
    "-fno-code-hoisting",
    "-fno-thread-jumps",
    "-fno-store-merging",
    "-fno-math-errno",
];
/// The pipeline before a thin link stops short of the vectoriser and the partial unroller, which
/// no flag keeps from a loop that has a pragma.
const CLANG_SOURCE: &[&str] = &["-flto=thin", "-fno-unroll-loops", "-fno-math-errno"];
const RUSTC_SOURCE: &[&str] = &["-Cno-vectorize-loops", "-Cno-vectorize-slp"];
const LLVM_SOURCE: &[&str] = &[
    "-disable-loop-idiom-all",
    "-enable-load-pre=false",
    // Loop load elimination has no switch, but does nothing without recorded dependences.
    "-max-dependences=0",
    "-pragma-unroll-threshold=0",
    "-unroll-threshold=0",
    "-unroll-max-count=1",
    "-unroll-full-max-count=1",
    "-unroll-runtime=false",
    "-unroll-peel-max-count=0",
];

/// The flags that make a compile of one unit write to `output` what [`parse`](crate::parse) reads.
///
/// They go after `arguments`, which must not name an output. GCC writes no file for a unit
/// without functions.
pub fn dump_flags(
    family: Family,
    stage: Stage,
    arguments: &[impl AsRef<str>],
    output: &Path,
) -> Vec<OsString> {
    let (common, output_flag): (&[&str], _) = match family {
        Family::Gcc => (
            &["-S", "-o", "/dev/null", "-w", "-g0", "-fno-lto"],
            "-fdump-tree-optimized-lineno-blocks-details=",
        ),
        Family::Clang => (&["-S", "-emit-llvm", "-w", "-fno-lto"], "-o"),
        Family::Rustc => (&["-Ccodegen-units=1"], "--emit=llvm-ir="),
    };
    let mut flags: Vec<OsString> = common.iter().map(Into::into).collect();
    if stage == Stage::Source {
        flags.extend(source_flags(family, arguments).into_iter().map(Into::into));
    }
    let mut destination = OsString::from(output_flag);
    destination.push(output);
    flags.push(destination);
    flags
}

fn source_flags(family: Family, arguments: &[impl AsRef<str>]) -> Vec<String> {
    // Level 3 is kept so that the same calls are inlined as in the program that was measured.
    let level = arguments.iter().rev().map(AsRef::as_ref).find_map(|argument| {
        argument.strip_prefix("-O").or_else(|| Some(argument.split_once("opt-level=")?.1))
    });
    let highest = matches!((family, level), (_, Some("3" | "fast")) | (Family::Rustc, Some("")));
    let (level_two, own, lines): (_, _, &[&str]) = match family {
        Family::Gcc => ("-O2", GCC_SOURCE, &[]),
        Family::Clang => ("-O2", CLANG_SOURCE, &["-gline-tables-only", "-fno-discard-value-names"]),
        Family::Rustc => ("-Copt-level=2", RUSTC_SOURCE, &["-Cdebuginfo=line-tables-only"]),
    };

    let level = (!highest).then_some(&level_two);
    let mut flags: Vec<String> =
        level.into_iter().chain(own).chain(lines).map(|&flag| flag.into()).collect();
    for &option in LLVM_SOURCE {
        match family {
            Family::Gcc => {}
            Family::Clang => flags.extend(["-mllvm".into(), option.into()]),
            Family::Rustc => flags.push(format!("-Cllvm-args={option}")),
        }
    }
    flags
}
