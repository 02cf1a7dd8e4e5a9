//! The actions of a policy, and the sequences of them that are measured.

use std::collections::BTreeMap;
use std::iter;

use flagtune_toolchain::Family;
use serde::{Deserialize, Serialize};

/// A sequence of actions, by its place in a [`Tree`].
pub type State = usize;

/// Where every sequence starts. Its action sets the level that speedups are measured against.
pub const ORIGIN: State = 0;

/// An option, a group of them, or a change to Clang's passes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Action {
    /// A few words.
    pub name: String,
    /// Its flags, separated by spaces.
    pub flags: String,
    /// Its edits of the pipeline.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub passes: Vec<String>,
    /// The program whose study found it, which validation must not be told its own answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found_for: Option<String>,
}

/// Every sequence of actions that a policy may take.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    actions: Vec<Action>,
    /// Each state's parent, which comes before it, and its action. The origin is its own parent.
    states: Vec<(State, usize)>,
}

/// A file in `data/`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    origin: String,
    flags: BTreeMap<String, String>,
    #[serde(default)]
    passes: BTreeMap<String, Vec<String>>,
    fork: Vec<Fork>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fork {
    after: Vec<String>,
    then: Vec<String>,
}

impl Tree {
    /// A tree of the origin alone, which has these flags.
    pub fn new(origin: &str) -> Self {
        let action = Action { name: origin.into(), flags: origin.into(), ..Action::default() };
        Self { actions: vec![action], states: vec![(ORIGIN, 0)] }
    }

    /// The tree that `train` measures; `None` for a family that has none.
    pub fn of(family: Family) -> Option<Self> {
        let text = match family {
            Family::Gcc => include_str!("../data/gcc.toml"),
            Family::Clang => include_str!("../data/clang.toml"),
            Family::Rustc => return None,
        };
        let table: Table = toml::from_str(text).expect("the table of actions is valid");
        let mut tree = Self::new(&table.origin);
        let action = |name: &String| match table.passes.get(name) {
            Some(passes) => {
                Action { name: name.clone(), passes: passes.clone(), ..Action::default() }
            }
            None => {
                let flags: Vec<_> = name.split(" + ").map(|it| table.flags[it].as_str()).collect();
                Action { name: name.clone(), flags: flags.join(" "), ..Action::default() }
            }
        };
        for Fork { after, then } in &table.fork {
            let fork = after.iter().fold(ORIGIN, |state, name| tree.add(state, action(name)));
            for name in then {
                tree.add(fork, action(name));
            }
        }
        Some(tree)
    }

    /// The state that `action` leads to from `parent`, which is added if it is new.
    pub fn add(&mut self, parent: State, action: Action) -> State {
        let step = (parent, place_in(&mut self.actions, action));
        place_in(&mut self.states, step)
    }

    /// Every state, each after its parent.
    pub fn states(&self) -> std::ops::Range<State> {
        0..self.states.len()
    }

    /// The states from which there is somewhere to go. Features are taken at these.
    pub fn forks(&self) -> Vec<State> {
        self.states().filter(|&state| self.is_fork(state)).collect()
    }

    /// The last fork on the way to `state`, which may be itself.
    pub fn fork_of(&self, state: State) -> State {
        if self.is_fork(state) { state } else { self.states[state].0 }
    }

    /// The state one step back; `None` for the origin.
    pub fn parent(&self, state: State) -> Option<State> {
        (state != ORIGIN).then(|| self.states[state].0)
    }

    /// The last action of a state.
    pub fn action(&self, state: State) -> &Action {
        &self.actions[self.action_index(state)]
    }

    /// The states from the origin to `state`, with both.
    pub fn path(&self, state: State) -> Vec<State> {
        let mut path: Vec<State> = self.ancestry(state).collect();
        path.reverse();
        path
    }

    /// The state of this tree that has the same actions as `state` of `other`.
    pub fn find(&self, other: &Self, state: State) -> Option<State> {
        let Some(parent) = other.parent(state) else {
            return (self.action(ORIGIN) == other.action(ORIGIN)).then_some(ORIGIN);
        };
        self.children(self.find(other, parent)?)
            .find(|&own| self.action(own) == other.action(state))
    }

    /// The part of this tree that `other` has too.
    pub(crate) fn shared_with(&self, other: &Self) -> Self {
        self.part(|state| other.find(self, state).is_some())
    }

    /// The states that are wanted, and those on the way to them.
    pub(crate) fn part(&self, is_wanted: impl Fn(State) -> bool) -> Self {
        let mut part = Self::new(&self.action(ORIGIN).flags);
        for state in self.states().filter(|&state| is_wanted(state)) {
            let steps = self.path(state).into_iter().skip(1);
            steps.fold(ORIGIN, |parent, step| part.add(parent, self.action(step).clone()));
        }
        part
    }

    fn is_fork(&self, state: State) -> bool {
        self.children(state).next().is_some()
    }

    pub(crate) fn children(&self, parent: State) -> impl Iterator<Item = State> {
        self.states().filter(move |&state| self.parent(state) == Some(parent))
    }

    /// `state`, its parent, and so on.
    pub(crate) fn ancestry(&self, state: State) -> impl Iterator<Item = State> {
        iter::successors(Some(state), |&state| self.parent(state))
    }

    /// The first step from `from` on the way to `goal`; `from` itself if that is the goal.
    pub(crate) fn step_towards(&self, from: State, goal: State) -> Option<State> {
        self.ancestry(goal).find(|&state| state == from || self.parent(state) == Some(from))
    }

    pub(crate) fn actions(&self) -> &[Action] {
        &self.actions
    }

    pub(crate) fn action_index(&self, state: State) -> usize {
        self.states[state].1
    }

    /// Whether one that was read from a file is a tree at all, with a choice to make.
    pub(crate) fn is_sound(&self) -> bool {
        let is_step = |(state, &(parent, action)): (State, &(State, usize))| {
            parent < state.max(1) && action < self.actions.len()
        };
        self.states.len() > 1 && self.states.iter().enumerate().all(is_step)
    }
}

fn place_in<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}
