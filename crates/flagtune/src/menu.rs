//! What can be tried on this program and this machine, as a worker found it.

use flagtune_pipeline::Aim;
use flagtune_search::Lever;
use flagtune_toolchain::Class;
use serde::{Deserialize, Serialize};

use crate::axes::{Axes, Axis};
use crate::error::Result;
use crate::recipe::{Kind, Recipe, Step};
use crate::record::NotTried;

/// The steps that the stages may propose.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Menu {
    /// The baseline's compiler comes first. There is one entry even where nothing is built.
    pub compilers: Vec<CompilerMenu>,
    /// Whether loops can be sought in the program's sources.
    pub has_loops: bool,
    /// The share of the time in the few hottest functions, where the program could be sampled.
    pub concentration: Option<f64>,
    /// Whether sampling found hardly any time in floating-point or vector instructions.
    pub is_scalar: bool,
    /// The kinds that cannot be tried at all.
    pub unavailable: Vec<NotTried>,
    /// What is likely to gain, but is not allowed.
    pub withheld: Option<Withheld>,
    /// The step that reorders the linked code, if that can be tried.
    pub layout: Option<Step>,
    /// Whether the time is spread over more code than a processor's caches hold.
    pub has_large_hot_code: bool,
}

/// Steps of one kind that are tried together, on top of a leader.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Extra {
    pub steps: Recipe,
    /// The share of the time that they might save.
    pub likely_gain: f64,
}

/// Steps that are measured on top of the answer, but kept out of it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Withheld {
    pub class: Class,
    pub steps: Recipe,
    /// What the user would give up.
    pub price: String,
}

/// What one compiler offers.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct CompilerMenu {
    /// `None` for the baseline's.
    pub command: Option<String>,
    /// The options of each of the user's own recipes for it.
    pub own_recipes: Vec<Recipe>,
    /// The level and the instruction set that usually win.
    pub opening: Recipe,
    /// That instruction set without fused multiply-add, for a program that must not have it.
    pub unfused: Option<Step>,
    /// The steps for link-time optimisation and for a profile, where they can be had.
    pub big_steps: Vec<Step>,
    /// Whether the profile is so likely to come to nothing that it is tried only after the stack.
    pub defers_profile: bool,
    /// Known strong moves, by the indices of this compiler's [`Axes`].
    pub levers: Vec<Lever>,
    /// The names of the options on which all files must agree.
    pub whole_program: Vec<String>,
    /// What the order of its passes would be searched for, if it can be.
    pub pass_order: Option<Aim>,
    /// Link options, other forms of LTO and environments, in the order in which they are tried.
    pub extras: Vec<Extra>,
}

impl Menu {
    /// What the compiler of `recipe` offers; `None` if that is not on the menu.
    pub fn compiler_of(&self, recipe: &Recipe) -> Option<&CompilerMenu> {
        self.compilers.iter().find(|it| it.command.as_deref() == recipe.compiler())
    }

    /// Whether the time is spread over many functions, as in an interpreter or a parser. Such code
    /// gains from profiles and inlining across files, where a few hot loops gain from flags.
    pub fn is_flat(&self) -> bool {
        const CONCENTRATED: f64 = 0.7;
        self.concentration.is_some_and(|share| share < CONCENTRATED)
    }

    /// The steps of a recipe from another campaign that can still be tried; `None` if its compiler
    /// cannot.
    pub fn admit(&self, recipe: &Recipe, axes: &[Axis]) -> Result<Option<Recipe>> {
        let Some(compiler) = self.compiler_of(recipe) else { return Ok(None) };
        let axes = Axes::of(axes, recipe.compiler())?;
        Ok(Some(recipe.only(|step| self.offers(compiler, &axes, step))))
    }

    /// Whether a stage could come to this step with this compiler, whose `axes` these are.
    pub fn offers(&self, compiler: &CompilerMenu, axes: &Axes, step: &Step) -> bool {
        match step.kind() {
            Kind::Compiler => true,
            _ if compiler.extras.iter().any(|it| it.steps.contains(step)) => true,
            Kind::Layout => self.layout.as_ref() == Some(step),
            // A lower level is not among the option's own values.
            Kind::Isa => axes.index_of(step).is_some(),
            Kind::Flags | Kind::Link => axes.setting(step).is_some(),
            Kind::Passes => compiler.pass_order.is_some(),
            Kind::Loops => self.has_loops,
            _ => compiler.big_steps.contains(step),
        }
    }
}

impl CompilerMenu {
    /// The recipe that only changes to this compiler.
    pub fn bare(&self) -> Recipe {
        self.command.iter().cloned().map(Step::Compiler).collect()
    }

    /// All of its big moves together, which usually wins.
    pub fn stack(&self) -> Recipe {
        let stack = self.bare().with(self.opening.steps().chain(&self.big_steps));
        if self.defers_profile { stack.without(Kind::Pgo) } else { stack }
    }

    /// Each of the user's own recipes as they gave it, and then with a profile if it can have one.
    pub fn starts(&self) -> impl Iterator<Item = Recipe> {
        let profile = self.big_steps.iter().find(|step| **step == Step::Profile);
        let given = self.own_recipes.iter().map(|options| self.bare().with(options.steps()));
        let starts = given.flat_map(move |given| [given.clone(), given.with(profile)]);
        starts.filter(|recipe| !recipe.is_baseline())
    }

    /// Whether files may differ in this step.
    pub fn is_per_file(&self, step: &Step) -> bool {
        let is_local = |name| step.is_flag() && !self.whole_program.contains(name);
        matches!(step, Step::Option { name, .. } if is_local(name))
    }

    /// `recipe` with the options that the search has added given only to the `hot` files, which saves
    /// rebuilding the others. Link-time optimisation compiles everything again in any case.
    pub fn confine(&self, recipe: &Recipe, hot: &[String]) -> Recipe {
        let is_added = |step: &&Step| {
            self.is_per_file(step) && step.file().is_none() && !self.opening.contains(step)
        };
        if hot.is_empty() || recipe.has(Kind::Lto) || recipe.has(Kind::Passes) {
            return recipe.clone();
        }
        let added = recipe.steps().filter(is_added);
        let on_hot = added.flat_map(|step| hot.iter().map(|file| step.on_file(file)));
        on_hot.chain(recipe.steps().filter(|step| !is_added(step)).cloned()).collect()
    }
}
