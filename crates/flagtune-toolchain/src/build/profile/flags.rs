//! The flags of the two builds, for GCC and Clang.

use std::path::Path;

use crate::build::link_flags::lto;
use crate::{Delta, Family};

/// GCC otherwise knows a static function by its source's path, which differs in a clone. Some of its
/// warnings about a profile have no name, so only `-Wno-error` keeps them from failing a build.
const GCC: [&str; 2] = ["--param=profile-func-internal-id=1", "-Wno-error"];

const GCC_USE: [&str; 4] = [
    // Functions that training did not reach are optimised as if there were no profile.
    "-fprofile-partial-training",
    // Counts may not add up, after a `longjmp` or a change to the source.
    "-fprofile-correction",
    "-Wno-error=coverage-mismatch",
    "-Wno-error=missing-profile",
];

/// Clang then knows a static function by its source's name, without the folders.
const CLANG: [&str; 2] = ["-mllvm", "-static-func-full-module-prefix=false"];

/// Without `-pgso=false`, code that training seldom reached would be optimised for size.
const CLANG_USE: [&str; 3] = ["-mllvm", "-pgso=false", "-Wno-error=backend-plugin"];

/// The driver does not pass `-mllvm` on to a link that optimises.
const CLANG_USE_WITH_LTO: &str = "-Wl,-plugin-opt=-pgso=false";

/// One of the two builds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    Generate,
    Use,
}

impl Phase {
    /// The flag to which the profile's folder is appended.
    pub fn option(self) -> &'static str {
        match self {
            Self::Generate => "-fprofile-generate=",
            Self::Use => "-fprofile-use=",
        }
    }

    /// The flags that go with [`option`](Self::option).
    pub fn companions(self, family: Family, delta: &Delta) -> Vec<&'static str> {
        match (self, family) {
            (Self::Generate, Family::Gcc) => GCC.into(),
            (Self::Use, Family::Gcc) => [&GCC[..], &GCC_USE].concat(),
            (Self::Generate, _) => CLANG.into(),
            (Self::Use, _) => {
                let for_link = (lto(&delta.flags) == Some(true)).then_some(CLANG_USE_WITH_LTO);
                CLANG.into_iter().chain(CLANG_USE).chain(for_link).collect()
            }
        }
    }

    /// The flags for every compile and link.
    pub fn flags(self, family: Family, delta: &Delta, folder: &Path) -> Vec<String> {
        let companions = self.companions(family, delta).into_iter().map(String::from);
        [format!("{}{}", self.option(), folder.display())].into_iter().chain(companions).collect()
    }
}
