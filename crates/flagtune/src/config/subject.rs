//! Which kind of program the options describe.

use std::path::Path;

use flagtune_toolchain::{CargoTarget, Language, Subject, level};

use super::{FILE_NAME, Options, Parameter};
use crate::error::{Result, refuse};

pub(super) fn resolve(options: &Options, root: &Path) -> Result<Option<Subject>> {
    let cargo = |target| Subject::Cargo { target, args: options.flags.clone() };
    let has_sources = !options.sources.is_empty();
    Ok(Some(match (has_sources, &options.build, &options.bin, &options.bench) {
        (true, None, None, None) => sources(options, root)?,
        (false, Some(_), None, None) if !options.flags.is_empty() => {
            refuse!(
                "with --build the baseline is that build as it is; put the flags in its command"
            )
        }
        (false, Some(build), None, None) => Subject::Project { build: build.clone() },
        (false, None, Some(bin), None) => cargo(CargoTarget::Bin(bin.clone())),
        (false, None, None, Some(bench)) => cargo(CargoTarget::Bench(bench.clone())),
        (false, None, None, None) if options.parameter.is_empty() => refuse!(
            "there is nothing to tune; give source files, --build, --bin or --bench, or write a \
             {FILE_NAME} with `flagtune init`"
        ),
        (false, None, None, None) => return Ok(None),
        _ => refuse!("give only one of source files, --build, --bin and --bench"),
    }))
}

/// The workload to use when the user names none.
pub(super) fn default_run(subject: &Subject) -> Option<&'static str> {
    match subject {
        Subject::Cargo { target: CargoTarget::Bench(_), .. } => Some("{exe} --bench"),
        Subject::Sources { .. } | Subject::Cargo { .. } => Some("{exe}"),
        Subject::Project { .. } => None,
    }
}

/// Whether the build has `{name}` for this parameter.
pub(super) fn mentions(subject: &Subject, parameter: &Parameter) -> bool {
    match subject {
        Subject::Sources { flags: words, .. } | Subject::Cargo { args: words, .. } => {
            words.iter().any(|word| parameter.is_used_in(word))
        }
        Subject::Project { build } => parameter.is_used_in(build),
    }
}

fn sources(options: &Options, root: &Path) -> Result<Subject> {
    let mut sources = Vec::new();
    for pattern in &options.sources {
        sources.extend(expand(pattern, root)?);
    }
    for source in &sources {
        match Language::of_source(Path::new(source)) {
            Some(Language::Rust) => refuse!("tune Rust through Cargo, with --bin or --bench"),
            Some(_) => {}
            None => refuse!("{source} is not a C, C++ or Fortran source; flags go after `--`"),
        }
    }
    let mut flags = options.flags.clone();
    if level(&flags).is_none() {
        flags.insert(0, "-O3".into());
    }
    Ok(Subject::Sources { sources, flags, compiler: options.compiler.first().cloned() })
}

/// No shell expands the patterns in a configuration file.
fn expand(pattern: &str, root: &Path) -> Result<Vec<String>> {
    if root.join(pattern).is_file() {
        return Ok(vec![pattern.into()]);
    }
    let rooted = Path::new(&glob::Pattern::escape(&root.to_string_lossy())).join(pattern);
    let matches: Vec<String> = (glob::glob(&rooted.to_string_lossy()).into_iter().flatten())
        .flatten()
        .filter(|path| path.is_file())
        .map(|path| path.strip_prefix(root).unwrap_or(&path).to_string_lossy().into_owned())
        .collect();
    if matches.is_empty() {
        refuse!("there is no source file {pattern} in {}", root.display());
    }
    Ok(matches)
}
