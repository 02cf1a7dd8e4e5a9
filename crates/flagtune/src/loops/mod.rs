//! Patches that fuse or restructure loops: finding those that are legal, and keeping those that pay.

mod assumptions;
mod clang;
mod command;
mod diff;
mod fuse;
mod heat;
mod search;
mod survey;
mod text;
mod trial;

use std::path::PathBuf;
use std::time::Duration;

use flagtune_measure::Instant;
use serde::{Serialize, Serializer};

pub use self::command::{HotNest, Restructured, Rewritten, Transformation};
pub(crate) use self::diff::FilePatch;
pub use self::fuse::{Fused, FusionKind, ProvedFusion, RefusedFusion};
pub(crate) use self::heat::vector_bytes;
use self::search::Search;
use self::survey::{FoundNest, Scope, Survey};
use crate::config::Config;
use crate::error::{Result, refuse};
use crate::lab::{Attempt, Baseline, Bench, Lab};
use crate::observer::{Observer, Progress};
use crate::store::Lock;
use crate::variant::Variant;

/// A study's other stages need time too. So the search has all of its own only if the nests may save
/// this share of the program's time, and none below the second.
const FULL_PROMISE: f64 = 0.25;
const LEAST_PROMISE: f64 = 0.02;

/// Where some loops are.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Loops {
    /// Relative to the program's folder.
    pub file: PathBuf,
    /// Their function.
    pub function: String,
    /// The line of each.
    pub lines: Vec<usize>,
}

/// The patches that a study should try.
#[derive(Default)]
pub(crate) struct Offer {
    /// The position of the build on which the hot nests ran fastest, with their patches. The same
    /// with threads may follow.
    pub restructured: Vec<(usize, Vec<FilePatch>)>,
    /// The most promising first.
    pub fusions: Vec<FilePatch>,
    /// Why the hottest nest stays as it is, if it does.
    pub note: Option<String>,
}

/// Searches the hot nests' rewrites on these `builds` for about so long, and lists the legal fusions.
pub(crate) fn offer(
    bench: &mut Bench,
    builds: &[Variant],
    time: Option<Duration>,
) -> Attempt<Offer> {
    let (lab, started) = (bench.lab().clone(), Instant::now());
    let scope = builds.first().map_or(Scope::Fusions, |it| Scope::Nests(heat::machine(&lab, it)));
    let survey = Survey::of(bench, &clang::find(&lab)?, scope)?;
    let fusions = Vec::from_iter(survey.fusions.iter().map(|it| &it.patch));
    let groups = diff::alone_and_together(&fusions);
    let fusions = groups.iter().filter_map(|group| diff::by_file(group)?.pop()).collect();

    let promise: f64 = survey.nests.iter().map(FoundNest::promise).sum();
    let time = time.map(|it| it.mul_f64((promise / FULL_PROMISE).min(1.0)));
    let deadline = time.and_then(|it| started.checked_add(it));
    let builds = if promise < LEAST_PROMISE { &[] } else { builds };
    let outcome = Search::new(bench, &survey.nests, deadline).run(builds)?;
    let forms = [false, true].map(|has_threads| outcome.patches(&survey.nests, has_threads));
    let forms = forms.iter().filter_map(|it| diff::by_file(&Vec::from_iter(it)));
    let mut restructured =
        Vec::from_iter(forms.filter(|it| !it.is_empty()).map(|it| (outcome.build, it)));
    restructured.dedup();
    let hottest =
        survey.nests.first().filter(|it| it.nest.lines.len() > 1 && restructured.is_empty());
    let note = hottest.and_then(|it| {
        Some(format!(
            "The loops at {} stay as they are: {}.",
            it.loops(),
            it.nest.obstacle.as_ref()?
        ))
    });
    Ok(Offer { restructured, fusions, note })
}

/// Why no loops can be sought in this program, if that is so.
pub(crate) fn obstacle(lab: &Lab) -> Option<String> {
    clang::find(lab).err().map(|error| error.to_string())
}

/// Builds and runs the baseline in a private copy, which lasts as long as the lock. Also finds Clang.
fn prepare(config: &Config, observer: &dyn Observer) -> Result<(Lock, Bench, String)> {
    if config.subject.is_none() {
        refuse!("there is no program to look for loops in; give sources, or --build and --run");
    }
    let lock = Lock::take(&config.study_folder(), &config.root)?;
    observer.progress(&Progress::at("building the baseline"));
    let lab = Lab::new(config.clone(), config.supervisor()?, lock.folder())?;
    let clang = clang::find(&lab)?;
    observer.progress(&Progress::at("running the baseline"));
    let Baseline { bench, .. } = Baseline::measure(lab, &|note| observer.note(&note))?;
    observer.progress(&Progress::at("reading the loops"));
    Ok((lock, bench, clang))
}

fn as_text<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Options;

    #[test]
    fn a_study_is_offered_a_fusion_that_says_where_it_is() {
        if flagtune_testkit::clang().is_none() {
            return;
        }
        let source = "int printf(const char *, ...), a[99], b[99];
            void fill(int n) {
                for (int i = 0; i < n; i++) a[i] = i;
                for (int i = 0; i < n; i++) b[i] += a[i];
            }
            int main(int n, char **v) { fill(n + 8), printf(\"%d\", b[5]); }\n";
        let folder = flagtune_testkit::folder(&[("a.c", source)]);
        let config = Config::new(Options::from_toml("sources = 'a.c'").unwrap(), folder.path());
        let offered = Lab::with_temporary(&config.unwrap(), |lab| {
            let mut bench = Baseline::measure(lab, &drop)?.bench;
            crate::lab::blame(offer(&mut bench, &[], None), "no offer")
        });
        let fusions = Vec::from_iter(offered.unwrap().fusions.into_iter().map(|it| it.what));
        assert_eq!(fusions, ["fuse the loops at a.c:3 and 4"]);
    }
}
