//! The installed compilers and their options, and how a recipe is spelled with them.

mod discover;
mod own_recipes;
mod passes;

use flagtune_search::{Dimension, Domain, Lever, Point};
use flagtune_toolchain::{Catalogue, Class, Compiler, Flags, Knob, Values, layout_flags, level};

pub(crate) use self::discover::{catalogue, discover, discover_all, probed_classes};
use self::own_recipes::{Flag, setting_of};
pub(crate) use self::passes::{PASSES, PassChoice, unordered};
use crate::axes::{Axes, Axis};
use crate::config::{Config, Parameter, Value};
use crate::error::Result;
use crate::menu::CompilerMenu;
use crate::recipe::{Kind, Pick, Recipe, Step};
use crate::variant::Variant;

/// One compiler and its options.
pub(crate) struct Branch {
    pub compiler: Compiler,
    pub catalogue: Catalogue,
    /// `None` unless it is Clang.
    pub passes: Option<PassChoice>,
    /// The flags of each of the user's own recipes for it.
    own_flags: Vec<Vec<Flag>>,
}

pub(crate) struct TuningSpace {
    /// The baseline's compiler comes first. There is none when only parameters are tuned.
    pub branches: Vec<Branch>,
    /// What the search may set, with every compiler.
    pub axes: Vec<Axis>,
    /// For each branch, an axis for every knob, and then the parameters.
    spellings: Vec<Axes>,
    parameters: Vec<Parameter>,
}

impl TuningSpace {
    pub fn new(branches: Vec<Branch>, config: &Config) -> Result<Self> {
        let parameters = config.parameters.clone();
        let commands = (0..branches.len().max(1)).map(|index| command(&branches, index));
        let options = branches.iter().zip(commands.clone()).flat_map(|(branch, command)| {
            branch.catalogue.knobs.iter().map(move |knob| axis_of(knob, command))
        });
        let own = parameters.iter().map(|parameter| Axis {
            dimension: parameter.dimension.clone(),
            labels: parameter.choices().iter().map(Value::to_string).collect(),
            exact: None,
            compiler: None,
        });
        let mut axes: Vec<Axis> = options.chain(own).collect();
        let spellings = commands.map(|it| Axes::of(&axes, it)).collect::<Result<_>>()?;
        axes.retain(|axis| {
            // Link-time optimisation makes every build slow, so it has a stage of its own.
            let kind = Kind::of_option(&axis.dimension.name);
            !axis.is_option() || kind != Kind::Lto && config.tries(kind)
        });
        Ok(Self { branches, axes, spellings, parameters })
    }

    /// The compiler of a recipe; `None` when nothing is built.
    pub fn branch(&self, recipe: &Recipe) -> Option<&Branch> {
        self.branches.get(self.branch_index(recipe))
    }

    fn branch_index(&self, recipe: &Recipe) -> usize {
        let mut indices = 0..self.branches.len();
        indices.find(|&index| command(&self.branches, index) == recipe.compiler()).unwrap_or(0)
    }

    /// The flags, files and parameters that a recipe stands for.
    pub fn variant(&self, recipe: &Recipe) -> Variant {
        let index = self.branch_index(recipe);
        let mut variant = Variant { launcher: recipe.launcher(), ..Variant::default() };
        let axes = &self.spellings[index];
        if let Some(Branch { compiler, catalogue, .. }) = self.branches.get(index) {
            let flags_on = |file: Option<&str>| {
                let options = recipe.steps().filter(|it| matches!(it, Step::Option { .. }));
                let own = options.filter(|step| step.file() == file);
                let settings = own.filter_map(|step| axes.setting(step));
                catalogue.flags(&Vec::from_iter(settings.map(|(knob, it)| (knob, it as i64))))
            };
            let (build, mut last) = (&mut variant.delta, Vec::new());
            build.compiler = recipe.compiler().map(|_| compiler.clone());
            for step in recipe.steps() {
                match step {
                    Step::Option { file: Some(file), .. } if !build.files.contains_key(file) => {
                        build.files.insert(file.clone(), flags_on(Some(file)).unit);
                    }
                    // A standard level of the instruction set is not among the option's values.
                    Step::Option { value: Pick::Choice(flags), .. }
                        if step.kind() == Kind::Isa && axes.setting(step).is_none() =>
                    {
                        build.flags.extend(flags.split(' ').map(String::from));
                    }
                    Step::Passes { file, passes } => {
                        build.passes.insert(file.clone(), passes.clone());
                    }
                    Step::Profile => build.pgo = true,
                    Step::Linkage(linkage) => last.extend(linkage.flags.iter().cloned()),
                    Step::Layout(image) => {
                        last.extend(layout_flags(compiler.family).iter().map(ToString::to_string));
                        build.layout = Some(image.clone());
                    }
                    Step::Compiler(_)
                    | Step::Option { .. }
                    | Step::Parameter { .. }
                    | Step::Patch { .. }
                    | Step::Environment(_) => {}
                }
            }
            let Flags { program, unit } = flags_on(None);
            build.flags.extend(program.into_iter().chain(unit).chain(last));
            build.files.retain(|_, flags| !flags.is_empty());
            for step in recipe.steps() {
                if let Step::Patch { file, diff, .. } = step {
                    variant.patch(file.clone(), diff.clone());
                }
            }
        }
        let (point, first) = (axes.point(recipe), axes.all().len() - self.parameters.len());
        for (index, parameter) in self.parameters.iter().enumerate() {
            variant.set(parameter, parameter.value(axes.space().value(&point, first + index)));
        }
        variant
    }

    /// What a branch offers, but for what depends on the build and on where its time goes.
    pub fn menu(&self, index: usize, config: &Config) -> Result<CompilerMenu> {
        let (catalogue, spelling) = (&self.branches[index].catalogue, &self.spellings[index]);
        let steps = |lever: &flagtune_toolchain::Lever| -> Recipe {
            let settings = lever.settings.iter().map(|&(knob, value)| (knob, value as f64));
            let point = spelling.space().with(&Point::default(), settings);
            spelling.steps(&point).filter(|step| config.tries(step.kind())).collect()
        };
        let (late, early): (Vec<_>, Vec<_>) = catalogue.levers.iter().partition(|it| it.late);
        // The levers of the classes that the user has allowed come before the usual first one.
        let first = early.iter().find(|lever| lever.name.parse::<Class>().is_err());
        let opening = first.map(|lever| steps(lever).only(is_for_the_opening)).unwrap_or_default();
        let mut instruction_sets = early.iter().rev().map(|lever| steps(lever));
        let unfused = instruction_sets.find_map(|it| it.step(Kind::Isa).cloned());
        // The user's own spelling, from `--include`, goes before the usual one.
        let lto = early.iter().chain(&late).find_map(|it| steps(it).step(Kind::Lto).cloned());
        let levers = early.iter().map(|lever| self.lever(index, &lever.name, &lever.settings));
        let levers: Vec<Lever> = levers.collect::<Result<_>>()?;
        let whole_program = catalogue.knobs.iter().filter(|knob| knob.whole_program);
        let own_recipe = |flags: &Vec<Flag>| {
            let settings = flags.iter().filter_map(|flag| setting_of(flag, catalogue));
            let steps = settings.map(|(knob, value)| spelling.all()[knob].step(value as f64));
            steps.filter(|step| config.tries(step.kind())).collect()
        };
        Ok(CompilerMenu {
            own_recipes: self.branches[index].own_flags.iter().map(own_recipe).collect(),
            command: command(&self.branches, index).map(Into::into),
            unfused: unfused.filter(|step| !opening.contains(step)),
            opening,
            big_steps: Vec::from_iter(lto),
            defers_profile: false,
            levers: levers.into_iter().filter(|lever| !lever.settings.is_empty()).collect(),
            whole_program: whole_program.map(|knob| knob.name.clone()).collect(),
            pass_order: None,
            extras: Vec::new(),
        })
    }

    /// Every form of link-time optimisation that a branch has.
    pub fn forms_of_lto(&self, index: usize) -> impl Iterator<Item = Step> {
        let axes = self.spellings[index].all().iter().filter(|axis| axis.is_option());
        let lto = axes.filter(|axis| Kind::of_option(&axis.dimension.name) == Kind::Lto);
        lto.flat_map(|axis| (1..axis.labels.len()).map(|value| axis.step(value as f64)))
    }

    /// Settings of a branch's knobs as a lever of the search, less those that it may not set.
    pub fn lever(&self, index: usize, name: &str, settings: &[(usize, i64)]) -> Result<Lever> {
        let searched = Axes::of(&self.axes, command(&self.branches, index))?;
        let settings = settings.iter().filter_map(|&(knob, value)| {
            searched.setting(&self.spellings[index].all()[knob].step(value as f64))
        });
        Ok(Lever { name: name.into(), settings: settings.collect() })
    }
}

/// What recipes call a branch's compiler.
fn command(branches: &[Branch], index: usize) -> Option<&str> {
    (index > 0).then(|| branches[index].compiler.command.as_str())
}

/// Whether it is the level, the instruction set, or what lets rustc optimise a crate as a whole.
fn is_for_the_opening(step: &Step) -> bool {
    let flags = step.to_string();
    step.kind() == Kind::Isa
        || flags.starts_with("-Ccodegen-units")
        || level(std::slice::from_ref(&flags)).is_some()
}

fn axis_of(knob: &Knob, compiler: Option<&str>) -> Axis {
    let (domain, default, labels) = match knob.values {
        Values::Choice(ref values) => {
            let labels: Vec<_> = values.iter().map(|words| words.join(" ")).collect();
            (Domain::Choice { count: values.len() }, 0.0, labels)
        }
        Values::Integer { low, high, default, log, .. } => {
            (Domain::Integer { low, high, log }, default as f64, Vec::new())
        }
    };
    // An instruction set is inexact only for its fused multiply-add.
    let unfused = labels.iter().position(|words| words.split(' ').any(|word| word == "-mno-fma"));
    let is_inexact = matches!(knob.class, Class::Rounding | Class::FastMath | Class::FiniteMath);
    Axis {
        dimension: Dimension {
            group: knob.group.clone(),
            weight: knob.weight,
            in_code: true,
            ..Dimension::new(&knob.name, domain, default)
        },
        exact: is_inexact.then(|| unfused.map_or(default, |index| index as f64)),
        labels,
        compiler: compiler.map(Into::into),
    }
}
