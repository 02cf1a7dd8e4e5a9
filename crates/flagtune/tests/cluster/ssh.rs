//! OpenSSH, with a server of our own.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};

use flagtune_testkit::installed;
use rustix::process::Signal;

use crate::support::{Project, eventually, stop};
use crate::{assert_whole, assert_workers_end, make_project, slow_study, worker_names, worker_on};

/// Every host name leads to it.
struct Sshd {
    keys: Project,
    server: Child,
}

impl Sshd {
    fn start() -> Option<Self> {
        if !installed(&["sshd", "ssh", "ssh-keygen", "make"]) {
            return None;
        }
        let keys = Project::new(&[]);
        let folder = keys.path("").display().to_string();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        keys.shell("ssh-keygen -qt ed25519 -N '' -f host && ssh-keygen -qt ed25519 -N '' -f user")
            .succeeds();
        keys.write(
            "server",
            &format!(
                "ListenAddress 127.0.0.1:{port}\nHostKey {folder}host\nAuthorizedKeysFile {folder}user.pub\n\
                 PidFile none\nStrictModes no\nPasswordAuthentication no\nAcceptEnv OUTSIDE XDG_CACHE_HOME\n"
            ),
        );
        keys.write(
            "client",
            &format!(
                "HostName 127.0.0.1\nPort {port}\nIdentityFile {folder}user\nIdentitiesOnly yes\nLogLevel ERROR\n\
                 UserKnownHostsFile {folder}known\nStrictHostKeyChecking accept-new\nSendEnv OUTSIDE XDG_CACHE_HOME\n"
            ),
        );
        // Run as root, sshd needs the empty folder that its service would have made.
        let _ = std::fs::create_dir_all("/run/sshd");
        let sshd = keys.shell("command -v sshd").stdout;
        let server =
            Command::new(sshd.trim()).args(["-D", "-f"]).arg(keys.path("server")).spawn().unwrap();
        eventually("sshd to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Some(Self { keys, server })
    }

    fn cluster(&self) -> String {
        format!("arguments = ['-F', {:?}]\n", self.keys.path("client"))
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}

#[test]
fn a_project_is_tuned_on_two_hosts() {
    let Some(sshd) = Sshd::start() else { return };
    let project = make_project(&sshd.cluster());
    let before = project.contents();
    let summary = project.tune("--ssh left,right");
    assert_eq!(
        (&summary["outcome"], worker_names(&summary)),
        (&"improved".into(), vec!["left", "right"])
    );
    assert_eq!(project.contents(), before);
}

#[test]
fn a_killed_worker_a_frozen_one_and_a_killed_coordinator_lose_no_trial_and_leave_nothing() {
    let Some(sshd) = Sshd::start() else { return };
    let project = slow_study(900, &sshd.cluster());
    let tuner = project.spawn("exec flagtune tune --ssh a,b");
    project.await_trials(4);
    for (host, signal) in [("a", "KILL"), ("b", "STOP")] {
        let victim = worker_on(&project, host);
        project.shell(&format!("kill -{signal} {victim}")).succeeds();
        eventually("the worker to be replaced", || worker_on(&project, host) != victim);
        if signal == "STOP" {
            project.shell(&format!("kill -CONT {victim}")).succeeds();
        }
    }
    stop(tuner, Signal::KILL).says("on a: it was lost").says("on b: it was lost (it was silent");
    assert_workers_end(&project, &["a", "b"]);

    let kept = project.searched();
    project.tune(&format!("--ssh a,b --trials {}", kept.len() + 4));
    assert_whole(&project, &kept, kept.len() + 4);
}
