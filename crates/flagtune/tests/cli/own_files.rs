//! flagtune never replaces a file that it did not make.

use std::fs;

use crate::support::{Project, SHRINKABLE};

const TUNE: &str = "a.c --objective size --only flags --trials 2 --study results";

/// Tunes with the user's own `files` in the study's folder, and sees that they are untouched.
#[track_caller]
fn tune_among(files: &[&str]) -> (Project, serde_json::Value) {
    let paths: Vec<_> = files.iter().map(|name| format!("results/{name}")).collect();
    let mine = paths.iter().map(|path| (path.as_str(), "mine"));
    let project = Project::new(&mine.chain([("a.c", SHRINKABLE)]).collect::<Vec<_>>());
    let summary = project.tune(TUNE);
    assert_eq!(project.tune(TUNE)["report"], summary["report"]);
    let reported = project.shell("flagtune report --json --study results").succeeds().json();
    assert_eq!(reported["report"], summary["report"]);
    for path in &paths {
        assert_eq!(fs::read_to_string(project.path(path)).unwrap(), "mine", "{path}");
    }
    (project, summary)
}

#[test]
fn a_report_or_profile_whose_name_is_taken_gets_another() {
    let (project, summary) =
        tune_among(&["report.html", "profile.json", "commands.log", ".gitignore"]);
    assert_eq!(summary["report"], "results/report-2.html");
    assert!(
        !fs::read_to_string(project.path("results/report-2.html")).unwrap().contains("No profile")
    );
}

#[test]
fn a_study_whose_own_names_are_taken_moves_into_a_folder_inside() {
    for name in ["study.db", "study.lock", "flagtune-scratch/a", "flagtune-objects/a"] {
        assert_eq!(tune_among(&[name]).1["report"], "results/flagtune-study/report.html");
    }
}

#[test]
fn nothing_is_written_through_a_link_by_a_default_name() {
    let project = Project::with_modes(&["9", "5"], "*) echo cost $1;;", "");
    let links =
        "echo mine > $OUTSIDE/a; mkdir .flagtune results; ln -s $OUTSIDE/new results/study.db
        for name in report.html profile.json commands.log study.lock; do ln -s $OUTSIDE/a .flagtune/$name; done";
    project.shell(links).succeeds();
    assert_eq!(project.tune("")["report"], ".flagtune/report-2.html");
    project.tune("--study results");
    assert_eq!(project.shell("ls $OUTSIDE; cat $OUTSIDE/a").stdout, "a\nmine\n");
}

#[test]
fn an_output_that_is_named_replaces_only_an_earlier_report() {
    let project = Project::with_modes(&["9", "5"], "*) echo cost $1;;", "");
    project.tune("");
    project.write("index.html", "<!DOCTYPE html>mine");
    project.shell("ln -s index.html link.html; flagtune report -o link.html").exits(2);
    project.shell("flagtune report -o index.html").exits(2).says("would replace index.html");
    assert_eq!(project.shell("cat index.html").stdout, "<!DOCTYPE html>mine");
    project.shell("flagtune report -o page && flagtune report -o page").succeeds();
}

#[test]
fn reading_a_study_leaves_another_programs_database_as_it_is() {
    let project = Project::new(&[("results/notes", "")]);
    let path = project.path("results/study.db");
    let theirs = rusqlite::Connection::open(&path).unwrap();
    theirs.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE mine (a)").unwrap();
    drop(theirs);
    let before = project.contents();
    project.shell("flagtune status --study results").exits(2).says("there is no study");
    assert_eq!(project.contents(), before);
}

#[test]
fn commands_are_logged_privately_without_secrets_and_out_of_the_workloads_sight() {
    let project = Project::new(&[("a.c", SHRINKABLE), ("results/notes", "")]);
    let run = "--run '{exe} --password hunter2hunter2; ! test -e results/commands.log'";
    let quiet = project.shell(&format!("flagtune tune {TUNE} {run}")).succeeds();
    let log = || fs::read_to_string(project.path("results/commands.log")).unwrap();
    let first = log();
    assert!(
        first.lines().any(|it| it.contains("exited with status 0 in /") && it.contains(" a.c "))
    );
    assert!(first.contains("--password") && !first.contains("hunter2"), "{first}");
    assert!(!quiet.stderr.contains("exited with status"));
    assert_eq!(project.shell("stat -c %a results/commands.log").stdout, "600\n");

    let longer = TUNE.replace("--trials 2", "--trials 3 --verbose");
    let verbose = project.shell(&format!("flagtune tune {longer} {run}")).succeeds();
    let added = log().strip_prefix(&first).unwrap().to_owned();
    assert!(!added.is_empty() && added.lines().all(|line| verbose.stderr.contains(line)));
    assert!(!verbose.stderr.contains("`verbose`"), "{}", verbose.stderr);
}
