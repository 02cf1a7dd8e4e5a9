//! Whether Clang's order of passes may be tuned for a program, and with which passes.

use flagtune_pipeline::{Aim, Pass, Repertoire};
use flagtune_search::Kind;
use flagtune_toolchain::{
    BuildError, Class, Compiler, Family, LeftOut, Unit, find_opt, repertoire, rules_out_ordering,
};
use wildmatch::WildMatch;

use crate::config::Config;
use crate::error::{Result, refuse};
use crate::lab::Lab;
use crate::objective::Quantity;
use crate::recipe::Kind as StepKind;

/// What `--exclude` calls the whole of it. One pass is `passes:licm`.
pub(crate) const PASSES: &str = "passes";

const EXCLUDED: &str = "is excluded";

pub(crate) enum PassChoice {
    Tuned {
        aim: Aim,
        repertoire: Repertoire,
    },
    Excluded,
    /// With a phrase that says why.
    Impossible(String),
}

impl PassChoice {
    /// `None` unless the compiler is Clang.
    pub fn of(compiler: &Compiler, lab: &Lab) -> Result<Option<Self>> {
        let options = &lab.config.options;
        let asked: Vec<_> = options.include.iter().filter(|it| it.starts_with(PASSES)).collect();
        let names = || repertoire().passes.keys().map(|pass| name_of(pass));
        if let Some(unknown) = asked.iter().find(|glob| !names().any(|it| matches([**glob], &it))) {
            refuse!(
                "--include {unknown} names no pass; `flagtune space` lists them as {PASSES}:NAME"
            );
        }
        if compiler.family != Family::Clang {
            return Ok(None);
        }
        let repertoire = repertoire().only(|pass, its| {
            let name = name_of(pass);
            let is_allowed = class_of(its).is_allowed_by(&lab.config.allow);
            matches(asked.clone(), &name) || is_allowed && !matches(&options.exclude, &name)
        });
        let is_excluded = matches(&options.exclude, PASSES) || !lab.config.tries(StepKind::Passes);
        if repertoire.passes.is_empty() || is_excluded {
            return Ok(Some(Self::Excluded));
        }
        let units = lab.facts().map_or(&[][..], |facts| &facts.units);
        let aim = match find_opt(compiler, &lab.supervisor) {
            Ok(_) => aim(&lab.config, units),
            Err(BuildError::Refused(why)) => Err(why),
            Err(error) => return Err(error.into()),
        };
        Ok(Some(aim.map_or_else(Self::Impossible, |aim| Self::Tuned { aim, repertoire })))
    }

    /// Whether a pattern of `--exclude` matches the whole of it, or any pass.
    pub fn is_named_by(glob: &str) -> bool {
        let glob = WildMatch::new(glob);
        glob.matches(PASSES) || repertoire().passes.keys().any(|pass| glob.matches(&name_of(pass)))
    }

    /// The name of each pass, with its class and what may be done to it.
    pub fn tried(&self) -> Vec<(String, Class, Vec<String>)> {
        let Self::Tuned { repertoire, .. } = self else { return Vec::new() };
        let passes = repertoire.passes.iter().map(|(name, pass)| {
            let verbs = ["insert", "repeat", "drop", "move"].map(String::from);
            let verbs = verbs.into_iter().take(if pass.stays { 2 } else { 4 });
            (name_of(name), class_of(pass), verbs.chain(pass.options.iter().cloned()).collect())
        });
        passes.collect()
    }

    pub fn left_out(&self) -> Vec<LeftOut> {
        let whole = |reason: String| vec![LeftOut { name: PASSES.into(), reason }];
        let tuned = match self {
            Self::Tuned { repertoire, .. } => repertoire,
            Self::Excluded => return whole(EXCLUDED.into()),
            Self::Impossible(why) => return whole(format!("keep their order: {why}")),
        };
        let others =
            repertoire().passes.iter().filter(|(name, _)| !tuned.passes.contains_key(*name));
        let others = others.map(|(name, pass)| LeftOut {
            name: name_of(name),
            reason: match &pass.experimental {
                Some(why) => format!("needs --allow {}: {why}", Class::Experimental),
                None => EXCLUDED.into(),
            },
        });
        others.collect()
    }
}

/// The sentence that says why no order of passes was sought.
pub(crate) fn unordered(why: &str) -> String {
    format!("The order of LLVM's passes was not tuned: {why}.")
}

fn class_of(pass: &Pass) -> Class {
    if pass.experimental.is_some() { Class::Experimental } else { Class::Safe }
}

fn name_of(pass: &str) -> String {
    format!("{PASSES}:{pass}")
}

fn matches<'a>(globs: impl IntoIterator<Item = &'a String>, name: &str) -> bool {
    globs.into_iter().any(|glob| WildMatch::new(glob).matches(name))
}

/// What the passes are ordered for, or why they are not.
fn aim(config: &Config, units: &[Unit]) -> Result<Aim, String> {
    let ruled_out = |unit: &Unit| unit.flags.iter().find(|flag| rules_out_ordering(flag)).cloned();
    let flags: Option<Vec<_>> = units.iter().map(ruled_out).collect();
    if let Some(flag) = flags.and_then(|mut flags| flags.pop()) {
        return Err(format!("{flag} needs Clang's own passes"));
    }
    let objective = &config.objective;
    let why = match objective.quantity {
        _ if config.options.strategy.unwrap_or_default() != Kind::Auto => {
            "only --strategy auto searches it"
        }
        _ if objective.versus.is_some() => "a trade-off front is made of flags alone",
        Quantity::Size if !objective.maximize => return Ok(Aim::Size),
        Quantity::Time | Quantity::Metric | Quantity::Counter(_) => return Ok(Aim::Speed),
        _ => "it does little for this objective",
    };
    Err(why.into())
}
