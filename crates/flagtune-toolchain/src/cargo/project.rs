//! What Cargo's configuration says about a project, before anything is built.

use std::env;
use std::path::PathBuf;

use cargo_config2::Config;
use flagtune_measure::Process;

use super::plan::option_values;
use crate::build::tool;
use crate::compiler::{Origin, Rustflags};
use crate::{BuildError, Compiler, Context};

/// Arguments that would undo flagtune's own, and what to do instead.
const RESERVED: [(&str, &str); 6] = [
    ("--config", "put the setting in .cargo/config.toml"),
    ("--manifest-path", "run flagtune in that package's folder"),
    ("--target-dir", "flagtune builds inside the study folder"),
    ("--message-format", "flagtune reads Cargo's messages itself"),
    ("--bin", "give it to flagtune, before the `--`"),
    ("--bench", "give it to flagtune, before the `--`"),
];

pub(super) struct Project {
    /// The toolchain's own rustc, with the project's target and rustflags.
    pub compiler: Compiler,
    /// The folder of the workspace's manifest, as processes see it. It may be outside the copy.
    pub workspace_root: PathBuf,
    /// The user's folder.
    root: PathBuf,
    cargo_home: Option<PathBuf>,
}

impl Project {
    pub fn inspect(args: &[String], context: &Context) -> Result<Self, BuildError> {
        let root = context.workspace.layout().root.clone();
        check(args)?;
        if !root.join("Cargo.toml").is_file() {
            return Err(BuildError::Refused(format!(
                "{} has no Cargo.toml: run flagtune in the package's or the workspace's folder",
                root.display()
            )));
        }
        if which::which("cargo").is_err() {
            return Err(BuildError::Refused(
                "cargo was not found: install Rust, or add it to PATH".into(),
            ));
        }
        let manifest = context.workspace.seen_root().join("Cargo.toml");
        let locate = ["locate-project", "--workspace", "--message-format=plain", "--manifest-path"];
        let mut workspace_root = path_from(
            Process::new("cargo").args(locate).arg(manifest),
            "reading Cargo.toml",
            context,
        )?;
        workspace_root.pop();

        let config = Config::load_with_cwd(&root).map_err(unreadable)?;
        // Rustup picks the toolchain by folder, so later probes need the real program.
        let rustc = config.build.rustc.clone().unwrap_or_else(|| "rustc".into());
        let sysroot =
            path_from(Process::new(rustc).arg("--print=sysroot"), "finding rustc", context)?;
        let mut compiler =
            Compiler::detect(&sysroot.join("bin/rustc").to_string_lossy(), &context.supervisor)?;
        let targets =
            config.build_target_for_config(option_values(args, "--target")).map_err(unreadable)?;
        let [target] = targets.as_slice() else {
            return Err(BuildError::Refused(
                "name one target to tune for: -- --target TRIPLE".into(),
            ));
        };
        let in_force = config.rustflags(target).map_err(unreadable)?;
        let is_set = |name| env::var_os(name).is_some();
        let origin = if is_set("CARGO_ENCODED_RUSTFLAGS") || is_set("RUSTFLAGS") {
            Origin::Environment
        } else if in_force == config.build.rustflags {
            Origin::Build
        } else {
            Origin::Target
        };
        compiler.target = target.triple().into();
        compiler.rustflags = Some(Rustflags { words: in_force.unwrap_or_default().flags, origin });
        Ok(Self { compiler, workspace_root, root, cargo_home: config.cargo_home().map(Into::into) })
    }

    /// The files besides sources that can shape the build. Most do not exist.
    pub fn settings(&self) -> Vec<PathBuf> {
        let folders = self
            .root
            .ancestors()
            .map(|folder| folder.join(".cargo"))
            .chain(self.cargo_home.clone());
        let configs =
            folders.flat_map(|folder| ["config.toml", "config"].map(|name| folder.join(name)));
        configs
            .chain(["Cargo.toml", "Cargo.lock"].map(|name| self.workspace_root.join(name)))
            .collect()
    }
}

/// Makes a process see the copy, but start in the user's folder.
///
/// Cargo finds its configuration from the current folder upwards. A copy that is not mounted lies
/// inside the original, where Cargo would find each file twice.
pub(super) fn enter(process: Process, context: &Context) -> Process {
    let root = &context.workspace.layout().root;
    context.workspace.enter(process).cwd(root).env("PWD", root)
}

fn check(args: &[String]) -> Result<(), BuildError> {
    match RESERVED
        .iter()
        .find(|(option, _)| args.iter().any(|arg| arg.split('=').next() == Some(option)))
    {
        Some((option, fix)) => {
            Err(BuildError::Refused(format!("Cargo cannot be given {option} here: {fix}")))
        }
        None => Ok(()),
    }
}

fn path_from(process: Process, what: &str, context: &Context) -> Result<PathBuf, BuildError> {
    let finished = tool::run(&context.supervisor, &enter(process, context), what)?;
    Ok(String::from_utf8_lossy(&finished.stdout).trim_end_matches('\n').into())
}

fn unreadable(error: cargo_config2::Error) -> BuildError {
    let causes =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let message = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
    BuildError::Failed { what: "Cargo's configuration cannot be read".into(), message }
}
