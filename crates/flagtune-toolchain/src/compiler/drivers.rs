//! The names under which one compiler is installed for each language.

use super::{Family, Language};

/// The spellings of the C, C++ and Fortran drivers of one installation, preferred ones first.
const INSTALLATIONS: [[&[&str]; 3]; 4] = [
    [&["gcc"], &["g++"], &["gfortran"]],
    [&["clang"], &["clang++"], &[]],
    [&["mpicc"], &["mpicxx", "mpic++", "mpiCC"], &["mpifort", "mpif90", "mpif77"]],
    [&["cc"], &["c++", "CC"], &["ftn", "f95", "gfortran"]],
];

/// The commands that may be `command`'s driver for a language, likeliest first.
///
/// The folder, a target prefix and a version suffix are kept. A command with an unfamiliar name,
/// such as a site's wrapper script, stands for itself.
pub(super) fn siblings(command: &str, family: Family, language: Language) -> Vec<String> {
    let column = match (family, language) {
        (Family::Rustc, Language::Rust) => return vec![command.into()],
        (Family::Gcc | Family::Clang, Language::C) => 0,
        (Family::Gcc | Family::Clang, Language::Cxx) => 1,
        (Family::Gcc, Language::Fortran) => 2,
        _ => return Vec::new(),
    };
    let mut start = command.rfind('/').map_or(0, |slash| slash + 1);
    for part in command[start..].split(['-', '.']) {
        let installation =
            INSTALLATIONS.iter().find(|drivers| drivers.iter().any(|names| names.contains(&part)));
        match installation.map(|drivers| drivers[column]) {
            Some(names) if names.contains(&part) => break,
            Some(names) => {
                let (before, after) = (&command[..start], &command[start + part.len()..]);
                return names.iter().map(|name| format!("{before}{name}{after}")).collect();
            }
            None => start += part.len() + 1,
        }
    }
    vec![command.into()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sibling_keeps_the_folder_the_target_and_the_version() {
        for (command, language, sibling) in [
            ("gcc-12", Language::Cxx, "g++-12"),
            ("/opt/gcc-13/bin/g++", Language::Fortran, "/opt/gcc-13/bin/gfortran"),
            ("arm-none-eabi-g++", Language::C, "arm-none-eabi-gcc"),
            ("clang-19", Language::Cxx, "clang++-19"),
            ("mpicc.openmpi", Language::Cxx, "mpicxx.openmpi"),
            ("mpif90", Language::Fortran, "mpif90"),
            ("cc", Language::Cxx, "c++"),
            ("./site-compiler", Language::Cxx, "./site-compiler"),
        ] {
            assert_eq!(siblings(command, Family::Gcc, language)[0], sibling);
        }
    }

    #[test]
    fn clang_has_no_fortran_driver() {
        assert!(siblings("cc", Family::Clang, Language::Fortran).is_empty());
    }
}
