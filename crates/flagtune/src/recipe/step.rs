//! One change to how a program is built or run.

use std::fmt;
use std::hash::{Hash, Hasher};

use flagtune_toolchain::Passes;
use serde::{Deserialize, Serialize};

use super::{Environment, Kind, Linkage};
use crate::units::significant;

/// A part of a recipe that can be taken out by itself. Steps name what they set, so a stored one
/// keeps its meaning when the space of options changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    /// Another compiler, by its command.
    Compiler(String),
    /// A value for one of the compiler's options, on one file or on all of them.
    Option {
        name: String,
        value: Pick,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        file: Option<String>,
    },
    /// A value for one of the user's parameters.
    Parameter { name: String, value: Pick },
    /// An order of LLVM's passes for one file.
    Passes { file: String, passes: Passes },
    /// A profile of the workloads.
    Profile,
    /// A unified diff for one file, with a phrase that says what it does.
    Patch { file: String, diff: String, what: String },
    /// Variables for the program's runs.
    Environment(Environment),
    /// Libraries to link in.
    Linkage(Linkage),
    /// A new order for the code of the program or library at this path.
    Layout(String),
}

/// The value of an option or a parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Pick {
    Number(f64),
    /// One of several choices. For an option these are its flags.
    Choice(String),
}

impl Step {
    /// The step that sets the option `name` with these flags, on every file.
    pub fn option(name: &str, flags: &str) -> Self {
        Self::Option { name: name.into(), value: Pick::Choice(flags.into()), file: None }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Compiler(_) => Kind::Compiler,
            Self::Option { name, .. } => Kind::of_option(name),
            Self::Parameter { .. } => Kind::Flags,
            Self::Passes { .. } => Kind::Passes,
            Self::Profile => Kind::Pgo,
            Self::Patch { .. } => Kind::Loops,
            Self::Environment(environment) => environment.kind,
            Self::Linkage(linkage) => linkage.kind,
            Self::Layout(_) => Kind::Layout,
        }
    }

    /// The name of the option, the parameter or the part of the environment that it sets.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Option { name, .. } | Self::Parameter { name, .. } => Some(name),
            Self::Environment(environment) => Some(&environment.name),
            Self::Linkage(linkage) => Some(&linkage.name),
            _ => None,
        }
    }

    /// The one file that it applies to; `None` if it is for the whole program.
    pub fn file(&self) -> Option<&str> {
        match self {
            Self::Option { file, .. } => file.as_deref(),
            Self::Passes { file, .. } | Self::Patch { file, .. } => Some(file),
            _ => None,
        }
    }

    /// What a machine must have for it, where the step itself says.
    pub fn needs(&self) -> Option<&String> {
        match self {
            Self::Environment(Environment { needs, .. }) | Self::Linkage(Linkage { needs, .. }) => {
                needs.as_ref()
            }
            _ => None,
        }
    }

    /// The same step on one file, if it is an option.
    pub fn on_file(&self, file: &str) -> Self {
        match self.clone() {
            Self::Option { name, value, .. } => {
                Self::Option { name, value, file: Some(file.into()) }
            }
            other => other,
        }
    }

    /// Whether it is a parameter, or any option but those for the instruction set and LTO.
    pub fn is_flag(&self) -> bool {
        matches!(self.kind(), Kind::Flags | Kind::Link) && !matches!(self, Self::Linkage(_))
    }

    /// Whether the search for flags sets it: an option or a parameter, for the whole program.
    pub fn is_setting(&self) -> bool {
        (self.is_flag() || self.kind() == Kind::Isa) && self.file().is_none()
    }

    /// What it sets. A recipe has one step for each, in this order.
    pub(super) fn slot(&self) -> (Kind, Option<&str>, bool, Option<&str>) {
        (self.kind(), self.file(), matches!(self, Self::Parameter { .. }), self.name())
    }
}

// No step holds a NaN.
impl Eq for Step {}

impl Hash for Step {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.slot().hash(state);
        match self {
            Self::Option { value, .. } | Self::Parameter { value, .. } => match value {
                Pick::Number(number) => number.to_bits().hash(state),
                Pick::Choice(choice) => choice.hash(state),
            },
            Self::Compiler(text)
            | Self::Layout(text)
            | Self::Patch { diff: text, .. }
            | Self::Passes { passes: Passes { pipeline: text, .. }, .. } => text.hash(state),
            Self::Environment(environment) => environment.hash(state),
            Self::Linkage(linkage) => linkage.hash(state),
            Self::Profile => {}
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Compiler(command) => write!(out, "{command}")?,
            Self::Option { value: Pick::Choice(flags), .. } => write!(out, "{flags}")?,
            Self::Option { name, value, .. } | Self::Parameter { name, value } => {
                write!(out, "{name}={value}")?
            }
            Self::Passes { .. } => write!(out, "pass order")?,
            Self::Profile => write!(out, "profile")?,
            Self::Layout(_) => write!(out, "code layout")?,
            Self::Patch { what, .. }
            | Self::Environment(Environment { what, .. })
            | Self::Linkage(Linkage { what, .. }) => {
                return write!(out, "{what}");
            }
        }
        self.file().map_or(Ok(()), |file| write!(out, " on {file}"))
    }
}

impl fmt::Display for Pick {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) if number.fract() != 0.0 => {
                write!(out, "{}", significant(*number, 6))
            }
            Self::Number(number) => write!(out, "{number}"),
            Self::Choice(choice) => write!(out, "{choice}"),
        }
    }
}
