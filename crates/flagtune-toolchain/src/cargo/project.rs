//! What Cargo's configuration says about a project, before anything is built.

use std::path::{Path, PathBuf};

use flagtune_measure::Process;

use super::instructions::option_values;
use super::probe::Probe;
use super::settings::Settings;
use crate::build::tool;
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
    pub settings: Settings,
}

impl Project {
    /// `manifest` is relative to the user's folder.
    pub fn inspect(
        manifest: &Path,
        args: &[String],
        context: &Context,
    ) -> Result<Self, BuildError> {
        let root = context.workspace.layout().root.clone();
        check(args)?;
        if !root.join(manifest).is_file() {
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
        let manifest = context.workspace.seen_root().join(manifest);
        let locate = ["locate-project", "--workspace", "--message-format=plain", "--manifest-path"];
        let mut workspace_root = path_from(
            Process::new("cargo").args(locate).arg(manifest),
            "reading Cargo.toml",
            context,
        )?;
        workspace_root.pop();

        let targets =
            option_values(args, "--target").into_iter().map(|it| format!("--target={it}"));
        let is_offline = args.iter().any(|arg| arg == "--offline" || arg == "--frozen");
        let args = targets.chain(is_offline.then(|| "--offline".into())).collect();
        let (command, rustflags) = Probe { context, args }.rustflags()?;
        // Rustup picks the toolchain by folder, so later probes need the real program.
        let rustc = Process::new(&command.program).arg("--print=sysroot");
        let sysroot = path_from(rustc, "finding rustc", context)?;
        let mut compiler =
            Compiler::detect(&sysroot.join("bin/rustc").to_string_lossy(), &context.supervisor)?;
        if let Some(target) = option_values(command.arguments(), "--target").first() {
            // A target of the user's own is a file, named for its triple.
            let name = target.rsplit('/').next().unwrap_or(target);
            compiler.target = name.trim_end_matches(".json").into();
        }
        compiler.rustflags = Some(rustflags);
        let manifest = context.workspace.resolve(&workspace_root.join("Cargo.toml"));
        let manifest = context.workspace.original(&manifest);
        let settings =
            Settings::read(&root, manifest.as_deref().and_then(Path::parent).unwrap_or(&root));
        Ok(Self { compiler, workspace_root, settings })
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
