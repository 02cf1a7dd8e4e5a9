//! The options that tuning would try, and those that it would leave out.

use std::fmt;

use flagtune_search::Domain;
use flagtune_toolchain::{Class, Flags, Values};
use serde::Serialize;

use crate::config::{Config, Value};
use crate::error::Result;
use crate::lab::Lab;
use crate::recipe::Kind;
use crate::record::NotTried;
use crate::space::{Branch, PassChoice, discover_all};

/// What `flagtune space` prints.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Listing {
    /// Everything that may be tried.
    pub options: Vec<Tried>,
    /// Everything else that the compilers offer, and the files that no option may reach.
    pub left_out: Vec<LeftOut>,
    /// The moves that `auto` tries first, in order.
    pub levers: Vec<String>,
}

/// An option in the space.
#[derive(Clone, Debug, Serialize)]
pub struct Tried {
    /// Its name.
    pub name: String,
    /// Its compiler; `None` for one of the user's parameters.
    pub compiler: Option<String>,
    /// The options that it is mutated with.
    pub group: String,
    /// Why it may be tried: it is safe, or its class is allowed.
    pub class: Class,
    /// What it may be set to, besides the baseline's value.
    pub values: Vec<String>,
}

/// An option that is not in the space, or a file that is not tuned.
#[derive(Clone, Debug, Serialize)]
pub struct LeftOut {
    /// Its name.
    pub name: String,
    /// Its compiler.
    pub compiler: String,
    /// Why it is not tried.
    pub reason: String,
}

impl Listing {
    /// Builds the baseline in a temporary copy, to learn its compiler and flags. Nothing is run.
    pub fn of(config: &Config) -> Result<Self> {
        let mut listing = Self::default();
        Lab::with_temporary(config, |lab| {
            let (branches, unfit) = discover_all(&lab)?;
            branches.into_iter().for_each(|branch| listing.add(branch, config));
            let left_out =
                |reason| LeftOut { name: "another compiler".into(), compiler: "-".into(), reason };
            listing.left_out.extend(unfit.into_iter().map(left_out));
            listing.add_untuned_files(&lab)
        })?;
        listing.options.extend(config.parameters.iter().map(|parameter| Tried {
            name: parameter.name().into(),
            compiler: None,
            group: "parameter".into(),
            class: Class::Safe,
            values: match parameter.dimension.domain {
                Domain::Choice { .. } => parameter.choices().iter().map(Value::to_string).collect(),
                Domain::Integer { low, high, .. } => vec![format!("{low}..{high}")],
                Domain::Real { low, high, .. } => vec![format!("{low:?}..{high:?}")],
            },
        }));
        Ok(listing)
    }

    fn add_untuned_files(&mut self, lab: &Lab) -> Result<()> {
        let Some(facts) = lab.facts() else { return Ok(()) };
        let compiler = facts.compiler.as_ref().map_or("-", |compiler| &compiler.command);
        let files = facts.untuned.clone().into_iter().chain(lab.held_files()?);
        self.left_out.extend(files.map(|(name, reason)| LeftOut {
            name,
            compiler: compiler.into(),
            reason,
        }));
        Ok(())
    }

    fn add(&mut self, Branch { compiler, mut catalogue, passes, .. }: Branch, config: &Config) {
        let compiler = compiler.command;
        let is_wanted = |name: &str| config.tries(Kind::of_option(name));
        self.levers.extend(catalogue.levers.iter().filter_map(|lever| {
            let mut settings = lever.settings.clone();
            settings.retain(|(knob, _)| is_wanted(&catalogue.knobs[*knob].name));
            let Flags { program, unit } = catalogue.flags(&settings);
            (!settings.is_empty())
                .then(|| format!("{compiler} {}", [program, unit].concat().join(" ")))
        }));
        for knob in catalogue.knobs.extract_if(.., |knob| !is_wanted(&knob.name)) {
            let (name, compiler) = (knob.name, compiler.clone());
            self.left_out.push(LeftOut { name, compiler, reason: NotTried::UNWANTED.into() });
        }
        self.options.extend(catalogue.knobs.into_iter().map(|knob| Tried {
            name: knob.name,
            compiler: Some(compiler.clone()),
            group: knob.group,
            class: knob.class,
            values: match knob.values {
                Values::Choice(values) => {
                    values.iter().skip(1).map(|words| words.join(" ")).collect()
                }
                Values::Integer { prefix, low, high, .. } => {
                    vec![format!("{}{low}..{high}", prefix.join(" "))]
                }
            },
        }));
        self.options.extend(passes.iter().flat_map(PassChoice::tried).map(
            |(name, class, values)| Tried {
                name,
                compiler: Some(compiler.clone()),
                group: "pass order".into(),
                class,
                values,
            },
        ));
        let left_out =
            catalogue.left_out.into_iter().chain(passes.iter().flat_map(PassChoice::left_out));
        self.left_out.extend(left_out.map(|option| LeftOut {
            name: option.name,
            compiler: compiler.clone(),
            reason: option.reason,
        }));
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for Tried { name, compiler, group, class, values } in &self.options {
            let compiler = compiler.as_deref().unwrap_or("-");
            writeln!(
                out,
                "tried     {compiler}  {name:44} {class}, {group}: {}",
                values.join(" | ")
            )?;
        }
        for LeftOut { name, compiler, reason } in &self.left_out {
            writeln!(out, "left out  {compiler}  {name:44} {reason}")?;
        }
        self.levers.iter().try_for_each(|lever| writeln!(out, "lever     {lever}"))?;
        writeln!(out, "{} tried, {} left out", self.options.len(), self.left_out.len())
    }
}
