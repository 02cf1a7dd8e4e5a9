//! The user's own parameters.

use std::collections::BTreeSet;
use std::fmt;

use flagtune_search::{Dimension, Domain};
use flagtune_toolchain::Delta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Above this, whole numbers are no longer exact in the search's coordinates.
const LARGEST_INTEGER: u64 = 1 << 53;

/// Real values are tried, shown and exported with this many significant digits.
const REAL_DIGITS: usize = 6;

/// A value of a parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number, a string, true or false")]
pub enum Value {
    /// On or off.
    Switch(bool),
    /// A whole number.
    Integer(i64),
    /// A real number.
    Real(f64),
    /// Any text.
    Text(String),
}

impl Value {
    fn number(&self) -> Option<f64> {
        match *self {
            Self::Integer(number) => Some(number as f64),
            Self::Real(number) => Some(number),
            Self::Switch(_) | Self::Text(_) => None,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Switch(on) => write!(formatter, "{on}"),
            Self::Integer(number) => write!(formatter, "{number}"),
            // `Debug` keeps the point in 2.0, without which a C macro would become an integer.
            Self::Real(number) => write!(formatter, "{number:?}"),
            Self::Text(text) => formatter.write_str(text),
        }
    }
}

/// A `[[parameter]]` table.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ParameterTable {
    /// `{name}` in a build or run command is replaced by the value.
    pub name: String,
    /// The values to choose from.
    pub values: Option<Vec<Value>>,
    /// The lowest and highest value: whole numbers, unless either is written with a point.
    pub range: Option<[Value; 2]>,
    /// Search the range on a logarithmic scale.
    #[serde(default)]
    pub log: bool,
    /// The baseline's value; otherwise the first or lowest.
    pub default: Option<Value>,
    /// Passed to the compiler with `{}` replaced by the value; without `{}`, passed when on.
    pub flag: Option<String>,
}

/// A checked parameter.
#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub dimension: Dimension,
    /// Whether `{name}` is in the build command or the baseline's flags.
    pub in_build: bool,
    choices: Vec<Value>,
    flag: Option<Vec<String>>,
}

impl Parameter {
    /// The error is a phrase about the parameter.
    pub fn new(table: &ParameterTable) -> Result<Self, String> {
        let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
        if table.name.is_empty() || !table.name.chars().all(is_word) || table.name == "exe" {
            return Err("needs a name of letters, digits, `_` and `-`, other than `exe`".into());
        }
        let choices = match (&table.values, &table.range) {
            (Some(_), Some(_)) => return Err("has both `values` and `range`; keep one".into()),
            (Some(values), None) => values.clone(),
            (None, Some(_)) => Vec::new(),
            (None, None) => vec![Value::Switch(false), Value::Switch(true)],
        };
        let (domain, default) = match &table.range {
            Some(range) => ranged(range, table)?,
            None => chosen(&choices, table)?,
        };
        let is_switch =
            !choices.is_empty() && choices.iter().all(|v| matches!(v, Value::Switch(_)));
        let flag = match &table.flag {
            Some(flag) if !flag.contains("{}") && !is_switch => {
                return Err(format!("needs `{{}}` in its flag `{flag}`, where the value goes"));
            }
            Some(flag) if flag.contains("{}") && table.values.is_none() && is_switch => {
                return Err("needs `values` or `range`".into());
            }
            Some(flag) => Some(shlex::split(flag).ok_or("has an unclosed quote in its flag")?),
            None => None,
        };
        let dimension =
            Dimension { in_code: false, ..Dimension::new(&table.name, domain, default) };
        let parameter = Self { dimension, in_build: false, choices, flag };
        let flags = |coordinate| parameter.flags(&parameter.value(coordinate));
        let can_vanish = (0..parameter.choices.len()).any(|index| flags(index as f64).is_empty());
        if let Some(word) =
            flags(default).iter().find(|word| can_vanish && opposite(word).is_none())
        {
            return Err(format!(
                "starts with `{word}`, which no later flag undoes; start without it"
            ));
        }
        Ok(parameter)
    }

    pub fn name(&self) -> &str {
        &self.dimension.name
    }

    /// The values of a choice; empty for a range.
    pub fn choices(&self) -> &[Value] {
        &self.choices
    }

    pub fn has_flag(&self) -> bool {
        self.flag.is_some()
    }

    pub fn is_used_in(&self, command: &str) -> bool {
        has_placeholder(command, self.name())
    }

    /// The value at a coordinate of the search.
    pub fn value(&self, coordinate: f64) -> Value {
        match self.dimension.domain {
            Domain::Choice { .. } => self.choices[coordinate as usize].clone(),
            Domain::Integer { .. } => Value::Integer(coordinate as i64),
            Domain::Real { .. } if coordinate == self.dimension.default => Value::Real(coordinate),
            Domain::Real { low, high, .. } => {
                let rounded = format!("{coordinate:.*e}", REAL_DIGITS - 1).parse();
                Value::Real(rounded.unwrap_or(coordinate).clamp(low, high))
            }
        }
    }

    /// Gives `value` to the build, if it takes this parameter.
    pub fn apply(&self, value: &Value, delta: &mut Delta) {
        let flags = self.flags(value);
        // The default's flags are part of the baseline, so those that nothing overrides are undone.
        let stale = self.flags(&self.value(self.dimension.default));
        let is_overridden =
            |word: &&String| flags.iter().any(|new| setting_of(new) == setting_of(word));
        delta
            .flags
            .extend(stale.iter().filter(|word| !is_overridden(word)).filter_map(|w| opposite(w)));
        delta.flags.extend(flags);

        if self.in_build {
            delta.parameters.insert(self.name().into(), value.to_string());
        }
    }

    fn flags(&self, value: &Value) -> Vec<String> {
        let words = self.flag.as_deref().unwrap_or_default();
        let text = match value {
            Value::Switch(false) if !words.iter().any(|word| word.contains("{}")) => return vec![],
            // The preprocessor reads an undefined `true` as 0.
            Value::Switch(on) => u8::from(*on).to_string(),
            other => other.to_string(),
        };
        words.iter().map(|word| word.replace("{}", &text)).filter(|w| !w.is_empty()).collect()
    }
}

/// Whether `{name}` is in `command`.
pub(crate) fn has_placeholder(command: &str, name: &str) -> bool {
    command.contains(&format!("{{{name}}}"))
}

/// What a flag sets, without the value.
fn setting_of(flag: &str) -> &str {
    flag.split_once('=').map_or(flag, |(name, _)| name)
}

/// The flag that undoes `flag`, if it has one.
fn opposite(flag: &str) -> Option<String> {
    match flag.split_at_checked(2)? {
        (_, "") => None,
        ("-D", definition) => Some(format!("-U{}", setting_of(definition))),
        (kind @ ("-f" | "-m"), name) if !name.contains('=') => Some(
            name.strip_prefix("no-").map_or(format!("{kind}no-{name}"), |on| format!("{kind}{on}")),
        ),
        _ => None,
    }
}

fn chosen(values: &[Value], table: &ParameterTable) -> Result<(Domain, f64), String> {
    if values.is_empty() {
        return Err("has no values".into());
    }
    if table.log {
        return Err("has `log`, which needs a `range`".into());
    }
    let mut seen = BTreeSet::new();
    for value in values {
        if value.number().is_some_and(|number| !number.is_finite()) {
            return Err(format!("lists {value}, which is not a finite number"));
        }
        if !seen.insert(value.to_string()) {
            return Err(format!("lists {value} twice"));
        }
    }
    let default = match &table.default {
        None => 0,
        Some(default) => values
            .iter()
            .position(|v| v == default || v.number().is_some() && v.number() == default.number())
            .ok_or(format!("has the default {default}, which is not among its values"))?,
    };
    Ok((Domain::Choice { count: values.len() }, default as f64))
}

fn ranged(range: &[Value; 2], table: &ParameterTable) -> Result<(Domain, f64), String> {
    let finite = |value: &Value| value.number().filter(|number| number.is_finite());
    let (Some(low), Some(high)) = (finite(&range[0]), finite(&range[1])) else {
        return Err("needs two finite numbers in its range".into());
    };
    if low > high {
        return Err("has a range that runs backwards; put the lower end first".into());
    }
    let log = table.log;
    if log && low <= 0.0 {
        return Err("has `log`, which needs a range above zero".into());
    }
    let domain = match *range {
        [Value::Integer(low), Value::Integer(high)] => {
            if low.unsigned_abs().max(high.unsigned_abs()) > LARGEST_INTEGER {
                return Err("has a range beyond the limit of 2^53".into());
            }
            Domain::Integer { low, high, log }
        }
        _ => Domain::Real { low, high, log },
    };
    let is_real = matches!(domain, Domain::Real { .. });
    let default = match &table.default {
        None => low,
        Some(default) => finite(default)
            .filter(|number| (low..=high).contains(number) && (is_real || number.fract() == 0.0))
            .ok_or(format!("has the default {default}, which is not in its range"))?,
    };
    Ok((domain, default))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parameter(table: &str) -> Result<Parameter, String> {
        Parameter::new(&toml::from_str(&format!("name = 'p'\n{table}")).unwrap())
    }

    fn flags_at(table: &str, coordinate: f64) -> Vec<String> {
        let parameter = parameter(table).unwrap();
        parameter.flags(&parameter.value(coordinate))
    }

    #[test]
    fn each_kind_of_value_reaches_the_compiler_as_c_would_spell_it() {
        assert_eq!(flags_at("flag = '-DFAST'", 0.0), [""; 0]);
        assert_eq!(flags_at("flag = '-DFAST'", 1.0), ["-DFAST"]);
        assert_eq!(flags_at("values = [true, false]\nflag = '-DF={}'", 0.0), ["-DF=1"]);
        assert_eq!(flags_at("values = ['a b']\nflag = '-D T={}'", 0.0), ["-D", "T=a b"]);
        assert_eq!(flags_at("range = [1, 9]\nflag = '-DN={}'", 4.0), ["-DN=4"]);
        assert_eq!(flags_at("range = [1, 9.0]\nflag = '-DX={}'", 2.0), ["-DX=2.0"]);
        assert_eq!(flags_at("range = [0.0, 1]\nflag = '-DX={}'", 1.0 / 3.0), ["-DX=0.333333"]);
    }

    #[test]
    fn leaving_the_default_undoes_its_flag() {
        let flags_of_second = |table| {
            let (parameter, mut delta) = (parameter(table).unwrap(), Delta::default());
            parameter.apply(&parameter.value(1.0), &mut delta);
            delta.flags
        };
        assert_eq!(
            flags_of_second("values = [true, false]\nflag = '-DF -fgcse'"),
            ["-UF", "-fno-gcse"]
        );
        assert_eq!(
            flags_of_second("values = ['A', 'B']\nflag = '-DUSE_{}'"),
            ["-UUSE_A", "-DUSE_B"]
        );
        assert_eq!(flags_of_second("values = [1, 2]\nflag = '-DN={}'"), ["-DN=2"]);
    }

    #[test]
    fn the_baseline_is_the_first_value_unless_a_default_is_set() {
        let default = |table| parameter(table).unwrap().dimension.default;
        assert_eq!(default("values = [8, 16]"), 0.0);
        assert_eq!(default("values = [8.0, 16.0]\ndefault = 16"), 1.0);
        assert_eq!(default("range = [4, 64]\nlog = true"), 4.0);
        assert_eq!(default("range = [4, 64]\ndefault = 32"), 32.0);
    }

    #[test]
    fn a_table_that_makes_no_sense_is_refused_with_the_reason() {
        for (table, reason) in [
            ("values = []", "no values"),
            ("values = [1, 1]", "twice"),
            ("values = [1, nan]", "finite"),
            ("values = [1]\nrange = [1, 2]", "both"),
            ("values = [1, 2]\ndefault = 3", "not among"),
            ("values = [1, 2]\nflag = '-DN'", "needs `{}`"),
            ("flag = '-DN={}'", "needs `values` or `range`"),
            ("values = [true, false]\nflag = '-static'", "no later flag undoes"),
            ("range = [2, 1]", "backwards"),
            ("range = [0, 8]\nlog = true", "above zero"),
            ("range = [0, 8]\ndefault = 0.5", "not in its range"),
            ("range = ['a', 'b']", "two finite numbers"),
        ] {
            let error = parameter(table).unwrap_err();
            assert!(error.contains(reason), "{table}: {error}");
        }
    }
}
