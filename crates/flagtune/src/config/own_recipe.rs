//! The recipes that the user brings, with `--try`.

use std::path::{Path, PathBuf};

use flagtune_measure::Supervisor;
use flagtune_toolchain::{Compiler, CompilerError};

use crate::error::{Error, Result, refuse};
use crate::units::shell_words;

/// Where `flagtune verify` looks for a recipe when there is no study.
pub const USUAL_EXPORT_FOLDER: &str = "flagtune";

/// One `--try`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum OwnRecipe {
    Typed(TypedRecipe),
    /// An export folder, or a recipe file in one.
    Exported(PathBuf),
}

/// A compiler, flags after the baseline's, or both.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TypedRecipe {
    pub compiler: Option<String>,
    pub flags: Vec<String>,
}

impl OwnRecipe {
    /// Paths start from `root`.
    pub fn parse(text: &str, root: &Path) -> Result<Self> {
        let Some(mut flags) = shlex::split(text) else {
            refuse!("--try `{text}` has a quote that is not closed")
        };
        if flags.is_empty() {
            refuse!("a --try is empty; give flags, a compiler or an exported folder");
        }
        let has_flags = flags.iter().any(|word| word.starts_with('-'));
        let is_a_path =
            text.ends_with('/') || text.ends_with(".toml") || text == USUAL_EXPORT_FOLDER;
        if root.join(text).is_dir() || is_a_path && !has_flags {
            return Ok(Self::Exported(root.join(text)));
        }
        let compiler = (!flags[0].starts_with('-')).then(|| flags.remove(0));
        Ok(Self::Typed(TypedRecipe { compiler, flags }))
    }

    pub fn typed(&self) -> Option<&TypedRecipe> {
        match self {
            Self::Typed(typed) => Some(typed),
            Self::Exported(_) => None,
        }
    }
}

impl TypedRecipe {
    /// The compiler that it names, if it names one.
    pub fn find_compiler(&self, supervisor: &Supervisor) -> Result<Option<Compiler>> {
        let find = |command: &String| {
            Compiler::detect(command, supervisor).map_err(|error| {
                match error {
                    CompilerError::NotFound(_) => Error::Usage(format!("--try: there is no compiler or exported folder `{command}`; a flag starts with a dash")),
                    error => Error::Usage(format!("--try {command}: {error}")),
                }
            })
        };
        self.compiler.as_ref().map(find).transpose()
    }

    /// The argument of `--try` that says it.
    pub fn text(&self) -> String {
        shell_words(self.compiler.iter().chain(&self.flags))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_first_word_with_no_dash_is_a_compiler_unless_it_is_an_export() {
        let root = flagtune_testkit::folder(&[("my export/recipe.toml", "")]);
        let parse = |text| OwnRecipe::parse(text, root.path());
        for (text, compiler, flags) in [
            ("-O2 '-DNAME=a b'", None, &["-O2", "-DNAME=a b"][..]),
            ("clang", Some("clang"), &[]),
            ("'/my tools/cc' --config a.toml", Some("/my tools/cc"), &["--config", "a.toml"]),
        ] {
            let recipe = parse(text).unwrap();
            let typed = recipe.typed().unwrap();
            assert_eq!(typed.compiler.as_deref(), compiler);
            assert_eq!(typed.flags, flags);
            assert_eq!(typed.text(), text);
        }
        for path in ["my export", "missing/", "my export/edited.toml"] {
            assert_eq!(parse(path).unwrap(), OwnRecipe::Exported(root.path().join(path)));
        }
        assert!(parse(" ").is_err() && parse("'-O2").is_err());
    }
}
