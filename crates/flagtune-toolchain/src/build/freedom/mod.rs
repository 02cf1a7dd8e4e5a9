//! Finds the files in which the compiler is free to choose how results are rounded.
//!
//! Safe options keep the rules of floating point. But where the build or the source has loosened
//! those rules, every option that changes the code may change the digits too, and on inputs that no
//! workload has. The compiler's own output shows where that is, through all macros and headers.

mod assembly;
mod gimple;
mod kept;
mod llvm;
mod probe;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use flagtune_measure::Supervisor;
use serde::{Deserialize, Serialize};

use self::probe::Probe;
use super::replay::in_parallel;
use super::{BuildError, Program, link_flags};
use crate::{Compiler, Family};

/// With these, GCC makes vectors of 128 bits, and only of loops that then have no remainder. So a maths
/// call in the source sends all of its elements to one function, and an image shows which.
pub const WHOLE_VECTORS: [&str; 3] =
    ["-mprefer-vector-width=128", "-fvect-cost-model=very-cheap", "-fsimd-cost-model=very-cheap"];

/// Why other options could round a file's results differently.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Freedom {
    /// One of its flags lets the compiler reorder arithmetic, or keep more digits in registers.
    Flag(String),
    /// So does a pragma or an attribute, such as `omp simd` on a floating-point sum.
    Pragma,
    /// The baseline turns some of its products and sums into fused multiply-adds.
    Contraction,
    /// Clang works out one of its multiply-adds while compiling. It rounds that once, though the
    /// same code would round twice if it were run.
    FoldedProduct,
    /// The baseline calls vector maths functions, and options decide which elements they are given.
    VectorMaths,
    /// GCC may work out one of its maths calls on the path where the argument is known, and rounds
    /// that otherwise than the library does.
    FoldedCall,
    /// Link-time optimisation compiles it together with this file, which has such a freedom.
    LinkedWith(String),
}

impl fmt::Display for Freedom {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Flag(flag) => write!(out, "{flag} lets the compiler choose how to round"),
            Self::Pragma => out.write_str(
                "a pragma or an attribute lets the compiler reorder floating-point arithmetic",
            ),
            Self::Contraction => {
                out.write_str("the compiler chooses which of its multiply-adds to fuse")
            }
            Self::FoldedProduct => {
                out.write_str("Clang fuses a multiply-add that it works out while compiling")
            }
            Self::VectorMaths => {
                out.write_str("the compiler chooses which elements go to vector maths functions")
            }
            Self::FoldedCall => out.write_str(
                "GCC may work out a maths call for one of its arguments while compiling",
            ),
            Self::LinkedWith(file) => {
                write!(out, "-flto joins it to {file}, where the compiler chooses how to round")
            }
        }
    }
}

/// What one compiler is free to do with a program.
#[derive(Debug, Default)]
pub struct Freedoms {
    /// By [`Unit::source`](super::Unit::source), the files that any option may round differently.
    pub files: BTreeMap<String, Freedom>,
    /// The files that call vector maths functions, and can be tuned as long as they have [`WHOLE_VECTORS`].
    pub whole_vectors: BTreeSet<String>,
    /// Whether Clang could come to work out a multiply-add in another file, unless it is given
    /// `-ffp-contract=off`. In those files, that flag changes no result of the baseline's.
    pub may_fold_products: bool,
    /// A file whose source asks which instruction set it is built for, and then computes otherwise.
    /// Only the baseline's compiler is asked.
    pub follows_instruction_set: Option<String>,
}

/// What one compilation shows.
#[derive(Serialize, Deserialize)]
struct Finding {
    freedom: Option<Freedom>,
    has_whole_vectors: bool,
    may_fold_products: bool,
    follows_instruction_set: bool,
}

impl Freedoms {
    /// Asks the baseline's compiler about each file, or else `other` in its place. It costs a run
    /// or two of the preprocessor for each, and a compile for those that look suspect, unless an
    /// earlier command has made it. It fails at the first file that `other` cannot read.
    pub fn of(
        program: &dyn Program,
        other: Option<&Compiler>,
        supervisor: &Supervisor,
    ) -> Result<Self, BuildError> {
        let (units, baseline) = (&program.facts().units, program.baseline());
        let mut probes = Vec::new();
        for unit in units {
            for compilation in program.compilations(&unit.source) {
                if compilation.compiler.family != Family::Rustc {
                    let replaced = other.map(|other| compilation.with_compiler(other));
                    probes.push((&unit.source, replaced.unwrap_or(Ok(compilation))?));
                }
            }
        }
        let findings = in_parallel(probes, supervisor.slots(), |(source, compilation)| {
            Ok((source, Probe::new(compilation, source, &baseline, other.is_some()).finding()?))
        })?;

        let mut freedoms = Self::default();
        for (source, finding) in findings {
            freedoms.may_fold_products |= finding.may_fold_products && finding.freedom.is_none();
            freedoms.files.extend(finding.freedom.map(|freedom| (source.clone(), freedom)));
            freedoms.whole_vectors.extend(finding.has_whole_vectors.then(|| source.clone()));
            let first = &mut freedoms.follows_instruction_set;
            if finding.follows_instruction_set && first.as_ref().is_none_or(|it| source < it) {
                *first = Some(source.clone());
            }
        }
        let joined = units.iter().filter(|unit| link_flags::lto(&unit.flags) == Some(true));
        if let Some(free) = joined.clone().find(|it| freedoms.files.contains_key(&it.source)) {
            for unit in joined {
                let freedom = Freedom::LinkedWith(free.source.clone());
                freedoms.files.entry(unit.source.clone()).or_insert(freedom);
            }
        }
        Ok(freedoms)
    }
}

/// Whether a unit may call a function by its `__builtin_` name, which `-fno-builtin` does not reach.
/// The baseline's compiler is asked, or else `other` in its place.
pub fn may_call_builtin(
    program: &dyn Program,
    other: Option<&Compiler>,
    unit: &str,
    function: &str,
) -> Result<bool, BuildError> {
    let baseline = program.baseline();
    for compilation in program.compilations(unit) {
        let compilation =
            other.map(|it| compilation.with_compiler(it)).unwrap_or(Ok(compilation))?;
        let probe = Probe::new(compilation, unit, &baseline, other.is_some());
        if probe.may_name(&format!("__builtin_{function}"))? {
            return Ok(true);
        }
    }
    Ok(false)
}
