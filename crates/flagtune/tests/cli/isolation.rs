//! No build or run changes a file of the user's, and none sees flagtune's.

use std::fs;

use rustix::process::Signal;

use crate::support::{Project, Ran, SHRINKABLE, eventually, stop, three_levels};

/// With a mount, without one, and on a kernel without Landlock too.
const MODES: [&str; 3] =
    ["flagtune tune", "flagtune tune --no-mount", "$OUTSIDE/deny flagtune tune --no-mount"];

/// Every path but the study's, with its permissions, time and contents.
fn state(project: &Project) -> String {
    let script = r"find . -name .flagtune -prune -o -type d -print -o -printf '%p %m %T@ %l\n' \
        -type f -size -9 -exec cksum {} + | sort";
    project.shell(script).succeeds().stdout
}

/// Tunes the folder `app` in each mode, and makes sure that nothing around it has changed.
#[track_caller]
fn in_each_mode(project: &Project, arguments: &str, judge: impl Fn(&str, Ran)) {
    let source = shlex::try_quote(include_str!("deny.c")).unwrap();
    project.shell(&format!("printf %s {source} | cc -x c - -o $OUTSIDE/deny")).succeeds();
    let before = state(project);
    for mode in MODES {
        let line = format!("cd app; rm -rf .flagtune; HOME=$PWD/../home {mode} {arguments}");
        let ran = project.shell(&line);
        assert_eq!(state(project), before, "{mode}: {}", ran.stderr);
        judge(mode, ran);
    }
}

fn is_mounted(mode: &str, project: &Project) -> bool {
    !mode.contains("--no-mount") && project.shell("unshare -Urm true").status == Some(0)
}

/// The wrong level is found out, which shows that what was written has been compared.
fn is_right(_: &str, ran: Ran) {
    ran.succeeds().says("level = 1");
}

#[test]
fn a_write_beside_the_project_is_redirected_and_compared() {
    for run in [
        "{exe} > ../results/old",
        "{exe} > through/new",
        "{exe} > file-link",
        "exe={exe}; cd ../results && $exe > new",
        "mkdir -p ../results/a/b && {exe} > ../results/a/b/c",
        "{exe} > made && mv made ../results/old && rm ../results/other",
        "chmod 600 ../results/other; touch ../results/other; {exe} > ../new",
    ] {
        let project = three_levels(run);
        let set_up = "mkdir results; echo mine | tee results/old > results/other; cd app
            ln -s $PWD/../results through; ln -s ../results/old file-link";
        project.shell(set_up).succeeds();
        in_each_mode(&project, "", is_right);
    }
}

#[test]
fn a_link_into_a_temporary_folder_does_not_make_its_target_writable() {
    let project = three_levels("{exe} > results/r");
    project
        .shell("mkdir $OUTSIDE/x; echo mine > $OUTSIDE/x/r; ln -s $OUTSIDE/x app/results")
        .succeeds();
    // The runs that train a profile write there too.
    in_each_mode(&project, "--only compiler,pgo", is_right);
    assert_eq!(project.outside("x/r"), "mine\n");
}

#[test]
fn writes_into_a_folder_that_is_too_large_to_copy_are_private_too() {
    let project =
        three_levels("for f in big/5 big/deep/a big/7 big/8 big/9 big/11; do {exe} > $f; done");
    project.shell("mkdir -p app/big/deep; cd app/big; seq 2100 | xargs touch deep/a").succeeds();
    in_each_mode(&project, "", is_right);
    in_each_mode(&project, "--input big", is_right);
}

#[test]
fn an_absolute_path_is_redirected_where_there_is_a_mount_and_else_refused() {
    let project = three_levels("{exe} > $(printenv HOME)/result");
    project.shell("mkdir home; echo mine > home/result").succeeds();
    in_each_mode(&project, "", |mode, ran| match is_mounted(mode, &project) {
        true => is_right(mode, ran),
        false => drop(ran.exits(2).says("home/result, and was stopped").says("--writable")),
    });
    in_each_mode(&project, "--run '{exe} > ~/result'", is_right);
    in_each_mode(&project, "--run \"{exe} > $(cd ../home; pwd)/result\"", is_right);
}

#[test]
fn a_candidate_cannot_write_where_the_baseline_did_not() {
    let project = three_levels("{exe}; [ {level} = 0 ] || echo lost > ../notes || true");
    project.shell("echo mine > notes").succeeds();
    in_each_mode(&project, "", |_, ran| drop(ran.succeeds()));
}

#[test]
fn a_build_and_its_tests_may_install_beside_the_project() {
    let makefile = "app: a.c\n\tcc -O2 a.c -o app\n\tinstall -D app ../bin/app\n\techo 2 > ../share/version\n\
                    check: app\n\t./app > ../logs/check\n";
    let files = [("bin/app", "mine"), ("share/version", "1"), ("logs/check", "")];
    let project = Project::new(
        &[&files[..], &[("app/a.c", SHRINKABLE), ("app/Makefile", makefile)]].concat(),
    );
    let arguments =
        "--build make --run ./app --check 'make check' --objective size --only flags --trials 2";
    in_each_mode(&project, arguments, |_, ran| drop(ran.succeeds().says("x smaller")));
    let installed = "--build make --run ../bin/app --objective size --only flags --trials 2";
    in_each_mode(&project, installed, |_, ran| drop(ran.succeeds().says("x smaller")));
}

#[test]
fn a_check_cannot_pass_on_a_file_that_it_failed_to_write() {
    let project = three_levels("{exe} > /dev/null");
    project.shell("mkdir tests; echo sum 42 | tee tests/expected > tests/actual").succeeds();
    let check = "--check 'chmod 600 ../tests/expected; {exe} > ../tests/actual; cmp ../tests/*'";
    in_each_mode(&project, check, is_right);
}

#[test]
fn a_project_that_is_directly_in_a_temporary_folder_keeps_its_neighbours() {
    let project = Project::new(&[("a.c", SHRINKABLE)]);
    let build = "cc -O3 a.c -o a && install a ../$(basename $OUTSIDE)/a";
    let tune = format!(
        "flagtune tune --build '{build}' --run ./a --objective size --only flags --trials 1"
    );
    project.shell(&format!("echo mine > $OUTSIDE/a; {tune} && {tune} --no-mount")).succeeds();
    assert_eq!(project.outside("a"), "mine\n");
}

#[test]
fn a_build_that_names_its_own_folder_in_full_changes_nothing() {
    let project = Project::new(&[("app/a.c", SHRINKABLE), ("app/version", "1")]);
    let version = project.path("app/version");
    let makefile = format!("app: a.c\n\tcc -O2 a.c -o app\n\t-echo 2 > {}\n", version.display());
    project.write("app/Makefile", &makefile);
    in_each_mode(
        &project,
        "--build make --run ./app --objective size --only flags --trials 1",
        |mode, ran| {
            match is_mounted(mode, &project) {
                true => ran.succeeds(),
                false => ran.exits(2).says("the build would change").says("app/version"),
            };
        },
    );
}

#[test]
fn what_the_user_makes_writable_is_really_written() {
    for mode in ["", "--no-mount"] {
        let project = three_levels("{exe}; echo run | tee -a ../log >> logs/inner");
        project.shell("touch log; mkdir app/logs; cd app").succeeds();
        let tune = format!("cd app; flagtune tune --writable ../log --writable logs {mode}");
        project.shell(&tune).succeeds().says("level = 1");
        project.shell("[ $(wc -l < log) -gt 3 ] && cmp log app/logs/inner").succeeds();
    }
    three_levels("{exe}")
        .shell("cd app; flagtune tune --writable nowhere")
        .exits(2)
        .says("nowhere");
}

#[test]
fn a_build_sees_the_users_tree_and_nothing_else() {
    let build = "test \"$(find . -path '*flagtune-*/*' -name '*.c')\" = '' && test ! -e .flagtune \
                 && cc -O2 $(find . -name '*.c') -o app";
    let project = Project::new(&[("app/src/a.c", SHRINKABLE), ("app/build.sh", build)]);
    let arguments = "--build 'sh build.sh' --run ./app --objective size --only flags --trials 2";
    in_each_mode(&project, arguments, |_, ran| drop(ran.succeeds().says("x smaller")));
}

#[test]
fn the_users_files_in_the_studys_folder_are_copied_like_any_other() {
    let project = three_levels("cat results/input && {exe} > results/output");
    project
        .shell("mkdir app/results; echo mine | tee app/results/input > app/results/output")
        .succeeds();
    for mode in ["", "--no-mount"] {
        project
            .shell(&format!("cd app; flagtune tune --study results {mode}"))
            .succeeds()
            .says("level = 1");
        project.shell("cd app/results; cmp input output").succeeds();
    }
}

#[test]
fn copies_are_private_and_go_however_flagtune_ends() {
    for (command, signal) in [("predict", Signal::HUP), ("tune", Signal::KILL)] {
        let project = Project::new(&[("a.c", SHRINKABLE)]);
        let run = "--run 'echo >> $OUTSIDE/started; {exe}; sleep 60'";
        let line = format!("mkdir $OUTSIDE/t; TMPDIR=$OUTSIDE/t exec flagtune {command} a.c {run}");
        let child = project.spawn(&line);
        eventually("a run", || !project.outside("started").is_empty());
        let copies = || project.shell("find $OUTSIDE/t .flagtune -name a.c").stdout;
        let copy = project.path(copies().trim());
        let is_private = |folder: &std::path::Path| {
            use std::os::unix::fs::PermissionsExt;
            let is_ours = folder.file_name().is_some_and(|it| it == "flagtune-scratch");
            is_ours && fs::metadata(folder).unwrap().permissions().mode() & 0o077 == 0
        };
        assert!(copy.ancestors().any(is_private), "{}", copy.display());
        stop(child, signal);
        eventually("the copies to go", || copies().is_empty());
    }
}
