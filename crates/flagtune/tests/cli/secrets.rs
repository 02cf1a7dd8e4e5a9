//! Credentials reach nothing that flagtune stores or prints, and a study works without them.

use std::os::unix::fs::PermissionsExt;

use crate::support::{Project, SHRINKABLE};

/// Every secret in these tests has this in it.
const MARK: &str = "Zq7";

/// Runs `commands`, and looks for secrets in what they print and in the study.
#[track_caller]
fn leaks_nothing(project: &Project, commands: &str) -> String {
    let line = format!("set -e; exec 2>&1; {commands}; find .flagtune -type f -exec cat {{}} +");
    let everything = project.shell(&line).succeeds().stdout;
    let leak = everything.lines().find(|line| line.contains(MARK));
    assert_eq!(leak, None);
    everything
}

const READERS: &str = "flagtune status; flagtune status --json; flagtune report -o -; \
    for format in flags csv; do flagtune export --format $format; done";

/// A study whose workload insists on getting the password, and prints what it is given.
fn guarded(run: &str) -> Project {
    let work = r#"[ "$(echo "$3" | cksum)" = "$(echo Zq7-4f9Kx2 | cksum)" ] || exit 9
        echo "hello $3 in 0.000$(date +%N) s"; echo cost $1; [ $1 != 1 ] || echo "bad: $3 $DB""#;
    let config = format!(
        "metric = 'cost (.)'\ntrials = 5\n{run}\n[[parameter]]\nname = 'mode'\nvalues = [9, 1, 5]"
    );
    Project::new(&[("work.sh", work), ("flagtune.toml", &config)])
        .with_variable("DB", "postgres://me:Zq7pw881@db/x")
}

#[test]
fn a_secret_from_the_environment_is_stored_as_its_name_and_put_back() {
    let project = guarded("");
    let tune = r#"flagtune tune --run "sh work.sh {mode} --as $CI_TOKEN" --check "true $CI_TOKEN""#;
    let all = format!(
        "export CI_TOKEN=Zq7-4f9Kx2; {tune}; {tune}; flagtune verify --json; flagtune explain; {READERS}"
    );
    let everything = leaks_nothing(&project, &all);
    for part in
        ["--as $CI_TOKEN", "This study is finished", "\"verified\": true", "\"changed\": []"]
    {
        assert!(everything.contains(part), "no {part} in {everything}");
    }
    project.shell("flagtune verify").exits(2).says("set CI_TOKEN again");
    project.shell("flagtune export").succeeds().says("mode=5");
}

#[test]
fn a_typed_secret_comes_back_from_flagtune_toml_or_from_a_variable() {
    let run = "sh work.sh {mode} --password Zq7-4f9Kx2";
    let written = guarded(&format!("run = '{run}'"));
    leaks_nothing(&written, &format!("flagtune tune; flagtune verify; {READERS}"));

    let typed = guarded("");
    leaks_nothing(&typed, &format!("flagtune tune --run '{run}'; {READERS}"));
    typed.shell("flagtune verify").exits(2).says("set FLAGTUNE_SECRET_1 to it");
    leaks_nothing(&typed, "FLAGTUNE_SECRET_1=Zq7-4f9Kx2 flagtune verify");
}

#[test]
fn flags_and_build_commands_keep_no_secret_and_neither_does_a_failure() {
    let project = Project::new(&[("a.c", SHRINKABLE), ("bad.c", "int a = KEY;")]);
    let size = "--objective size --trials 2";
    let commands = format!(
        r#"flagtune tune a.c {size} -- -DAPI_KEY='"Zq7abc123"'; {READERS}
        flagtune tune {size} --run ./a --build 'NPM_TOKEN=Zq7def456 cc -O3 a.c -o a'; {READERS}
        flagtune export --format wrapper
        ! flagtune tune bad.c {size} -- -DKEY=Zq7ghi789x
        ! flagtune tune a.c --run 'curl -H "Authorization: Bearer Zq7jkl012" x'"#
    );
    assert!(leaks_nothing(&project, &commands).contains("undeclared"));
}

#[test]
fn a_long_token_that_an_excerpt_cuts_leaves_no_part_behind() {
    let cases = "*) echo cost $1; echo \"$LONG_TOKEN sum $((42 + ($1 == 1))) in 0.000$(date +%N) s $LONG_TOKEN\"
        [ $1 != 2 ] || { seq 3000 | tr '\\n' ' '; printf '%.40s' $LONG_TOKEN; exit 1; };;";
    let project = Project::with_modes(&["9", "1", "2", "5"], cases, "")
        .with_variable("LONG_TOKEN", &format!("{MARK}x").repeat(50));
    leaks_nothing(&project, &format!("flagtune tune; {READERS}"));
}

#[test]
fn innocent_options_are_stored_as_they_are() {
    let run = "KEYBOARD=us sh work.sh {mode} --passes 3 --key 5 release --token-file /etc/hosts";
    let project = Project::with_modes(&["9", "5"], "*) echo cost $1 release;;", "");
    let variables = "BUILD_SECRET=release AUTHOR=work.sh SSH_AUTH_SOCK=/etc/hosts";
    project.shell(&format!("{variables} flagtune tune --run '{run}'")).succeeds().says(run);
    project.shell("flagtune verify").succeeds();
}

#[test]
fn a_batch_job_gets_its_secrets_by_its_environment_and_not_by_its_script() {
    let sbatch = "#!/bin/sh\necho \"$@\" > $OUTSIDE/script; echo 1
        for word; do case $word in --wrap=*) sh -c \"$(echo \"${word#*=}\" | sed 's/--slurm 1//')\" >&2;; esac; done";
    let project = guarded("");
    project.write("sbatch", sbatch);
    let submit = "chmod +x sbatch; PATH=$PWD:$PATH flagtune tune --slurm 1 --submit \
        --run 'sh work.sh {mode} --password Zq7-4f9Kx2' < work.sh; flagtune status; cat $OUTSIDE/script";
    let everything = leaks_nothing(&project, submit);
    let input = format!("--input={}", project.path("work.sh").canonicalize().unwrap().display());
    assert!(everything.contains("mode = 5") && everything.contains(&input), "{everything}");
}

#[test]
fn a_secret_that_comes_through_a_pipe_is_kept_as_its_name() {
    let project = Project::with_modes(&["9", "5"], "*) echo cost $1; cksum;;", "");
    let all =
        "export CI_TOKEN=Zq7-4f9Kx2; echo \"as $CI_TOKEN\" | flagtune tune; flagtune verify --json";
    let everything = leaks_nothing(&project, all);
    assert!(everything.contains("\"changed\": []"), "{everything}");
    project.shell("flagtune verify").exits(2).says("set CI_TOKEN again");
}

#[test]
fn tuning_takes_the_secrets_out_of_a_study_from_an_earlier_release() {
    let project =
        Project::with_modes(&["9", "1", "5"], "1) echo Zq6-4f9Kx2; exit 1;; *) echo cost $1;;", "");
    project.shell("flagtune tune --run 'sh work.sh {mode} --taken Zq6-4f9Kx2'").succeeds();
    let as_earlier = "UPDATE campaign SET options = replace(options, 'taken Zq6', 'token Zq7'),
        setup = replace(setup, 'Zq6', 'Zq7'); UPDATE trial SET standing = replace(standing, 'Zq6', 'Zq7')";
    let database = rusqlite::Connection::open(project.path(".flagtune/study.db")).unwrap();
    database.execute_batch(as_earlier).unwrap();
    let everything = leaks_nothing(&project, "flagtune tune");
    assert!(everything.contains("--token <secret $FLAGTUNE_SECRET_1>"), "{everything}");
}

#[test]
fn the_study_is_private_to_the_user() {
    let project = Project::with_modes(&["9", "5"], "*) echo cost $1;;", "");
    project.shell("umask 0; mkdir open; flagtune tune; flagtune tune --study open").succeeds();
    for name in [".flagtune", "open/study.db", "open/study.db-journal", "open/report.html"] {
        assert_eq!(
            project.path(name).metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{name}"
        );
    }
}

#[test]
fn init_writes_a_secrets_variable_in_its_place() {
    let project =
        Project::new(&[("a.c", "int main(void) {}")]).with_variable("CI_TOKEN", "Zq7-4f9Kx2");
    project.shell("flagtune init --run \"{exe} --token $CI_TOKEN\"").succeeds().says("left out");
    project.shell("cat flagtune.toml").says("{exe} --token $CI_TOKEN");
}
