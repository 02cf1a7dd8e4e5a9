//! Views and watches.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use flagtune_measure::{Bind, Process, View, Watch};
use flagtune_testkit::folder;

use crate::support::*;

fn paths<const N: usize>(names: [&str; N]) -> BTreeSet<PathBuf> {
    names.map(PathBuf::from).into()
}

#[test]
fn a_copy_appears_at_the_originals_path_with_the_folder_that_holds_it() {
    let folder = folder(&[
        ("project/file", "original\n"),
        ("project/study/note", "note\n"),
        ("project/study/copy/file", "copy\n"),
        ("project/study/copy/study/hidden", ""),
    ]);
    let project = folder.path().join("project");
    let binds = [bind(&project, "study", "study/copy/study"), bind(&project, "study/copy", ".")];
    let Some(view) = view(&binds) else { return };
    let inside =
        |command| succeed(&Process { view: Some(view.clone()), ..shell_in(&project, command) });

    assert_eq!(inside("cat file study/note; echo new >file").stdout, b"copy\nnote\n");
    assert_eq!(inside("cat file").stdout, b"new\n");
    assert_eq!(fs::read(project.join("file")).unwrap(), b"original\n");
    assert_eq!(fs::read(project.join("study/copy/file")).unwrap(), b"new\n");
}

#[test]
fn a_process_keeps_its_ids_and_its_folder_in_a_view() {
    let Some(view) = view(&[]) else { return };
    let process = Process::shell("id -u; id -g; pwd -P");
    assert_eq!(succeed(&process).stdout, succeed(&Process { view: Some(view), ..process }).stdout);
}

#[test]
fn a_read_only_bind_refuses_writes_all_the_way_down() {
    let folder = folder(&[("a/file", "a"), ("a/sub/file", ""), ("b/file", "b"), ("c/file", "")]);
    let binds = [bind(&folder, "b", "a/sub"), Bind { read_only: true, ..bind(&folder, "a", "c") }];
    let Some(view) = view(&binds) else { return };
    let command = "echo x >c/file; echo x >c/sub/file; cat c/file c/sub/file";
    assert_eq!(succeed(&Process { view: Some(view), ..shell_in(&folder, command) }).stdout, b"ab");
}

#[test]
fn a_bind_that_fails_is_named() {
    let folder = folder(&[("a/file", "")]);
    if view(&[]).is_some() {
        let error =
            View::new(&[bind(&folder, "a", "a"), bind(&folder, "a", "missing")]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound);
        assert!(error.to_string().contains("/missing: "), "{error}");
    }
}

#[test]
fn a_watch_reports_what_was_read_or_run_but_not_what_was_written() {
    let outside = folder(&[("file", "")]);
    let folder = folder(&[("in/deep/é data", ""), ("unused", ""), ("log", ""), ("replaced", "")]);
    program(&folder, "eat");
    symlink(outside.path(), folder.path().join("link")).unwrap();
    let watch = Watch::start(folder.path()).unwrap();
    let command = "./eat 1 0; ls -R; echo >>log; : >new; : >t; mv t replaced
        cat in/deep/* link/file log new replaced";
    succeed(&shell_in(&folder, command));
    assert_eq!(watch.finish().unwrap(), paths(["eat", "in/deep/é data"]));
}

#[test]
fn a_watch_sees_through_a_view() {
    let folder = folder(&[("copy/file", ""), ("original/file", "")]);
    let Some(view) = view(&[bind(&folder, "copy", "original")]) else { return };
    let watch = Watch::start(folder.path()).unwrap();
    succeed(&Process { view: Some(view), ..shell_in(&folder, "cat original/file") });
    assert_eq!(watch.finish().unwrap(), paths(["copy/file"]));
}

#[test]
fn a_watch_keeps_up_with_more_events_than_the_kernel_queues() {
    let folder = folder(&[("a", ""), ("b", ""), ("last", "")]);
    let watch = Watch::start(folder.path()).unwrap();
    succeed(&shell_in(&folder, "for i in $(seq 20000); do : <a; : <b; done; : <last"));
    assert_eq!(watch.finish().unwrap(), paths(["a", "b", "last"]));
}
