//! One source, compiled by itself with one pass order after another.

use std::borrow::Cow;
use std::path::Path;
use std::sync::{Arc, Mutex};

use flagtune_measure::{CodeHash, Image};
use flagtune_pipeline::{Edit, Pipeline};

use super::Replayer;
use super::command::{Part, Variation};
use crate::build::graph::Graph;
use crate::build::store::Entry;
use crate::build::{BuildError, Delta, Doing, tool};
use crate::passes::{opt_options, readings};
use crate::{Passes, repertoire, rules_out_ordering};

/// A source whose unedited pipeline is known to give the code that plain Clang gives.
pub struct Orderable<'a> {
    replayer: &'a Replayer,
    graph: Cow<'a, Graph>,
    delta: Delta,
    /// Those that compile it: there are two if it goes into both kinds of library.
    steps: Vec<usize>,
    start: Pipeline,
    options: Vec<String>,
    plain: Compiled,
}

/// What a source compiles to.
#[derive(Clone)]
pub struct Compiled {
    /// The bytes of code and data.
    pub size: u64,
    /// The bytes of code.
    pub text: u64,
    /// Equal only for equal objects.
    pub code: CodeHash,
    /// The same for what they load, whatever their symbols and debug information.
    loaded: CodeHash,
    checked_calls: usize,
    bitcode: Option<Arc<Entry>>,
}

impl Compiled {
    fn of(objects: &[Arc<Entry>], bitcode: Option<Arc<Entry>>) -> Result<Self, BuildError> {
        let read =
            |object: &Arc<Entry>| Image::read_object(&object.file).doing("read", &object.file);
        let images = objects.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        let sections = images.iter().flat_map(|image| &image.sections);
        Ok(Self {
            size: images.iter().map(|image| image.flash).sum(),
            text: sections
                .filter(|(name, _)| name.starts_with(".text"))
                .map(|(_, size)| size)
                .sum(),
            code: CodeHash::combine(objects.iter().map(|it| CodeHash::of(it.content.as_bytes()))),
            loaded: CodeHash::combine(images.iter().map(|image| image.code)),
            checked_calls: images.iter().map(|image| image.checked_calls).sum(),
            bitcode,
        })
    }

    /// The file that `opt` wrote, which lasts as long as this does; `None` for a plain compile.
    pub fn bitcode(&self) -> Option<&Path> {
        self.bitcode.as_ref().map(|entry| entry.file.as_path())
    }
}

impl<'a> Orderable<'a> {
    pub(in crate::build) fn open(
        replayer: &'a Replayer,
        graph: Cow<'a, Graph>,
        delta: &Delta,
        source: &str,
    ) -> Result<Self, BuildError> {
        let refuse = |why: &str| Err(BuildError::Refused(why.into()));
        let delta = Delta { passes: Default::default(), ..delta.clone() };
        let variation = Variation::new(&graph, &replayer.compiler, &delta, None)?;
        if delta.held.contains(source) {
            return refuse("it is left alone");
        }
        let compiles = |step: &usize| {
            graph.steps[*step].unit().is_some_and(|it| **it == *source) && !variation.is_held(*step)
        };
        let steps: Vec<_> = (0..graph.steps.len()).filter(compiles).collect();
        let Some(&first) = steps.first() else { return refuse("the build does not compile it") };
        if variation.lto || delta.pgo {
            return refuse("it is built with link-time or profile-guided optimisation");
        }
        replayer.opt(variation.compiler)?;
        for &index in &steps {
            let step = &graph.steps[index];
            let family = step.tool.compiler.as_ref().map(|compiler| compiler.family);
            if family != Some(replayer.compiler.family) || step.inputs().next().is_some() {
                return refuse("it is not compiled by Clang");
            }
            let mut flags = step.flags().map(String::from).chain(variation.tuned_flags(index));
            if let Some(flag) = flags.find(|flag| rules_out_ordering(flag)) {
                return refuse(&format!("{flag} needs Clang's own passes"));
            }
        }

        let (context, results, work) = (&replayer.context, Vec::new(), Mutex::default());
        let plain = steps.iter().map(|&step| {
            let key = variation.key(step, &results);
            replayer.make(&variation, (step, Part::Whole), key, &results, &work)
        });
        let plain = Compiled::of(&plain.collect::<Result<Vec<_>, _>>()?, None)?;
        let folder = context.workspace.temporary_folder()?;
        let asking = variation.command(
            (first, Part::Pipeline),
            &results,
            folder.path(),
            &context.workspace,
        )?;
        let asking = asking.process.limits(replayer.limits(&variation, first));
        let printed = tool::run(&context.supervisor, &asking, "asking Clang for its pipeline")?;
        let options = opt_options(&replayer.compiler, &String::from_utf8_lossy(&printed.stderr));

        for start in readings(&String::from_utf8_lossy(&printed.stdout)) {
            let unedited =
                Passes { edits: Vec::new(), pipeline: start.to_string(), options: options.clone() };
            if compile(replayer, &variation, &steps, &unedited)?.loaded == plain.loaded {
                return Ok(Self { replayer, graph, delta, steps, start, options, plain });
            }
        }
        refuse("`opt` does not reproduce plain Clang's code")
    }

    /// The pipeline that edits are made to.
    pub fn start(&self) -> &Pipeline {
        &self.start
    }

    /// What the source compiles to with no edits.
    pub fn plain(&self) -> &Compiled {
        &self.plain
    }

    /// What a [`Delta`] needs to build the source with these edits.
    pub fn passes(&self, edits: &[Edit]) -> Passes {
        let pipeline = self.start.edited(edits, repertoire()).to_string();
        Passes { edits: edits.into(), pipeline, options: self.options.clone() }
    }

    /// Compiles the source with these edits. A later build with them only has to link.
    pub fn compile(&self, edits: &[Edit]) -> Result<Compiled, BuildError> {
        let variation = Variation::new(&self.graph, &self.replayer.compiler, &self.delta, None)?;
        let compiled = compile(self.replayer, &variation, &self.steps, &self.passes(edits))?;
        // A buffer's size is known only where inlining and the like have brought it to the call.
        if compiled.checked_calls < self.plain.checked_calls {
            return Err(BuildError::Refused("it loses a check of _FORTIFY_SOURCE".into()));
        }
        Ok(compiled)
    }
}

fn compile(
    replayer: &Replayer,
    variation: &Variation,
    steps: &[usize],
    passes: &Passes,
) -> Result<Compiled, BuildError> {
    let (mut objects, mut bitcode) = (Vec::new(), None);
    for &step in steps {
        let made = replayer.make_in_order(variation, step, passes, &Mutex::default())?;
        objects.push(made.object);
        bitcode.get_or_insert(made.bitcode);
    }
    Compiled::of(&objects, bitcode)
}
