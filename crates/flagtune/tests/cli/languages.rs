//! Python extensions, and C inside a Rust crate.

use std::process::Command;

use flagtune_testkit::{installed, skip};

use crate::support::Project;

/// A module whose `cost` is 1 only if its hot function had a profile, which puts that before all
/// other code. The function is in a second source, which is linked last.
const MODULE: &str = r#"#include <Python.h>
    unsigned hot(unsigned);
    static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "fast", NULL, -1};
    PyMODINIT_FUNC PyInit_fast(void) {
        PyObject *module = PyModule_Create(&definition);
        PyModule_AddIntConstant(module, "result", hot(100000));
        PyModule_AddIntConstant(module, "cost", (char *)hot < (char *)PyInit_fast ? 1 : 2);
        return module;
    }"#;

const HOT: &str = "unsigned hot(unsigned rounds) {
        unsigned total = 1;
        for (unsigned i = 0; i < rounds; i++) total = total % 7 ? total * 31 ^ i : total / 3 + 1;
        return total;
    }";

const BENCH: &str = "import fast\nprint('result', fast.result, 'cost', fast.cost)\n";

/// Whether Python has pip and these modules; skips if not.
fn python_has(modules: &str) -> bool {
    let import = Command::new("python3").args(["-c", &format!("import {modules}, pip")]).output();
    let has_them = import.is_ok_and(|import| import.status.success());
    if !has_them {
        skip(&format!("Python lacks pip or {modules}"));
    }
    has_them
}

fn extension(backend: &str, more: &[(&str, &str)]) -> Project {
    let pyproject = format!(
        "[project]\nname = 'fast'\nversion = '1'\n\
         [build-system]\nrequires = []\nbuild-backend = '{backend}'\n"
    );
    let files = [
        ("pyproject.toml", &*pyproject),
        ("src/a.c", MODULE),
        ("src/hot.c", HOT),
        ("bench.py", BENCH),
    ];
    Project::new(&[&files, more].concat()).with_variable("PIP_NO_INDEX", "1")
}

/// Goes from `init` to a wheel that is built at another path, after the commands `before`.
fn assert_wheel_has_the_profile(project: &Project, name: &str, before: &str) {
    project.shell("flagtune init --metric 'cost (\\d)'").succeeds().says(name);
    // Python would find this beside the script, before anything on PYTHONPATH.
    project.write("fast.py", "raise ImportError('the copy in the tree')");
    let contents = project.contents();
    assert_eq!(project.tune("--only pgo --trials 1")["recipe"]["speedup"], 2.0);
    assert_eq!(project.contents(), contents);
    project.shell("flagtune export --output flagtune").succeeds();
    let wheel = format!(
        "rm -r fast.py .flagtune && cp -a . $OUTSIDE/clone && cd $OUTSIDE/clone && {before} && \
         flagtune/flagtune-cc python3 -m pip wheel --no-deps --no-build-isolation -w .. . && \
         cp bench.py .. && cd .. && python3 -m zipfile -e *.whl . && python3 bench.py"
    );
    project.shell(&wheel).succeeds().says("cost 1");
}

#[test]
fn a_setuptools_wheel_gets_the_profile_despite_a_stale_build_folder() {
    if python_has("setuptools") {
        let setup = "from setuptools import setup, Extension\n\
                     setup(ext_modules=[Extension('fast', ['src/a.c', 'src/hot.c'])])";
        let project = extension("setuptools.build_meta", &[("setup.py", setup)]);
        let stale = "python3 setup.py -q build";
        assert_wheel_has_the_profile(&project, "setuptools", stale);
    }
}

#[test]
fn a_scikit_build_wheel_gets_the_profile_of_a_generated_source() {
    if installed(&["cmake", "ninja"]) && python_has("scikit_build_core") {
        let lists = "cmake_minimum_required(VERSION 3.18)\nproject(fast C)\n\
                     find_package(Python COMPONENTS Interpreter Development.Module REQUIRED)\n\
                     configure_file(src/a.c a.c COPYONLY)\n\
                     configure_file(src/hot.c z.c COPYONLY)\n\
                     python_add_library(fast MODULE a.c z.c)\n\
                     install(TARGETS fast DESTINATION .)";
        let project = extension("scikit_build_core.build", &[("CMakeLists.txt", lists)]);
        assert_wheel_has_the_profile(&project, "scikit-build-core", ":");
    }
}

#[test]
fn a_meson_wheel_gets_the_profile_of_a_source_in_its_temporary_folder() {
    if installed(&["meson", "ninja"]) && python_has("mesonpy") {
        let build = "project('fast', 'c')\n\
                     hot = configure_file(input: 'src/hot.c', output: 'z.c', copy: true)\n\
                     python = import('python').find_installation(pure: false)\n\
                     python.extension_module('fast', 'src/a.c', hot, install: true)";
        let project = extension("mesonpy", &[("meson.build", build)]);
        assert_wheel_has_the_profile(&project, "meson-python", ":");
    }
}

#[test]
fn a_maturin_wheel_gets_the_profile() {
    if !installed(&["maturin"]) || !python_has("maturin") {
        return;
    }
    let manifest = "package = { name = 'fast', version = '1.0.0', edition = '2021' }\n\
                    lib.crate-type = ['cdylib']\ndependencies.pyo3-ffi.path = 'ffi'";
    let script = r#"fn main() {
        let has_profile = std::env::var("CARGO_ENCODED_RUSTFLAGS").unwrap().contains("profile-use");
        println!("cargo:rustc-env=COST={}", if has_profile { 1 } else { 2 });
    }"#;
    let library = r#"
        extern "C" {
            fn PyModule_Create2(definition: *mut isize, version: i32) -> usize;
            fn PyModule_AddIntConstant(module: usize, name: *const std::ffi::c_char, value: i64);
        }
        #[no_mangle]
        unsafe extern "C" fn PyInit_fast() -> usize {
            let definition = [1, 0, 0, 0, 0, c"fast".as_ptr() as isize, 0, -1, 0, 0, 0, 0, 0];
            let module = PyModule_Create2(Box::leak(Box::new(definition)).as_mut_ptr(), 3);
            PyModule_AddIntConstant(module, c"result".as_ptr(), 7);
            PyModule_AddIntConstant(module, c"cost".as_ptr(), env!("COST").parse().unwrap());
            module
        }"#;
    let project = extension(
        "maturin",
        &[
            ("Cargo.toml", manifest),
            ("build.rs", script),
            ("src/lib.rs", library),
            // maturin tells the kind of extension by this name, and the real crate needs a network.
            ("ffi/Cargo.toml", "package = { name = 'pyo3-ffi', version = '0.25.0' }"),
            ("ffi/src/lib.rs", ""),
            // With flags of the project's own, maturin may hide the export's from Cargo.
            (".cargo/config.toml", "build.rustflags = ['--cfg=own']"),
        ],
    );
    assert_wheel_has_the_profile(&project, "maturin", ":");
}
