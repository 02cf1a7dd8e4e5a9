//! Puts questions to the compiler.

use std::path::Path;
use std::{fs, thread};

use flagtune_measure::{Ending, Process, Supervisor};

use super::cache::{Cache, Reply};
use super::{CatalogueError, spelling};
use crate::compiler::{ask, query};
use crate::{Compiler, Family, Language};

/// How far a test program is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Compile,
    Link,
}

pub(super) struct Prober<'a> {
    pub compiler: &'a Compiler,
    supervisor: &'a Supervisor,
    cache: Option<Cache>,
}

impl<'a> Prober<'a> {
    pub fn new(compiler: &'a Compiler, supervisor: &'a Supervisor, cache: Option<&Path>) -> Self {
        Self { compiler, supervisor, cache: cache.map(|root| Cache::new(root, compiler)) }
    }

    /// Runs the compiler with these flags and nothing else.
    pub fn ask(&self, flags: &[String]) -> Result<Reply, CatalogueError> {
        self.remember(&format!("{flags:?}"), || self.run(self.process(flags)))
    }

    /// Builds a test program. A compiler warning is a refusal, as it would be under `-Werror`.
    pub fn build(
        &self,
        language: Language,
        stage: Stage,
        flags: &[String],
    ) -> Result<Reply, CatalogueError> {
        let (name, source) = test_program(language);
        let fixed = spelling::parse(match (self.compiler.family, stage) {
            (Family::Gcc, Stage::Compile) => "-Werror -c",
            (Family::Clang, Stage::Compile) => "-Werror -Wno-deprecated -Qunused-arguments -c",
            // Without libraries, so that it also links for bare metal.
            (Family::Gcc | Family::Clang, Stage::Link) => "-nostdlib -Wl,-e,probe",
            (Family::Rustc, _) => "--crate-type=lib --emit=link",
        });
        let flags = [&fixed, flags].concat();
        self.remember(&format!("{source} {flags:?}"), || {
            let folder = tempfile::tempdir()?;
            let (input, output) = (folder.path().join(name), folder.path().join("probe.out"));
            fs::write(&input, source)?;
            self.run(self.process(&flags).arg(input).arg("-o").arg(output))
        })
    }

    /// Keeps the answers for the next discovery.
    pub fn finish(self) {
        if let Some(cache) = self.cache {
            cache.save();
        }
    }

    fn process(&self, flags: &[String]) -> Process {
        query(&self.compiler.command).args(spelling::words(flags))
    }

    /// The reply, and whether it is the compiler's own verdict and not a signal's or a limit's.
    fn run(&self, process: Process) -> Result<(Reply, bool), CatalogueError> {
        let finished = ask(process, self.supervisor)?;
        let reply = Reply {
            succeeded: finished.succeeded(),
            stdout: String::from_utf8_lossy(&finished.stdout).into(),
            stderr: String::from_utf8_lossy(&finished.stderr).into(),
        };
        Ok((reply, matches!(finished.ending, Ending::Exited(_))))
    }

    fn remember(
        &self,
        question: &str,
        answer: impl FnOnce() -> Result<(Reply, bool), CatalogueError>,
    ) -> Result<Reply, CatalogueError> {
        if let Some(reply) = self.cache.as_ref().and_then(|cache| cache.get(question)) {
            return Ok(reply);
        }
        let (reply, is_verdict) = answer()?;
        if let Some(cache) = self.cache.as_ref().filter(|_| is_verdict) {
            cache.put(question, reply.clone());
        }
        Ok(reply)
    }
}

/// Asks one question for each item, all at once; the supervisor limits how many really run.
pub(super) fn for_each<T: Sync, R: Send>(
    items: &[T],
    question: impl Fn(&T) -> Result<R, CatalogueError> + Sync,
) -> Result<Vec<R>, CatalogueError> {
    thread::scope(|scope| {
        let threads: Vec<_> = items.iter().map(|item| scope.spawn(|| question(item))).collect();
        threads.into_iter().map(|thread| thread.join().expect("probes do not panic")).collect()
    })
}

/// Has a loop, since a GCC built without Graphite says so only when it meets one.
fn test_program(language: Language) -> (&'static str, &'static str) {
    match language {
        Language::C => {
            ("probe.c", "void probe(int *a) { int i; for (i = 0; i < *a; i++) a[i]++; }\n")
        }
        Language::Cxx => (
            "probe.cpp",
            "extern \"C\" void probe(int *a) { for (int i = 0; i < *a; i++) a[i]++; }\n",
        ),
        Language::Fortran => (
            "probe.f90",
            "subroutine probe(a) bind(c)\n use iso_c_binding\n integer(c_int) :: a(99)\n \
             a = a + 1\nend\n",
        ),
        Language::Rust => ("probe.rs", "pub fn probe(a: &mut [u8]) { for x in a { *x ^= 1 } }\n"),
    }
}
