//! Identifying the installed compilers.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use flagtune_measure::Supervisor;
use flagtune_testkit::{clang, folder, installed};
use flagtune_toolchain::{Compiler, CompilerError, Family, Language};

fn detect(command: &str) -> Result<Compiler, CompilerError> {
    Compiler::detect(command, &Supervisor::new(1).unwrap())
}

fn script(path: &Path, body: &str) -> String {
    fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    path.to_str().unwrap().into()
}

#[test]
fn every_driver_of_gcc_is_recognised() {
    if !installed(&["gcc", "g++", "gfortran", "mpicc"]) {
        return;
    }
    let gcc = detect("gcc").unwrap();
    assert!(!gcc.is_cross());
    assert_eq!(gcc.driver(Language::Fortran).unwrap(), "gfortran");
    for driver in ["g++", "gfortran", "mpicc"] {
        let found = detect(driver).unwrap();
        assert_eq!((found.family, &found.version), (Family::Gcc, &gcc.version));
    }
}

#[test]
fn clang_is_not_taken_for_gcc() {
    let Some(command) = clang() else { return };
    let found = detect(&command).unwrap();
    assert_eq!(found.family, Family::Clang);
    assert!(matches!(found.driver(Language::Fortran), Err(CompilerError::NoDriver { .. })));
}

#[test]
fn a_cross_compiler_is_known_by_its_target() {
    if installed(&["arm-none-eabi-gcc"]) {
        let found = detect("arm-none-eabi-gcc").unwrap();
        assert_eq!(found.target, "arm-none-eabi");
        assert!(found.is_cross());
    }
}

#[test]
fn rustc_is_recognised() {
    assert_eq!(detect("rustc").unwrap().family, Family::Rustc);
}

#[test]
fn the_identity_changes_only_when_the_compiler_does() {
    let folder = folder(&[]);
    let path = folder.path().join("my compiler");
    let before = detect(&script(&path, r#"exec cc "$@""#)).unwrap();
    assert_eq!(detect(&before.command).unwrap(), before);
    let after = detect(&script(&path, r#"exec cc -g "$@""#)).unwrap();
    assert_ne!(after.identity, before.identity);
}

#[test]
fn a_missing_or_foreign_compiler_is_an_error_that_names_the_fix() {
    let missing = detect("no-such-compiler").unwrap_err().to_string();
    assert!(missing.contains("no-such-compiler") && missing.contains("--compiler"), "{missing}");
    assert!(matches!(detect("true"), Err(CompilerError::Unknown { .. })));
}
