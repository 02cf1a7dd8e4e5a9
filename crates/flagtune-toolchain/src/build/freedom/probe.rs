//! The questions that are put to the compiler about one file, cheapest first.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use flagtune_measure::{Image, is_inexact_maths};

use super::{Finding, Freedom, assembly, gimple, llvm};
use crate::build::link_flags::lto;
use crate::build::{BuildError, Built, Compilation, Doing};
use crate::{Family, Language, level};

/// The flags that let the compiler change a result, unless a later flag takes them back.
const LOOSENING: [&str; 9] = [
    "-fapprox-func",
    "-fassociative-math",
    "-ffast-math",
    "-ffp-model=aggressive",
    "-ffp-model=fast",
    "-fno-signed-zeros",
    "-freciprocal-math",
    "-funsafe-math-optimizations",
    "-Ofast",
];

/// Each probe has these, so that it is quiet and gives the code of this file alone.
const PLAIN: [&str; 3] = ["-w", "-g0", "-fno-lto"];

/// At this level nothing is vectorised or removed, so the assembly has the source's own arithmetic.
const UNOPTIMISED: [&str; 2] = ["-S", "-O0"];

const IR: [&str; 2] = ["-S", "-emit-llvm"];

pub(super) struct Probe<'a> {
    compilation: Compilation,
    flags: Vec<String>,
    unit: &'a str,
    /// `None` when another compiler is probed.
    baseline: Option<&'a Built>,
}

impl<'a> Probe<'a> {
    pub fn new(compilation: Compilation, unit: &'a str, baseline: Option<&'a Built>) -> Self {
        Self { flags: compilation.words(), compilation, unit, baseline }
    }

    pub fn finding(&self) -> Result<Finding, BuildError> {
        let is_clang = self.compilation.compiler.family == Family::Clang;
        let text = self.preprocessed(&[])?;
        let ir = match is_clang {
            true => self.output(&[&IR[..], &["-Xclang", "-disable-llvm-passes"]].concat())?,
            false => None,
        };
        let may_fold_products = is_clang && ir.as_deref().is_none_or(llvm::has_products);
        let freedom = if let Some(flag) = self.loosening_flag()
            && self.output(&UNOPTIMISED)?.as_deref().is_none_or(assembly::has_arithmetic)
        {
            Some(Freedom::Flag(flag.into()))
        } else if match &ir {
            Some(ir) => self.clang_may_reorder(ir)?,
            None => !is_clang && self.gcc_may_reorder(text.as_deref())?,
        } {
            Some(Freedom::Pragma)
        } else if self.contracts()? {
            Some(Freedom::Contraction)
        } else if self.in_baseline(|image| !image.vector_math.is_empty())? {
            Some(Freedom::VectorMaths)
        } else if !is_clang && self.folds_a_call(text.as_deref())? {
            Some(Freedom::FoldedCall)
        } else if let Some(ir) = ir.filter(|_| may_fold_products && self.baseline.is_some()) {
            self.folds_a_product(&ir)?.then_some(Freedom::FoldedProduct)
        } else {
            None
        };
        let follows_instruction_set = match &text {
            Some(text) => self.follows_instruction_set(text, freedom.is_some())?,
            None => false,
        };
        Ok(Finding { freedom, may_fold_products, follows_instruction_set })
    }

    fn last(&self, prefix: &str) -> Option<&str> {
        self.flags.iter().rev().find_map(|flag| flag.strip_prefix(prefix))
    }

    fn loosening_flag(&self) -> Option<&str> {
        let flags = self.flags.iter().rev().map(String::as_str);
        let in_force = flags.take_while(|flag| *flag != "-fno-fast-math");
        let mut in_force = in_force.filter(|it| *it != "-Ofast" || level(&self.flags) == Some(it));
        // The x87 unit keeps more digits than a type has, until the compiler chooses to store them.
        let compiler = &self.compilation.compiler;
        let is_32_bit = self.flags.iter().any(|flag| flag == "-m32")
            || ["i386", "i586", "i686"].contains(&compiler.architecture());
        let has_x87 = match self.last("-mfpmath=") {
            Some(unit) => unit != "sse",
            None => is_32_bit && compiler.family == Family::Gcc,
        };
        in_force.find(|flag| LOOSENING.contains(flag)).or(has_x87.then_some("-mfpmath=387"))
    }

    fn gcc_may_reorder(&self, text: Option<&str>) -> Result<bool, BuildError> {
        let has_openmp = self.flags.iter().any(|flag| flag.starts_with("-fopenmp"));
        let is_suspect =
            |text| gimple::may_be_loosened(text) || has_openmp && gimple::has_simd(text);
        if !text.map_or(has_openmp, is_suspect) {
            return Ok(false);
        }
        let folder = self.compilation.context.workspace.temporary_folder()?;
        let dump = folder.path().join("gimple");
        let asking = format!("-fdump-tree-gimple={}", dump.display());
        let Some(assembly) = self.output(&[&UNOPTIMISED[..], &[&asking]].concat())? else {
            return Ok(true);
        };
        // There is no dump for a file without functions.
        let dump = fs::read(&dump).unwrap_or_default();
        Ok(assembly::has_arithmetic(&assembly) && gimple::reorders(&String::from_utf8_lossy(&dump)))
    }

    fn clang_may_reorder(&self, ir: &str) -> Result<bool, BuildError> {
        if llvm::is_loosened(ir) || !llvm::has_vector_hints(ir) {
            return Ok(llvm::is_loosened(ir));
        }
        // The pipeline before a thin link puts variables in registers, and stops short of vectors.
        let asking = [&IR[..], &["-O2", "-flto=thin", "-fno-unroll-loops"]].concat();
        Ok(self.output(&asking)?.as_deref().is_none_or(llvm::carries_numbers_through_hinted_loop))
    }

    fn contracts(&self) -> Result<bool, BuildError> {
        let is_iso_c = self.compilation.language == Language::C
            && self.compilation.compiler.family == Family::Gcc
            && self.last("-std=").is_some_and(|standard| !standard.starts_with("gnu"));
        if self.last("-ffp-contract=").map_or(is_iso_c, |mode| mode == "off") {
            return Ok(false);
        }
        self.in_baseline(|image| image.fused_multiply_adds > 0)
    }

    /// The baseline's objects of this file, if they are known.
    fn objects(&self) -> Vec<&Path> {
        let objects = self.baseline.iter().flat_map(|it| it.images()).flat_map(|it| &it.objects);
        let own = objects.filter(|it| it.unit.as_deref() == Some(self.unit));
        own.map(|object| &*object.entry.file).collect()
    }

    /// Whether the baseline's code `has` something, and may have it from this file.
    fn in_baseline(&self, has: impl Fn(&Image) -> bool) -> Result<bool, BuildError> {
        if !self.baseline.is_some_and(|baseline| has(baseline.image())) {
            return Ok(false);
        }
        let may_have = |file: &Path| Image::read_object(file).map_or(true, |it| has(&it));
        let own = self.objects();
        if !own.is_empty() {
            return Ok(own.into_iter().any(may_have));
        }
        let folder = self.compilation.context.workspace.temporary_folder()?;
        let object = folder.path().join("object.o");
        let words = PLAIN.into_iter().chain(["-c", "-o"]).map(OsString::from);
        let compiled = self.compilation.dump(|_| words.chain([object.clone().into()]).collect());
        Ok(unless_failed(compiled)?.is_none() || may_have(&object))
    }

    /// Partial redundancy elimination and jump threading do that, and options turn them on and off.
    fn folds_a_call(&self, text: Option<&str>) -> Result<bool, BuildError> {
        // The assembler keeps a symbol's name as the end of a longer one where it can.
        let names_maths = |bytes: Vec<u8>| {
            let names = bytes.split(|byte| *byte == 0).filter_map(|it| str::from_utf8(it).ok());
            let ends =
                names.flat_map(|it| (it.len().saturating_sub(8)..it.len()).map(|at| it.get(at..)));
            ends.flatten().any(is_inexact_maths)
        };
        let objects = self.objects();
        let may_call = match objects.is_empty() || lto(&self.flags) == Some(true) {
            // `math.h` declares this.
            true => text.is_none_or(|text| text.contains("cbrt")),
            false => objects.iter().any(|object| fs::read(object).map_or(true, names_maths)),
        };
        if !may_call {
            return Ok(false);
        }
        let folder = self.compilation.context.workspace.temporary_folder()?;
        let file = |pass: &str| folder.path().join(pass);
        let dump = |pass| format!("-fdump-tree-{pass}={}", file(pass).display());
        self.output(&["-S", "-O3", &dump("ssa"), &dump("pre")])?;
        let read =
            |pass| String::from_utf8_lossy(&fs::read(file(pass)).unwrap_or_default()).into_owned();
        Ok(gimple::folds_a_call(&read("ssa"), &read("pre")))
    }

    /// A product that was worked out leaves a new constant, and another if it is not fused.
    fn folds_a_product(&self, unoptimised: &str) -> Result<bool, BuildError> {
        let constants = |more: &[&str]| -> Result<_, BuildError> {
            Ok(self.output(&[&IR, more].concat())?.as_deref().map(llvm::constants))
        };
        let Some(fused) = constants(&[])? else { return Ok(true) };
        Ok(!fused.is_subset(&llvm::constants(unoptimised))
            && constants(&["-ffp-contract=off"])?.is_none_or(|plain| !fused.is_subset(&plain)))
    }

    /// Both texts are compiled for one instruction set, so that only the source makes them differ.
    /// A file that `is_held` keeps the baseline's, so none of its types may depend on that either.
    fn follows_instruction_set(&self, text: &str, is_held: bool) -> Result<bool, BuildError> {
        let compiler = &self.compilation.compiler;
        let native =
            if compiler.architecture() == "x86_64" { "-march=native" } else { "-mcpu=native" };
        let is_named = self.last("-march=").or(self.last("-mcpu=")).is_some();
        if compiler.is_cross() || is_named {
            return Ok(false);
        }
        let Some(other) = self.preprocessed(&[native])? else { return Ok(false) };
        if code_lines(text).eq(code_lines(&other)) {
            return Ok(false);
        }
        let functions = |text: &str| -> Result<_, BuildError> {
            let assembly = self.assemble(text, native)?;
            Ok(assembly.map(|it| assembly::functions(&it, !is_held)))
        };
        let Some(after) = functions(&other)? else { return Ok(true) };
        Ok(!after.is_empty() && functions(text)?.is_none_or(|before| !after.is_subset(&before)))
    }

    fn assemble(&self, preprocessed: &str, native: &str) -> Result<Option<String>, BuildError> {
        let folder = self.compilation.context.workspace.temporary_folder()?;
        let source = folder.path().join("preprocessed");
        fs::write(&source, preprocessed).doing("write", &source)?;
        let is_cxx = self.compilation.language == Language::Cxx;
        let language = ["-x", if is_cxx { "c++-cpp-output" } else { "cpp-output" }];
        let compilation = Compilation { source, ..self.compilation.clone() };
        output(&compilation, &[&UNOPTIMISED[..], &[native], &language].concat())
    }

    /// `None` for Fortran, whose sources need not go through a preprocessor.
    fn preprocessed(&self, more: &[&str]) -> Result<Option<String>, BuildError> {
        match self.compilation.language {
            Language::Fortran => Ok(None),
            _ => self.output(&[&["-E"], more].concat()),
        }
    }

    fn output(&self, flags: &[&str]) -> Result<Option<String>, BuildError> {
        output(&self.compilation, flags)
    }
}

/// What the compiler writes with these flags, or `None` if it fails, as when the build has removed
/// the source.
fn output(compilation: &Compilation, flags: &[&str]) -> Result<Option<String>, BuildError> {
    let words = PLAIN.iter().chain(flags).chain(&["-o"]).map(OsString::from);
    unless_failed(compilation.dump(|file| words.chain([file.into()]).collect()))
}

fn unless_failed(dump: Result<String, BuildError>) -> Result<Option<String>, BuildError> {
    match dump {
        Err(BuildError::Failed { .. }) => Ok(None),
        dump => dump.map(Some),
    }
}

/// The lines of preprocessed text, without those that only say where it came from.
fn code_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.starts_with("# ") && !line.trim().is_empty())
}
