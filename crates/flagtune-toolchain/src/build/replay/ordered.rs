//! A compile in three steps, each of which is skipped if its input has been seen before.
//!
//! The front end thus runs once for all pipelines, and most edits, which change nothing in a given
//! file, end with `opt`.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use flagtune_measure::Process;

use super::Replayer;
use super::command::{Part, Variation};
use crate::build::store::{Entry, Key};
use crate::build::{BuildError, tool};
use crate::{Compiler, Passes, find_opt};

const OPTIMISED: &str = "optimised.bc";

pub(super) struct Ordered {
    /// What `opt` made.
    pub bitcode: Arc<Entry>,
    pub object: Arc<Entry>,
}

impl Replayer {
    pub(super) fn make_in_order(
        &self,
        variation: &Variation,
        index: usize,
        passes: &Passes,
        work: &Mutex<Duration>,
    ) -> Result<Ordered, BuildError> {
        // Clang's compiles read nothing that another step makes.
        let results = Vec::new();
        let plain = variation.key(index, &results);
        let key = |part: &[u8]| Key::default().bytes(plain.as_bytes()).bytes(part).finish();
        let front = self.make(variation, (index, Part::Front), key(b"front"), &results, work)?;

        let arguments = passes.arguments();
        let mut optimised = Key::default();
        optimised.bytes(front.content.as_bytes()).text(&variation.compiler.identity);
        let optimised = arguments.iter().fold(&mut optimised, Key::text).finish();
        let bitcode = self.objects.get(optimised, OPTIMISED.as_ref(), |folder| {
            let process = Process::new(self.opt(variation.compiler)?)
                .args(&arguments)
                .args([front.file.clone(), "-o".into(), folder.join(OPTIMISED)])
                .env("LC_ALL", "C")
                // A crash would otherwise take seconds to print its stack.
                .env("LLVM_DISABLE_SYMBOLIZATION", "1")
                .limits(self.limits(variation, index));
            let what = format!("opt, {},", variation.graph.steps[index].describe());
            let took = tool::run(&self.context.supervisor, &process, &what)?.wall;
            *work.lock().unwrap_or_else(PoisonError::into_inner) += took;
            Ok(took)
        })?;

        let back = (index, Part::Back(&bitcode.file));
        let object = self.make(variation, back, key(bitcode.content.as_bytes()), &results, work)?;
        Ok(Ordered { bitcode, object })
    }

    pub(super) fn opt(&self, compiler: &Compiler) -> Result<PathBuf, BuildError> {
        let mut known = self.optimisers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(opt) = known.get(&compiler.identity) {
            return Ok(opt.clone());
        }
        let opt = find_opt(compiler, &self.context.supervisor)?;
        known.insert(compiler.identity.clone(), opt.clone());
        Ok(opt)
    }
}
