//! What the command says of itself, and how it behaves in a pipeline.

use std::process::{Command, Stdio};
use std::{fs, io};

use clap::CommandFactory;
use flagtune_testkit::installed;

use crate::arguments::Arguments;
use crate::manual::check_commands;
use crate::support::Project;

fn commands() -> Vec<clap::Command> {
    Arguments::command().get_subcommands().filter(|it| !it.is_hide_set()).cloned().collect()
}

#[test]
fn every_command_has_an_example_of_itself_that_is_accepted() {
    for command in commands() {
        let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        assert!(examples.contains(&format!("flagtune {command}")), "{command} has no example");
        check_commands(&examples, "--help");
    }
}

#[test]
fn every_command_has_a_man_page() {
    let project = Project::new(&[]);
    project.shell("flagtune man man1").succeeds();
    let page = |name: &str| fs::read_to_string(project.path(&format!("man1/{name}.1"))).unwrap();
    assert!(page("flagtune-tune").contains(r"\-\-budget"));
    for command in commands() {
        assert!(page(&format!("flagtune-{command}")).contains("Example"));
        assert!(page("flagtune").contains(command.get_name()));
    }
}

#[test]
fn bash_completes_commands_options_and_their_values() {
    if !installed(&["bash"]) {
        return;
    }
    let script = r#"source <(flagtune completions bash)
        COMP_WORDS=(flagtune "$@"); COMP_CWORD=$#
        _flagtune flagtune "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    let project = Project::new(&[("complete", script)]);
    let typed = [
        ("rep", "report"),
        ("wor", ""),
        ("tune --bud", "--budget"),
        ("tune --strategy sw", "swtuner"),
    ];
    for (words, completed) in typed {
        assert_eq!(project.shell(&format!("bash complete {words}")).stdout.trim(), completed);
    }
}

#[test]
fn no_color_turns_colour_off() {
    let is_coloured = |variables: &str, words: &str| {
        let line = format!("env -u NO_COLOR CLICOLOR_FORCE=1 {variables} flagtune {words} 2>&1");
        Project::new(&[]).shell(&line).stdout.contains('\x1b')
    };
    for words in ["--help", "tune --budgte 1"] {
        assert!(is_coloured("", words) && !is_coloured("NO_COLOR=1", words), "{words}");
    }
}

#[test]
fn a_closed_pipe_is_passed_over_in_silence_and_leaves_the_exit_status_alone() {
    let project =
        Project::with_modes(&["slow", "quick"], "slow) echo cost 4;;\n*) echo cost 2;;", "");
    let unread = |words: &str| {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let mut command = Command::new(env!("CARGO_BIN_EXE_flagtune"));
        command.args(words.split(' ')).current_dir(project.path("")).stdout(writer);
        let output = command.stdin(Stdio::null()).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!said.contains("pipe") && !said.contains("panicked"), "{words}: {said}");
        output.status.code()
    };
    let commands = "tune,space,status --json,explain,export,export --format csv,report -o -,\
                    verify,schema,completions zsh,--help";
    for words in commands.split(',') {
        assert_eq!(unread(words), Some(0), "{words}");
    }
    project.write("work.sh", "echo cost 4");
    assert_eq!(unread("verify"), Some(1));
}
