//! Source languages.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// A language that flagtune can tune.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    /// C.
    C,
    /// C++.
    Cxx,
    /// Fortran, in fixed or free form.
    Fortran,
    /// Rust.
    Rust,
}

impl Language {
    /// The language that a compiler takes a file to be in, from its extension.
    pub fn of_source(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "c" | "i" => Some(Self::C),
            "cc" | "cp" | "cxx" | "cpp" | "CPP" | "c++" | "C" | "ii" => Some(Self::Cxx),
            // The interfaces of modules.
            "cppm" | "ccm" | "cxxm" | "c++m" | "ixx" => Some(Self::Cxx),
            "f" | "for" | "ftn" | "fpp" | "f90" | "f95" | "f03" | "f08" | "F" | "FOR" | "FTN"
            | "FPP" | "F90" | "F95" | "F03" | "F08" => Some(Self::Fortran),
            "rs" => Some(Self::Rust),
            _ => None,
        }
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::C => "C",
            Self::Cxx => "C++",
            Self::Fortran => "Fortran",
            Self::Rust => "Rust",
        })
    }
}
