//! Hosts that deny a system call, as old kernels, containers and cluster file systems do.

use flagtune_testkit::Denied;

use crate::support::{is_alive, three_levels};

#[test]
fn linux_4_18_tunes_and_ends_what_leaves_the_process_group() {
    let stray = "setsid sh -c 'echo $$ >> $OUTSIDE/strays; exec sleep 600' > /dev/null 2>&1";
    let project = three_levels(&format!("{stray} & sleep 0.05; cat ../data && {{exe}}"));
    project.write("data", "input\n");
    let project = project.denying(&[Denied::NewCalls]);
    project.shell("cd app; flagtune tune").succeeds().says("level = 1");
    let strays = project.outside("strays");
    assert!(!strays.is_empty() && !strays.lines().any(is_alive), "{strays}");
}
