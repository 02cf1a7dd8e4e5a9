use std::fs;
use std::os::unix::fs::symlink;

use flagtune_toolchain::Workspace;

use crate::rig::Rig;

/// A rig that mounts, unless the kernel forbids it.
fn mounted(files: &[(&str, &str)]) -> Option<Rig> {
    let rig = Rig::new(files);
    let allowed = rig.workspace().is_mounted();
    if !allowed {
        flagtune_testkit::skip("user namespaces are forbidden");
    }
    allowed.then_some(rig)
}

#[test]
fn writes_stay_in_the_copy_even_through_links_that_lead_back() {
    for mount in [true, false] {
        let rig = Rig::new(&[("a.txt", "a"), ("sub/b.txt", "b")]).mounting(mount);
        symlink(rig.path("sub"), rig.path("absolute")).unwrap();
        symlink(rig.path("new.txt"), rig.path("dangling")).unwrap();
        symlink(&rig.layout.root, rig.path("../neighbour")).unwrap();
        let before = rig.snapshot();
        let workspace = rig.workspace();
        let command = "for f in a.txt absolute/b.txt dangling ../neighbour/c ../project/d; do
            echo changed > $f; done; cat sub/b.txt new.txt c d";
        assert_eq!(rig.run(&workspace, command).unwrap(), "changed\n".repeat(4));
        assert_eq!(rig.snapshot(), before);
        drop(workspace);
        assert!(!rig.layout.scratch.exists());
    }
}

#[test]
fn neighbours_inputs_the_study_and_file_times_are_there() {
    for mount in [true, false] {
        let files = [("../data/x", "x"), ("big/y", "y"), (".flagtune/z", "z"), ("old", "")];
        let mut rig = Rig::new(&files).mounting(mount);
        rig.by_hand("touch -d @86400 old");
        rig.layout.inputs.push("big".into());
        let workspace = rig.workspace();
        let command =
            format!("cat ../data/x big/y {}/z; stat -c %Y old", workspace.study().display());
        assert_eq!(rig.run(&workspace, &command).unwrap(), "xyz86400\n");
        assert!(
            workspace.copy().join("big").is_symlink() || !workspace.copy().join("big/y").exists()
        );
    }
}

#[test]
fn a_mounted_copy_has_the_originals_path_and_read_only_inputs() {
    let Some(mut rig) = mounted(&[("a", "a"), ("data/in", "in"), ("data/out/old", "")]) else {
        return;
    };
    rig.layout.inputs.push("data".into());
    rig.layout.outputs.push("./data/out/result".into());
    let (before, workspace) = (rig.snapshot(), rig.workspace());
    let command = format!("echo b > {}; cat data/in > data/out/result", rig.path("a").display());
    rig.run(&workspace, &command).unwrap();
    assert_eq!(fs::read(workspace.copy().join("data/out/result")).unwrap(), b"in");
    assert_eq!(rig.run(&workspace, "echo changed > data/in"), None);
    assert_eq!(rig.snapshot(), before);
}

#[test]
fn a_folder_that_is_no_project_shares_what_is_large_or_special() {
    for mount in [true, false] {
        let mut rig = Rig::new(&[("small", "s"), (".git/HEAD", "h")]).mounting(mount);
        rig.by_hand(
            "truncate -s 4G huge; mkfifo pipe; seq 2300 | xargs touch; mkdir sub; echo t > sub/t",
        );
        rig.layout.complete = false;
        let workspace = rig.workspace();
        let command = "cat small .git/HEAD sub/t; stat -L -c '%s' huge; test -p pipe && ls | wc -l";
        assert_eq!(rig.run(&workspace, command).unwrap(), "sht\n4294967296\n2304\n");
        let copied = fs::read_dir(workspace.copy()).unwrap().flatten();
        let bytes: u64 = copied.map(|entry| entry.metadata().unwrap().len()).sum();
        assert!(bytes < 1 << 20, "{bytes} bytes were copied");
    }
}

#[test]
fn an_oversized_project_is_refused_until_its_data_is_declared() {
    let mut rig = Rig::new(&[]);
    rig.by_hand("truncate -s 9G data");
    let refusal = Workspace::create(rig.layout.clone()).err().unwrap().to_string();
    assert!(refusal.contains("`input`"), "{refusal}");
    rig.layout.inputs.push("data".into());
    assert!(rig.run(&rig.workspace(), "test -s data").is_some());
}
