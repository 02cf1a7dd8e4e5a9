//! Steps that change how a program is started, and the script that starts it so.

use serde::{Deserialize, Serialize};

use flagtune_toolchain::export::launcher;

use super::{Kind, Recipe, Step};

/// Variables that the C library, an allocator or OpenMP reads when the program starts.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) struct Environment {
    pub kind: Kind,
    /// What it sets, such as `binding`. A recipe has one step for each.
    pub name: String,
    /// The step in a few words.
    pub what: String,
    pub variables: Vec<(String, String)>,
    /// What a machine must have for it to work.
    pub needs: Option<String>,
}

impl Environment {
    pub fn new(kind: Kind, name: &str, what: &str, variables: &[(&str, &str)]) -> Self {
        let variables = variables.iter().map(|(name, it)| (name.to_string(), it.to_string()));
        let variables = variables.collect();
        Self { kind, name: name.into(), what: what.into(), variables, needs: None }
    }

    pub fn needing(self, needs: &str) -> Self {
        Self { needs: Some(needs.into()), ..self }
    }
}

impl Recipe {
    pub fn environments(&self) -> impl Iterator<Item = &Environment> {
        self.steps().filter_map(|step| match step {
            Step::Environment(environment) => Some(environment),
            _ => None,
        })
    }

    /// The steps that change what is built.
    pub fn for_the_build(&self) -> Self {
        self.only(|step| !matches!(step, Step::Environment(_)))
    }

    /// The others.
    pub fn for_the_run(&self) -> Self {
        self.only(|step| matches!(step, Step::Environment(_)))
    }

    /// The text of the script that starts the program; `None` if it needs none.
    pub fn launcher(&self) -> Option<String> {
        let variables = Vec::from_iter(self.environments().flat_map(|it| it.variables.clone()));
        (!variables.is_empty()).then(|| launcher(&variables))
    }
}
