//! The questions that are put to the compiler about one file, cheapest first.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use flagtune_measure::{Image, is_inexact_maths, undefined_symbols};

use super::{Finding, Freedom, assembly, gimple, kept, llvm};
use crate::build::link_flags::lto;
use crate::build::store::Key;
use crate::build::{BuildError, Built, Compilation, Context, Doing};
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

/// How the name of a vector function starts if it takes 128 bits.
const SSE_VARIANT: &str = "_ZGVb";

pub(super) struct Probe<'a> {
    compilation: Compilation,
    flags: Vec<String>,
    unit: &'a str,
    baseline: &'a Built,
    /// Whether the compiler is another than the baseline's.
    is_other: bool,
}

impl<'a> Probe<'a> {
    pub fn new(
        compilation: Compilation,
        unit: &'a str,
        baseline: &'a Built,
        is_other: bool,
    ) -> Self {
        Self { flags: compilation.words(), compilation, unit, baseline, is_other }
    }

    /// The preprocessor runs first. Its texts and the baseline's code decide every later answer.
    pub fn finding(&self) -> Result<Finding, BuildError> {
        // Clang in another's place is asked one question, which costs little more than its text.
        if self.is_other && self.compilation.compiler.family == Family::Clang {
            return self.examine(None, None);
        }
        // Fortran's sources need not go through a preprocessor.
        let is_fortran = self.compilation.language == Language::Fortran;
        let Some(text) = (if is_fortran { None } else { self.first_output(&["-E"])? }) else {
            return self.examine(None, None);
        };
        let native = match self.native_flag() {
            Some(flag) => self.output(&["-E", flag])?,
            None => None,
        };
        let mut inputs = Key::default();
        inputs.text(&text).text(native.as_deref().unwrap_or_default());
        inputs.text(self.baseline.image().code.to_string()).bytes(&[self.is_other.into()]);
        let examine = || self.examine(Some(&text), native.as_deref());
        kept::finding(&self.compilation, inputs.finish(), examine)
    }

    /// `native` is the preprocessed `text` as it is for this machine's whole instruction set.
    fn examine(&self, text: Option<&str>, native: Option<&str>) -> Result<Finding, BuildError> {
        let is_clang = self.compilation.compiler.family == Family::Clang;
        let ir = match is_clang {
            true => self.first_output(&[&IR[..], &["-Xclang", "-disable-llvm-passes"]].concat())?,
            false => None,
        };
        let has_whole_vectors = self.has_whole_vectors();
        let may_fold_products = is_clang && ir.as_deref().is_none_or(llvm::has_products);
        let freedom = if let Some(flag) = self.loosening_flag()
            && self.output(&UNOPTIMISED)?.as_deref().is_none_or(assembly::has_arithmetic)
        {
            Some(Freedom::Flag(flag.into()))
        } else if match &ir {
            Some(ir) => self.clang_may_reorder(ir)?,
            None => !is_clang && self.gcc_may_reorder(text)?,
        } {
            Some(Freedom::Pragma)
        } else if self.contracts()? {
            Some(Freedom::Contraction)
        } else if !has_whole_vectors && self.may_call_vector_maths()? {
            Some(Freedom::VectorMaths)
        } else if !is_clang && self.folds_a_call(text)? {
            Some(Freedom::FoldedCall)
        } else if let Some(ir) = ir.filter(|_| may_fold_products && !self.is_other) {
            self.folds_a_product(&ir)?.then_some(Freedom::FoldedProduct)
        } else {
            None
        };
        let follows_instruction_set = match text.zip(native) {
            Some(texts) => self.follows_instruction_set(texts, freedom.is_some())?,
            None => false,
        };
        Ok(Finding { freedom, has_whole_vectors, may_fold_products, follows_instruction_set })
    }

    /// Whether the preprocessed text has `word`, or cannot be had.
    pub fn may_name(&self, word: &str) -> Result<bool, BuildError> {
        let is_part = |c: char| c.is_alphanumeric() || c == '_';
        let has_word = |text: String| {
            text.match_indices(word).any(|(at, _)| !text[at + word.len()..].starts_with(is_part))
        };
        Ok(self.compilation.language == Language::Fortran
            || self.output(&["-E"])?.is_none_or(has_word))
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
        let (assembly, [dump]) = self.tree_dumps(&UNOPTIMISED, ["gimple"])?;
        Ok(assembly.is_none_or(|it| assembly::has_arithmetic(&it) && gimple::reorders(&dump)))
    }

    /// What GCC writes with these flags, and its dump after each of some passes. There is no dump for
    /// a file without functions.
    fn tree_dumps<const N: usize>(
        &self,
        flags: &[&str],
        passes: [&str; N],
    ) -> Result<(Option<String>, [String; N]), BuildError> {
        let folder = self.compilation.context.workspace.temporary_folder()?;
        let file = |pass: &str| folder.path().join(pass);
        let requests = passes.map(|pass| format!("-fdump-tree-{pass}={}", file(pass).display()));
        let output = self.output(&[flags, &requests.each_ref().map(String::as_str)].concat())?;
        let read = |pass| fs::read(file(pass)).unwrap_or_default();
        Ok((output, passes.map(|pass| String::from_utf8_lossy(&read(pass)).into_owned())))
    }

    fn clang_may_reorder(&self, ir: &str) -> Result<bool, BuildError> {
        let is_loosened = llvm::is_loosened(ir);
        if is_loosened || !llvm::has_vector_hints(ir) {
            return Ok(is_loosened);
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
        let objects = self.baseline.images().iter().flat_map(|it| &it.objects);
        let own = objects.filter(|it| it.unit.as_deref() == Some(self.unit));
        own.map(|object| &*object.entry.file).collect()
    }

    /// The vector maths functions that those objects call.
    fn vector_calls(&self) -> Vec<String> {
        let images = self.objects().into_iter().filter_map(|it| Image::read_object(it).ok());
        images.flat_map(|image| image.vector_math).collect()
    }

    fn may_call_vector_maths(&self) -> Result<bool, BuildError> {
        Ok(self.in_baseline(|image| !image.vector_math.is_empty())?
            || self.is_other && !self.vector_calls().is_empty())
    }

    /// Whether the file calls vector maths functions, and was built as [`WHOLE_VECTORS`](super::WHOLE_VECTORS)
    /// would have it. GCC does that at `-O2` from version 12; from 15 on it may leave a remainder.
    fn has_whole_vectors(&self) -> bool {
        let Compilation { compiler, language, .. } = &self.compilation;
        let changes_that = |flag: &String| {
            let words = ["vect", "simd", "openmp", "openacc", "profile", "lto"];
            flag.starts_with("-f") && words.iter().any(|word| flag.contains(word))
        };
        let is_usual = !self.is_other
            && (*language, compiler.family) == (Language::Fortran, Family::Gcc)
            && (12..15).contains(&compiler.major_version())
            && compiler.architecture() == "x86_64"
            && level(&self.flags) == Some("-O2")
            && !self.flags.iter().any(changes_that);
        let calls = if is_usual { self.vector_calls() } else { Vec::new() };
        !calls.is_empty() && calls.iter().all(|call| call.starts_with(SSE_VARIANT))
    }

    /// Whether the baseline's code `has` something, and may have it from this file.
    fn in_baseline(&self, has: impl Fn(&Image) -> bool) -> Result<bool, BuildError> {
        if self.is_other || !has(self.baseline.image()) {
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
        let calls_maths = |object| {
            undefined_symbols(object)
                .map_or(true, |names| names.iter().any(|it| is_inexact_maths(it)))
        };
        let objects = self.objects();
        let may_call = match objects.is_empty() || lto(&self.flags) == Some(true) {
            // `math.h` declares this.
            true => text.is_none_or(|text| text.contains("cbrt")),
            false => objects.into_iter().any(calls_maths),
        };
        if !may_call {
            return Ok(false);
        }
        let (_, [first, optimised]) = self.tree_dumps(&["-S", "-O3"], ["ssa", "pre"])?;
        Ok(gimple::folds_a_call(&first, &optimised))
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

    /// The flag for this machine's whole instruction set, if the file may be tuned with that.
    fn native_flag(&self) -> Option<&'static str> {
        let compiler = &self.compilation.compiler;
        let is_named = self.last("-march=").or(self.last("-mcpu=")).is_some();
        (!self.is_other && !compiler.is_cross() && !is_named).then(|| {
            if compiler.architecture() == "x86_64" { "-march=native" } else { "-mcpu=native" }
        })
    }

    /// Both texts are compiled for one instruction set, so that only the source makes them differ.
    /// A file that `is_held` keeps the baseline's, so none of its types may depend on that either.
    fn follows_instruction_set(
        &self,
        (text, other): (&str, &str),
        is_held: bool,
    ) -> Result<bool, BuildError> {
        let differs = code_lines(text).ne(code_lines(other));
        let Some(native) = self.native_flag().filter(|_| differs) else { return Ok(false) };
        let functions = |text: &str| -> Result<_, BuildError> {
            let assembly = self.assemble(text, native)?;
            Ok(assembly.map(|it| assembly::functions(&it, !is_held)))
        };
        let Some(after) = functions(other)? else { return Ok(true) };
        Ok(!after.is_empty() && functions(text)?.is_none_or(|before| !after.is_subset(&before)))
    }

    fn assemble(&self, preprocessed: &str, native: &str) -> Result<Option<String>, BuildError> {
        let folder = self.compilation.context.workspace.temporary_folder()?;
        let source = folder.path().join("preprocessed");
        fs::write(&source, preprocessed).doing("write", &source)?;
        let is_cxx = self.compilation.language == Language::Cxx;
        let language = ["-x", if is_cxx { "c++-cpp-output" } else { "cpp-output" }];
        let compilation = Compilation { source, ..self.compilation.clone() };
        unless_failed(output(&compilation, &[&UNOPTIMISED[..], &[native], &language].concat()))
    }

    /// An [output](Self::output) that asks no more of the compiler than a build does. If another
    /// compiler fails at that, it cannot build the program, and no other file need be probed.
    fn first_output(&self, flags: &[&str]) -> Result<Option<String>, BuildError> {
        let Compilation { context: Context { workspace, .. }, cwd, source, .. } = &self.compilation;
        match self.is_other && workspace.readable(&workspace.resolve(&cwd.join(source))).exists() {
            true => output(&self.compilation, flags).map(Some),
            false => self.output(flags),
        }
    }

    /// What the compiler writes with these flags, or `None` if it fails, as when the build has
    /// removed the source.
    fn output(&self, flags: &[&str]) -> Result<Option<String>, BuildError> {
        unless_failed(output(&self.compilation, flags))
    }
}

fn output(compilation: &Compilation, flags: &[&str]) -> Result<String, BuildError> {
    let words = PLAIN.iter().chain(flags).chain(&["-o"]).map(OsString::from);
    compilation.dump(|file| words.chain([file.into()]).collect())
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
