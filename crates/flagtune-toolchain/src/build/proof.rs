//! Proves that replaying recorded steps gives the very code that the user's build gave.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flagtune_measure::CodeHash;
use memchr::memmem;

use super::built::Placed;
use super::graph::{Action, Graph, Step, Target};
use super::record::Recording;
use super::replay::Replayer;
use super::seeds::{Seed, Writes};
use super::store::Store;
use super::{BuildError, Built, Context};

/// What GCC and Clang write into every object.
const SIGNATURES: [&[u8]; 2] = [b"GCC: (", b"clang version"];

/// A result, or the reason why whole builds must do instead.
pub(super) type Verdict<T> = Result<Result<T, String>, BuildError>;

/// A graph whose replay gave the baseline's code.
pub(super) struct Proof {
    pub graph: Graph,
    pub replayer: Replayer,
    pub baseline: Built,
}

pub(super) struct Prover<'a> {
    pub context: &'a Context,
    pub store: &'a Arc<Store>,
    /// The files that the user's build wrote, as processes see them.
    pub written: &'a BTreeSet<PathBuf>,
    pub writes: &'a Writes,
}

impl Prover<'_> {
    /// The steps that lead to the `used` ones among `all` of the build's images.
    pub fn graph(&self, recording: &Recording, all: &[Placed], used: &[Placed]) -> Verdict<Graph> {
        // Each compile would read the interfaces that another candidate's is writing.
        let is_module =
            |file: &PathBuf| file.extension().is_some_and(|it| it == "gcm" || it == "pcm");
        if self.written.iter().any(is_module) {
            return Ok(Err("it has C++ modules".into()));
        }
        let last_link: HashMap<_, _> =
            recording.links.iter().map(|(it, path)| (path, *it)).collect();
        // Copying and stripping keep the code hash, so it leads from an image to its link.
        let mut by_code: HashMap<_, _> =
            all.iter().filter_map(|it| Some((code(it)?, *last_link.get(&it.path)?))).collect();
        let link_of = |by_code: &HashMap<CodeHash, usize>, image: &Placed| {
            last_link.get(&image.path).or_else(|| by_code.get(&code(image)?)).copied()
        };
        if used.iter().any(|image| link_of(&by_code, image).is_none()) {
            let is_gone = |(link, path): &&(usize, PathBuf)| {
                last_link[path] != *link || !self.context.workspace.locate(path).exists()
            };
            by_code.extend(self.relink(recording, recording.links.iter().filter(is_gone))?);
        }
        let target = |image: &Placed| match link_of(&by_code, image) {
            Some(link) => Ok(Target { link, path: image.path.clone() }),
            None => Err(format!("no link by GCC or Clang makes {}", self.name(&image.path))),
        };
        let graph = used.iter().map(target).collect::<Result<_, _>>().map(|it| recording.graph(it));
        Ok(graph.and_then(|graph| self.hidden_input(recording, &graph).map_or(Ok(graph), Err)))
    }

    /// Says what a step reads that another compile made with the baseline's flags. A replay would
    /// give the baseline's code all the same, but no candidate's flags would get there.
    fn hidden_input(&self, recording: &Recording, graph: &Graph) -> Option<String> {
        let workspace = &self.context.workspace;
        let writes_assembly = recording.steps.iter().any(|step| step.writes_assembly);
        graph.steps.iter().find_map(|step| {
            let source = step.source()?;
            let path = workspace.resolve(&step.tool.cwd.join(&source.path));
            let is_preprocessed = path.extension().is_some_and(|it| it == "i" || it == "ii")
                || source
                    .forced
                    .as_ref()
                    .is_some_and(|it| it == "cpp-output" || it == "c++-cpp-output");
            let may_be_compiled = source.language.is_none() && writes_assembly
                || is_preprocessed && recording.preprocesses;
            if source.is_stdin() {
                Some("a compiler reads its source from standard input".into())
            } else if may_be_compiled && self.written.contains(&path) {
                Some(format!("a compiler may have had a part in making {}", self.name(&path)))
            } else {
                None
            }
        })
    }

    /// The code of links whose results were moved away.
    fn relink<'a>(
        &self,
        recording: &Recording,
        links: impl Iterator<Item = &'a (usize, PathBuf)>,
    ) -> Result<Vec<(CodeHash, usize)>, BuildError> {
        let workspace = &self.context.workspace;
        let has_source = |step: &Step| match &step.action {
            Action::Compile { source, .. } => {
                workspace.readable(&workspace.resolve(&step.tool.cwd.join(&source.path))).exists()
            }
            _ => true,
        };
        let targets: Vec<_> = links
            .map(|(link, path)| Target { link: *link, path: path.clone() })
            .filter(|it| recording.graph(vec![it.clone()]).steps.iter().all(has_source))
            .collect();
        // The cache is for one graph, and this one must not empty it.
        let cache = workspace.temporary_folder()?;
        let context = Context { cache: cache.path().into(), ..self.context.clone() };
        let Ok(replay) = self.replay(recording.graph(targets.clone()), &context)? else {
            return Ok(Vec::new());
        };
        let pairs = replay.baseline.images().iter().zip(targets);
        Ok(pairs.filter_map(|(image, target)| Some((code(image)?, target.link))).collect())
    }

    /// Replays a graph whose targets are the images of `recorded`, and compares the two.
    pub fn prove(&self, graph: Graph, recorded: &Built) -> Verdict<Proof> {
        Ok(self.replay(graph, self.context)?.and_then(|proof| {
            let mut pairs = proof.baseline.images().iter().zip(recorded.images());
            if let Some((image, _)) = pairs.find(|(ours, theirs)| code(ours) != code(theirs)) {
                return Err(format!("a replay gives {} other code", self.name(&image.path)));
            }
            // The hashes would agree, but that code would never get a candidate's flags.
            let mut read = proof.replayer.files_read().into_iter();
            match read.find(|file| self.written.contains(file) && self.is_compiled(file)) {
                Some(file) => Err(format!("no recorded step makes {}", self.name(&file))),
                None => Ok(proof),
            }
        }))
    }

    fn replay(&self, graph: Graph, context: &Context) -> Verdict<Proof> {
        let Some(compiler) = graph.compiler() else {
            return Ok(Err("no recorded compile by GCC or Clang leads to its link".into()));
        };
        let seeds = Seed::all(&graph, self.writes, context);
        match Replayer::start(context, &compiler, self.store.clone(), &graph, [], seeds) {
            Ok((replayer, baseline)) => Ok(Ok(Proof { graph, replayer, baseline })),
            Err(BuildError::Failed { what, .. }) => Ok(Err(format!("in a replay, {what}"))),
            Err(error) => Err(error),
        }
    }

    /// Whether a file is an object or an archive that a compiler made.
    fn is_compiled(&self, file: &Path) -> bool {
        let is_signed =
            |bytes: Vec<u8>| SIGNATURES.iter().any(|it| memmem::find(&bytes, it).is_some());
        file.extension().is_some_and(|it| it == "o" || it == "a" || it == "obj")
            && fs::read(self.context.workspace.locate(file)).is_ok_and(is_signed)
    }

    fn name(&self, seen: &Path) -> String {
        self.context.workspace.relative(seen).unwrap_or(seen).display().to_string()
    }
}

fn code(image: &Placed) -> Option<CodeHash> {
    Some(image.entry.image().ok()?.code)
}
