//! Another compiler in place of the baseline's.

use flagtune_testkit::{clang, installed};
use flagtune_toolchain::{Class, Compiler, Delta, Freedoms, Replacement};

use crate::rig::{LEVEL, Rig, SHOW, Tuning};

/// Turns on what Ubuntu's GCC has built in, unless a flag says otherwise.
const SPECS: &str = "*cc1:\n+ %{!fno-stack-protector:-fstack-protector-strong} -fstack-clash-protection\n\n\
    *cpp:\n+ %{!O0:%{O*:-D_FORTIFY_SOURCE=2}}\n\n*link:\n+ -z now\n";

/// Defines a function that has a buffer on its stack, and copies into it.
fn copier(name: &str) -> String {
    format!(
        "#include <stdio.h>\n#include <string.h>\n\
         int {name}(const char *text) {{ char line[16]; return puts(strcpy(line, text)); }}"
    )
}

/// Writes a script that runs GCC with some flags first, and gives its path.
fn gcc_with(rig: &Rig, flags: &str) -> String {
    rig.write("site", &format!("#!/bin/sh\nexec gcc {flags} \"$@\""));
    rig.by_hand("chmod +x site");
    rig.path("site").display().to_string()
}

fn delta(tuning: &Tuning, other: &str, allow: &[Class]) -> Result<Delta, String> {
    let other = Compiler::detect(other, &tuning.context.supervisor).unwrap();
    let replacement = Replacement::of(&*tuning.program, &other, &allow.iter().copied().collect());
    let Replacement { flags, files } = replacement.map_err(|error| error.to_string())?;
    Ok(Delta { compiler: Some(other), flags, files, ..Delta::default() })
}

#[test]
fn the_defences_in_a_compilers_specs_reach_every_file_that_had_them() {
    let Some(clang) = clang().filter(|_| installed(&["gcc", "objdump", "readelf"])) else { return };
    let main = "int usual(char *), other(char *);\n\
        int main(int n, char **v) { return n > 1 && usual(v[1]) + other(v[1]); }";
    let cet = if cfg!(target_arch = "x86_64") { " -fcf-protection" } else { "" };
    let specs = SPECS.replace("clash-protection", &format!("clash-protection{cet}"));
    let [usual, other] = ["usual", "other"].map(copier);
    let files = [("main.c", main), ("usual.c", &usual), ("other.c", &other), ("ubuntu", &specs)];

    // The other file is held at a lower level, and then built without a stack protector.
    for (own, is_protected) in [("-O0", true), ("-O2 -fno-stack-protector", false)] {
        let rig = Rig::new(&files);
        let cc = "gcc -specs=ubuntu -Wstack-protector";
        let build = format!("{cc} {own} -c other.c && {cc} -O2 main.c usual.c other.o -o app");
        let tuning = rig.project(&build, "./app");
        let built = tuning.build_both_ways(&delta(&tuning, &clang, &[]).unwrap());
        let code = |name| tuning.run(&built, &format!("objdump --disassemble={name} app"));
        assert!(code("usual").contains("__stack_chk_fail") && code("usual").contains("cpy_chk"));
        assert!(cet.is_empty() || code("usual").contains("endbr64"));
        assert_eq!(code("other").contains("__stack_chk_fail"), is_protected, "{own}");
        assert!(tuning.run(&built, "readelf -d app").contains("BIND_NOW"));
        assert!(delta(&tuning, &clang, &[Class::Unharden]).unwrap().flags.is_empty());
    }
}

#[test]
fn a_compiler_that_would_change_a_library_or_cannot_take_the_flags_is_refused() {
    let Some(clang) = clang().filter(|_| installed(&["gcc", "g++", "gfortran"])) else { return };
    let rig = Rig::new(&[
        ("a.c", "int main(void) {}"),
        ("a.cc", "int main() {}"),
        ("a.f90", "end"),
        ("libc/assert.h", ""),
    ]);
    let other_libc = format!("-isystem {}", rig.path("libc").display());
    for (source, built_in, flags, why) in [
        ("a.c", "", "-fopenmp", "links another runtime for -fopenmp"),
        ("a.c", &other_libc, "", "uses another C library or sysroot"),
        ("a.cc", "-D_GLIBCXX_USE_CXX11_ABI=0", "", "uses another C++ library"),
        ("a.c", "", "-fipa-pta", "cannot take the build's flags"),
        ("a.f90", "", "-lgfortran", "has no Fortran driver"),
    ] {
        let tuning =
            rig.sources(&[source], &format!("-O2 {flags}"), Some(&gcc_with(&rig, built_in)));
        let refusal = delta(&tuning, &clang, &[]).unwrap_err();
        assert!(refusal.starts_with(&format!("{clang} {why}")), "{refusal}");
        assert_eq!(delta(&tuning, &clang, &[Class::Abi]).is_ok(), refusal.ends_with("abi"));
    }
}

#[test]
fn warnings_do_not_stop_another_compiler_but_a_source_that_it_cannot_read_does() {
    let Some(clang) = clang().filter(|_| installed(&["gcc"])) else { return };
    let rig = Rig::new(&[("show.c", SHOW), ("level.c", LEVEL)]);
    let build = "gcc -O2 -Werror -Wlogical-op -fopenmp-simd show.c level.c -o app";
    let tuning = rig.project(build, "./app");
    let delta = delta(&tuning, &clang, &[]).unwrap();
    assert_eq!(tuning.run(&tuning.build_both_ways(&delta), "./app"), "speed");
    drop(tuning);

    rig.write(
        "level.c",
        &format!("{LEVEL}\nvoid outer(void) {{ void inner(void) {{}} inner(); }}"),
    );
    let tuning = rig.project(build, "./app");
    let probed = Freedoms::of(&*tuning.program, delta.compiler.as_ref(), &rig.supervisor);
    assert!(probed.unwrap_err().to_string().contains("compiling level.c"));
}
