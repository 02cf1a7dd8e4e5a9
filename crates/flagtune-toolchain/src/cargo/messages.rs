//! Reads what Cargo prints: its JSON messages, and under `--verbose` its rustc commands.

use std::path::{Path, PathBuf};

use flagtune_measure::Finished;
use serde::Deserialize;

use super::instructions::{Product, option_values};
use crate::BuildError;
use crate::options::spelling;

/// What one run of Cargo reported.
pub(super) struct Log {
    pub artifacts: Vec<Artifact>,
    pub invocations: Vec<Invocation>,
}

/// A built target.
#[derive(Clone, Deserialize)]
pub(super) struct Artifact {
    package_id: String,
    pub manifest_path: PathBuf,
    target: Target,
    executable: Option<PathBuf>,
    #[serde(default)]
    filenames: Vec<PathBuf>,
}

#[derive(Clone, Deserialize)]
struct Target {
    kind: Vec<String>,
    name: String,
    src_path: PathBuf,
}

/// A run of rustc.
#[derive(Clone)]
pub(super) struct Invocation {
    /// The path of rustc, after that of any wrapper.
    pub program: String,
    pub crate_name: String,
    args: Vec<String>,
}

impl Log {
    pub fn of(finished: &Finished) -> Self {
        let stdout = String::from_utf8_lossy(&finished.stdout);
        let stderr = String::from_utf8_lossy(&finished.stderr);
        Self {
            // Macros may print anything among the messages.
            artifacts: stdout
                .lines()
                .filter(|line| line.contains(r#""reason":"compiler-artifact""#))
                .filter_map(|line| serde_json::from_str(line).ok())
                .collect(),
            invocations: stderr.lines().filter_map(Invocation::parse).collect(),
        }
    }

    /// The artifact of a product, and its program or library.
    pub fn image(&self, product: &Product) -> Result<(&Artifact, &Path), BuildError> {
        let target = match product {
            Product::Target(target) => target,
            Product::Extension(build) => {
                let last =
                    self.artifacts.iter().rev().find_map(|it| Some((it, it.shared_library()?)));
                return last.ok_or_else(|| {
                    BuildError::Refused(format!(
                        "`{build}` has the Cargo on PATH build no shared library"
                    ))
                });
            }
        };
        let (kind, name) = (target.kind(), target.name());
        let found: Vec<_> = (self.artifacts.iter())
            .filter(|artifact| artifact.target.name == name && artifact.target.kind == [kind])
            .filter_map(|artifact| Some((artifact, artifact.executable.as_deref()?)))
            .collect();
        match found[..] {
            [only] => Ok(only),
            _ => Err(BuildError::Refused(format!(
                "Cargo built {} {kind} targets named {name}: choose one with `-- -p PACKAGE`",
                found.len()
            ))),
        }
    }
}

impl Artifact {
    pub fn package(&self) -> &str {
        package_name(&self.package_id)
    }

    fn shared_library(&self) -> Option<&Path> {
        let mut files = self.filenames.iter().filter(|_| self.target.kind != ["proc-macro"]);
        files.find(|file| file.extension().is_some_and(|it| it == "so")).map(PathBuf::as_path)
    }

    /// Whether its sources are the user's, and not a registry's or a repository's.
    pub fn is_local(&self) -> bool {
        self.package_id.contains("path+file:")
    }

    pub fn is_made_by(&self, invocation: &Invocation) -> bool {
        self.target.name.replace('-', "_") == invocation.crate_name
            && invocation.args.iter().any(|arg| self.has_root(arg))
    }

    /// Whether a word of a command names the crate's first source file.
    pub fn has_root(&self, word: &str) -> bool {
        word.ends_with(".rs") && self.target.src_path.ends_with(word)
    }
}

/// From `url#name@version`, `url/name#version`, or the `name version (url)` of Cargo before 1.77.
fn package_name(id: &str) -> &str {
    if let Some((name, _)) = id.split_once(' ') {
        return name;
    }
    let (url, fragment) = id.rsplit_once('#').unwrap_or((id, ""));
    let from_url = || url.split('?').next().and_then(|path| path.rsplit('/').next()).unwrap_or(url);
    fragment.split_once('@').map_or_else(from_url, |(name, _)| name)
}

impl Invocation {
    fn parse(line: &str) -> Option<Self> {
        let command = line.trim_start().strip_prefix("Running `")?.strip_suffix('`')?;
        // Cargo quotes the arguments, but not the program.
        let (program, args) = command.split_at(command.find(" --crate-name ")?);
        let args = shlex::split(args)?;
        Some(Self { program: program.into(), crate_name: args.get(1)?.clone(), args })
    }

    /// The words after the program, and after any wrapper.
    pub fn arguments(&self) -> &[String] {
        &self.args
    }

    /// Its `-C` flags, one word each.
    pub fn codegen(&self) -> impl Iterator<Item = String> {
        spelling::flags(&self.args).into_iter().filter(|flag| flag.starts_with("-C"))
    }

    /// Whether its code runs in the compiler, and not in the program.
    pub fn is_macro(&self) -> bool {
        option_values(&self.args, "--crate-type").contains(&"proc-macro")
    }

    /// The libraries that it uses, as [`library`](Self::library) names them.
    pub fn uses(&self) -> impl Iterator<Item = PathBuf> {
        let externs = option_values(&self.args, "--extern").into_iter();
        externs.filter_map(|given| Some(Path::new(given.split_once('=')?.1).with_extension("")))
    }

    /// The library that it writes, without an extension.
    pub fn library(&self) -> PathBuf {
        self.output("lib", "")
    }

    /// The file that lists what it read.
    pub fn dep_info(&self) -> PathBuf {
        self.output("", ".d")
    }

    fn output(&self, prefix: &str, extension: &str) -> PathBuf {
        let folder = option_values(&self.args, "--out-dir").first().copied().unwrap_or_default();
        let extra = self.args.iter().find_map(|arg| arg.strip_prefix("extra-filename="));
        Path::new(folder).join(format!(
            "{prefix}{}{}{extension}",
            self.crate_name,
            extra.unwrap_or_default()
        ))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_package_is_named_by_each_form_of_its_id() {
        for id in [
            "path+file:///src/my-app#0.1.0",
            "path+file:///src/other#my-app@0.1.0",
            "git+https://example.com/my-app?branch=a/b#0.1.0",
            "my-app 0.1.0 (path+file:///src/other)",
        ] {
            assert_eq!(package_name(id), "my-app");
        }
    }

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn a_command_is_read_back_whatever_its_folder(folder in "/[a-cé '\"$`=]{1,12}") {
            let command = "rustc --crate-name a -C extra-filename=-1 --out-dir";
            let line = format!("     Running `{command} {}`", shlex::try_quote(&folder).unwrap());
            let invocation = Invocation::parse(&line).unwrap();
            prop_assert_eq!(invocation.dep_info(), Path::new(&folder).join("a-1.d"));
        }
    }
}
