//! Shell completions and man pages, made from the same declarations as `--help`.

use std::fs;
use std::path::Path;

use clap::{Arg, Command, CommandFactory};
use clap_complete::Shell;
use flagtune::search::Kind;
use flagtune::{Class, Error, Format, Result};

use crate::arguments::Arguments;

pub fn completions(shell: Shell) -> String {
    // clap would complete the hidden commands too.
    let all = Arguments::command();
    let shown = all.get_subcommands().filter(|it| !it.is_hide_set()).cloned().map(with_choices);
    let mut command =
        Command::new("flagtune").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "flagtune", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// Writes `flagtune.1`, and a page for each command.
pub fn write_man_pages(folder: &Path) -> Result<()> {
    let written = fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Arguments::command(), folder));
    written.map_err(|source| Error::Io {
        what: format!("cannot write the man pages in {}", folder.display()),
        source,
    })
}

/// These options have parsers of their own, which cannot list what they take.
fn with_choices(command: Command) -> Command {
    let csv = (command.get_name() == "export").then_some("csv");
    command.mut_args(|option: Arg| {
        let choices: Vec<&str> = match option.get_long() {
            Some("strategy") => Kind::ALL.map(Kind::name).into(),
            Some("allow") => Class::OPTIONAL.map(Class::name).into(),
            Some("format") => Format::all().map(Format::name).chain(csv).collect(),
            Some("objective" | "versus") => vec!["time", "size", "ram", "memory", "metric"],
            _ => return option,
        };
        option.value_parser(choices)
    })
}
