//! Workloads that talk to a server: `--start`, `--ready` and `--stop`.

use flagtune_testkit::installed;
use serde_json::json;

use crate::support::{Project, is_alive, rejected};

/// Listens on a socket in the current folder. It answers `?` with a result and a cost, and exits on `q`
/// and on SIGTERM. With an argument it becomes a daemon. A profile makes it smaller.
const SERVER: &str = r#"#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#ifndef MODE
#define MODE 0
#endif
int table[64];
__attribute__((noinline)) static void scale(int n, int *p) {
    for (int i = 0; i < n; i++) p[i] *= p[i] + 3;
    for (int i = 0; i < n; i++) ((short *)p)[i] *= 7 * i;
    for (int i = 0; i < n; i++) ((char *)p)[i] *= 5 * i;
}
static void leave(int signal) {
    if (MODE == 3) abort();
    exit(0);
}
int main(int count, char **words) {
    struct sockaddr_un address = {AF_UNIX, "socket"};
    if (count > 1 && daemon(1, 0)) return 1;
    for (int i = 0; i < 1000; i++) scale(count, table);
    signal(SIGTERM, leave);
    printf("log of %d\n", getpid());
    if (MODE == 4) return 5;
    int listener = socket(AF_UNIX, SOCK_STREAM, 0), requests = 0;
    unlink("socket");
    if (bind(listener, (void *)&address, sizeof address) || listen(listener, 8)) return 1;
    for (;;) {
        char request = 0, answer[99];
        int client = accept(listener, 0, 0);
        if (read(client, &request, 1) == 1 && request == 'q') leave(0);
        if (request == '?') {
            int length = sprintf(answer, "result %d\ncost %d\n", ++requests + (MODE == 2), 8 - MODE);
            send(client, answer, length, MSG_NOSIGNAL);
        }
        close(client);
    }
}"#;

/// Sends its argument to the server, and prints the answer.
const CLIENT: &str = r#"#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
int main(int count, char **words) {
    struct sockaddr_un address = {AF_UNIX, "socket"};
    char answer[99] = "";
    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connect(server, (void *)&address, sizeof address) || write(server, words[1], 1) != 1) return 1;
#ifdef MODE
    if (MODE) puts("the client has been tuned");
#endif
    return read(server, answer, 98) < 0 || fputs(answer, stdout) < 0;
}"#;

const COMMANDS: &str = "ready = './client .'\nrun = './client \\?'\ncompiler = 'cc'";

/// A study of the server's modes: 1 is cheaper, 2 is wrong, 3 crashes as it stops, and 4 as it starts.
const MODES: &str = "metric = 'cost (.)'\nexclude = '*'\nonly = 'flags'\ntrials = 8\n\
                     [[parameter]]\nname = 'mode'\nvalues = [0, 1, 2, 3, 4]\nflag = '-DMODE={}'";

/// A project of sources, with the client built.
fn served(config: &str) -> Project {
    let config = format!("sources = 'server.c'\n{COMMANDS}\n{config}");
    let project =
        Project::new(&[("server.c", SERVER), ("client.c", CLIENT), ("flagtune.toml", &config)]);
    project.shell("cc client.c -o client").succeeds();
    project
}

#[test]
fn each_run_gets_a_new_server_and_one_that_fails_never_wins() {
    let project = served(MODES);
    let before = project.contents();
    let summary =
        project.tune("--start 'echo $$ >> $OUTSIDE/ids; sh -c {exe}\\;exit' --ignore-file '*ids'");
    assert_eq!(summary["parameters"], json!({ "mode": 1 }), "{summary}");
    assert_eq!((rejected(&summary, "output"), rejected(&summary, "run")), (1, 2), "{summary}");
    let trials = project.shell("flagtune export --format csv").succeeds();
    trials.says("SIGABRT as it stopped").says("exited with status 5 before it was ready");
    assert!(project.contents() == before, "the user's files have changed");
    let ids = project.outside("ids");
    assert!(ids.lines().count() > 5 && !ids.lines().any(is_alive), "{ids}");
}

#[test]
fn the_profile_is_written_at_the_stop_in_the_foreground_or_by_a_daemon() {
    for commands in
        ["--start '{exe} | cat'", "--start '{exe} -d'", "--start '{exe} -d' --stop './client q'"]
    {
        let project = served("objective = 'size'\nallow = 'pgo'\nonly = 'pgo'");
        let summary = project.tune(commands);
        assert_eq!(summary["pgo"], true, "{commands}: {summary}");
        if commands.contains("--stop") {
            project
                .shell("flagtune export --format wrapper")
                .succeeds()
                .says("& until (./client .)");
            project.shell("flagtune export -o flagtune && flagtune verify flagtune").succeeds();
        }
    }
}

#[test]
fn starting_and_stopping_are_not_timed() {
    let project = served("");
    let commands = "--start 'sleep 0.3; {exe}' --stop 'sleep 0.3; ./client q' --timeout 0.29s";
    project.shell(&format!("flagtune compare --try -g --objective size {commands}")).succeeds();
}

#[test]
fn the_projects_own_client_stays_as_the_baseline_builds_it() {
    if !installed(&["make"]) {
        return;
    }
    let config = format!("build = 'make CFLAGS=-O2 server client'\nstart = './server'\n{COMMANDS}");
    let files = [("server.c", SERVER), ("client.c", CLIENT)];
    let project = Project::new(&files);
    project.write("flagtune.toml", &format!("{config}\n{}", MODES.replace(", 2, 3, 4", "")));
    let summary = project.tune("");
    assert_eq!(summary["parameters"], json!({ "mode": 1 }), "{summary}");
}

#[test]
fn commands_that_cannot_work_are_refused_with_the_cause() {
    let project = served("objective = 'size'");
    for (options, status, cause) in [
        ("--start {exe} --ready 'sleep 0.6'", 2, "succeeds before the server"),
        ("", 2, "give its command with --start"),
        ("--start ./client", 2, "write {exe} where the program goes"),
        (
            "--start {exe} --ready true --stop 'touch $OUTSIDE/stopped'",
            2,
            "succeeds before the server",
        ),
        ("--start {exe} --ready missing", 1, "`missing` exited with status 127"),
        ("--start {exe} --stop missing", 1, "did not end after `missing`"),
        ("--start {exe} --run './client q; sleep 0.1'", 1, "status 0 before it was stopped"),
    ] {
        project.shell(&format!("flagtune tune {options}")).exits(status).says(cause);
    }
    project.shell("test -e $OUTSIDE/stopped").exits(1);
    project
        .shell("rm flagtune.toml; flagtune tune server.c --start {exe}")
        .exits(2)
        .says("needs --ready");
}

#[test]
fn another_load_goes_to_the_server_of_the_workload_that_it_replaces() {
    let project = served("");
    let server = "server = { start = '{exe}', ready = './client .' }";
    project.write(
        "flagtune.toml",
        &format!("sources = 'server.c'\n[[workload]]\nrun = 'false'\n{server}"),
    );
    project.shell("flagtune compare --objective size --try -g --run './client \\?'").succeeds();
}
