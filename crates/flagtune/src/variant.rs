//! A recipe spelled out for the toolchain: its very flags, with all that the guard has added.

use std::collections::BTreeMap;

use flagtune_toolchain::export::Answer;
use flagtune_toolchain::{Compiler, Delta, Subject, substitute};
use serde::{Deserialize, Serialize};

use crate::config::{Parameter, Value, Workload};
use crate::recipe::{Kind, Step};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Variant {
    #[serde(rename = "recipe")]
    pub delta: Delta,
    /// The value of each of the user's parameters.
    pub parameters: BTreeMap<String, Value>,
    /// The text of the script that starts the program, if it has an environment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launcher: Option<String>,
}

impl Variant {
    /// The user's own build, with every parameter at its default.
    pub fn baseline(parameters: &[Parameter]) -> Self {
        Self::with_values(parameters, &BTreeMap::new())
    }

    /// The user's own build, with the parameters that `values` names changed.
    pub fn with_values(parameters: &[Parameter], values: &BTreeMap<String, Value>) -> Self {
        let mut variant = Self::default();
        for parameter in parameters {
            let default = || parameter.value(parameter.dimension.default);
            variant.set(parameter, values.get(parameter.name()).cloned().unwrap_or_else(default));
        }
        variant
    }

    pub fn set(&mut self, parameter: &Parameter, value: Value) {
        parameter.apply(&value, &mut self.delta);
        self.parameters.insert(parameter.name().into(), value);
    }

    /// Adds the diff of a file, and what it needs in order to be built.
    pub fn patch(&mut self, file: String, diff: String) {
        const OPENMP: &str = "-fopenmp";
        if diff.contains("\n+#pragma omp ") && !self.delta.flags.iter().any(|flag| flag == OPENMP) {
            self.delta.flags.push(OPENMP.into());
        }
        self.delta.patches.insert(file, diff);
    }

    /// The parameters as they are written into commands.
    pub fn substitutions(&self) -> BTreeMap<String, String> {
        self.parameters.iter().map(|(name, value)| (name.clone(), value.to_string())).collect()
    }

    /// What the exports are made from.
    pub fn answer(
        &self,
        subject: Subject,
        baseline_compiler: Option<Compiler>,
        baseline: &Self,
        workloads: &[Workload],
    ) -> Answer {
        let tuning = workloads.iter().filter(|workload| !workload.held_out);
        Answer {
            subject,
            baseline_compiler,
            baseline_flags: baseline.delta.flags.clone(),
            delta: self.delta.clone(),
            profile: None,
            plain: None,
            folder: None,
            training: tuning
                .map(|workload| substitute(&workload.script(), &self.substitutions()))
                .collect(),
        }
    }

    /// The steps that give files an order of passes of their own.
    pub fn pass_orders(&self) -> impl Iterator<Item = Step> {
        self.delta.passes.clone().into_iter().map(|(file, passes)| Step::Passes { file, passes })
    }

    /// Its compiler, flags and parameters as one list, for showing.
    pub fn settings(&self) -> Vec<String> {
        let compiler = self.delta.compiler.iter().map(|compiler| compiler.command.clone());
        let parameters = self.parameters.iter().map(|(name, value)| format!("{name}={value}"));
        compiler.chain(self.delta.flags.clone()).chain(parameters).collect()
    }
}

/// Whether a flag, or an option's name, is the one that sets the instruction set.
pub(crate) fn names_a_processor(flag: &str) -> bool {
    Kind::of_option(flag) == Kind::Isa
}
