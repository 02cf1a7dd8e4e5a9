//! What is not compiled a second time.

use std::sync::{Arc, Mutex};
use std::{io, mem};

use flagtune_measure::{Finished, Process, ProcessLog};
use flagtune_testkit::installed;
use flagtune_toolchain::{Freedoms, Method};

use crate::rig::{LEVEL, Rig, SHOW, flags, prefix_of};

/// The words of each command that was run.
#[derive(Clone, Debug, Default)]
struct Commands(Arc<Mutex<Vec<String>>>);

impl ProcessLog for Commands {
    fn record(&self, process: &Process, _outcome: &io::Result<Finished>) {
        self.0.lock().unwrap().push(process.args.join(" ".as_ref()).to_string_lossy().into());
    }
}

impl Commands {
    /// How many since the last call had each of these texts.
    fn count<const N: usize>(&self, texts: [&str; N]) -> [usize; N] {
        let commands = mem::take(&mut *self.0.lock().unwrap());
        texts.map(|text| commands.iter().filter(|command| command.contains(text)).count())
    }
}

/// What only flagtune's own compiles have.
const REPLAYED: &str = "-pipe -c";

const COMPILE: &str = "for file in *.c; do cc -O2 -g -c $file; done";

/// Five sources, two of which include a header from outside the project.
fn project() -> (Rig, Commands) {
    let uses = |name| format!("#include \"../outside.h\"\nint {name}(void) {{ return VALUE; }}");
    let rig = Rig::new(&[
        ("show.c", SHOW),
        ("level.c", LEVEL),
        ("a.c", &uses("a")),
        ("b.c", &uses("b")),
        ("c.c", "int c = 1;"),
        ("../outside.h", "#define VALUE 1"),
    ]);
    let commands = Commands::default();
    rig.supervisor.log_to(commands.clone());
    (rig, commands)
}

#[test]
fn the_recorded_objects_serve_the_baseline_and_a_later_command_compiles_nothing_again() {
    let (rig, commands) = project();
    let build = format!("{COMPILE} && cc *.o -o app");
    for (value, compiles) in [(1, [1, 5]), (1, [0, 0]), (2, [1, 5])] {
        rig.write("../outside.h", &format!("#define VALUE {value}"));
        let tuning = rig.project(&build, "./app");
        let facts = tuning.program.facts();
        assert_eq!(facts.method, Method::Replay);
        assert!(facts.dependencies.contains(&rig.layout.root.with_file_name("outside.h")));
        assert_eq!(commands.count([COMPILE, REPLAYED]), [1, compiles[0]]);
        assert_eq!(tuning.run(&tuning.build(&flags("-Os")), "./app"), "size");
        assert_eq!(commands.count([REPLAYED]), [compiles[1]]);
    }
}

#[test]
fn objects_are_kept_for_a_program_that_was_moved_after_its_link() {
    let (rig, commands) = project();
    for compiles in [5, 0] {
        let tuning = rig.project(&format!("{COMPILE} && cc *.o && mv a.out app"), "./app");
        tuning.build(&flags("-Os"));
        assert_eq!(commands.count(["-Os"]), [compiles + 1]);
    }
}

#[test]
fn an_object_or_a_source_that_changed_after_its_compile_does_not_pass_for_a_replay() {
    for change in ["cp other/c.o c.o", "echo 'int c = 3;' > c.c"] {
        let (rig, _) = project();
        rig.write("other/c.c", "int c = 2;");
        rig.by_hand("cd other && cc -O2 -c c.c");
        let tuning = rig.project(&format!("{COMPILE} && {change} && cc *.o -o app"), "./app");
        assert_ne!(tuning.program.facts().method, Method::Replay, "{change}");
    }
}

#[test]
fn the_build_is_repeated_only_for_a_used_compile_that_may_evade_the_export() {
    let own_path = format!("PATH={}/bin:/none:$PATH cc -O2 -c c.c", prefix_of("cc").display());
    for (more, builds) in [
        ("$(command -v -p cc) -O2 show.c level.c -o unused", 1),
        ("echo 'int c = 3;' > c.c", 1),
        (&own_path, 2),
    ] {
        let (rig, commands) = project();
        rig.project(&format!("{COMPILE} && {more} && cc *.o -o app"), "./app");
        assert_eq!(commands.count([COMPILE]), [builds], "{more}");
    }
}

#[test]
fn only_a_file_that_calls_maths_is_compiled_to_probe_it_and_only_until_its_text_changes() {
    if !installed(&["gcc"]) {
        return;
    }
    let (rig, commands) = project();
    rig.write("c.c", "int catalog, basin;");
    for (comment, compiles) in [("", 1), ("", 0), ("typedef int other;", 1)] {
        rig.write("sine.h", &format!("double sin(double); {comment}"));
        rig.write("a.c", "#include \"sine.h\"\ndouble a(double x) { return sin(x) + 1; }");
        let tuning = rig.project("gcc -O2 -g -c *.c && gcc *.o -lm -o app", "./app");
        assert!(Freedoms::of(&*tuning.program, None, &rig.supervisor).unwrap().files.is_empty());
        assert_eq!(commands.count(["-fdump-tree-pre"]), [compiles], "{comment}");
    }
}

#[test]
fn fortran_without_modules_is_not_compiled_again_and_what_it_includes_is_followed() {
    if !installed(&["gfortran"]) {
        return;
    }
    let (rig, commands) = (Rig::new(&[("main.f90", "call a\ncall b\nend")]), Commands::default());
    rig.supervisor.log_to(commands.clone());
    for name in ["a", "b"] {
        let text = format!("subroutine {name}\ninclude '{name}.inc'\nend");
        rig.write(&format!("{name}.f90"), &text);
        rig.write(&format!("inc/{name}.inc"), "print '(i0)', 1");
    }
    // Either may be the one that is replayed, so each changes in turn.
    for (name, printed) in [("none", "1\n1\n"), ("a", "2\n1\n"), ("b", "2\n2\n")] {
        rig.write(&format!("inc/{name}.inc"), "print '(i0)', 2");
        let tuning = rig.project("gfortran -O2 -Iinc -c *.f90 && gfortran *.o -o app", "./app");
        assert_eq!(commands.count([REPLAYED]), [1]);
        assert_eq!(tuning.run(&tuning.build(&flags("-Os")), "./app"), printed);
        assert_eq!(commands.count([REPLAYED]), [3]);
    }
}

#[test]
fn a_copy_of_the_built_baseline_has_what_the_build_left_and_is_its_own() {
    let (mut rig, commands) = project();
    rig.write("shared", "input ");
    rig.layout.inputs.push("shared".into());
    let build = format!("{COMPILE} && mkdir bin && cc *.o -o bin/app && ln -s bin/app && rm notes");
    rig.write("notes", "");
    let tuning = rig.project(&build, "./app");
    let copy = tuning.program.copy_of_baseline().unwrap();
    assert_eq!(copy.is_some(), tuning.context.workspace.is_mounted());
    let Some(copy) = copy else { return };
    let check = "test ! -e notes && test ! a.c -nt a.o && cat shared && ./app && echo > bin/app";
    assert_eq!(rig.run(copy.workspace(), check).as_deref(), Some("input speed"));
    assert_eq!(rig.run(&tuning.context.workspace, "./app").as_deref(), Some("speed"));
    assert_eq!(commands.count([COMPILE]), [1]);
}

#[test]
fn a_trial_does_not_compile_the_machine_code_that_only_an_archive_would_keep() {
    let has_plugin = || prefix_of("ar").join("lib/bfd-plugins/liblto_plugin.so").exists();
    if !installed(&["gcc", "ar"]) || !has_plugin() {
        return;
    }
    let (rig, commands) = project();
    let build = "gcc -O2 -c *.c && ar rcs liblevel.a level.o && gcc show.o liblevel.a -o app";
    let tuning = rig.project(build, "./app");
    tuning.build(&flags("-flto"));
    assert_eq!(commands.count(["-flto", "-ffat-lto-objects"]), [3, 0]);
}
