//! Reads the output of `gcc -Q --help=...`.

use std::collections::BTreeMap;

use super::spelling;

/// The arguments that print it.
pub(super) const ARGUMENTS: [&str; 4] =
    ["-Q", "--help=optimizers", "--help=params", "--help=target"];

const ONLY_SMALL_LOOPS: &str = "-munroll-only-small-loops";

/// The options that a GCC lists, by key.
pub(super) type Help = BTreeMap<String, Listed>;

/// One option in the help.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Listed {
    pub name: String,
    pub state: State,
    /// The least and greatest values that it takes.
    pub bounds: Option<(i64, i64)>,
}

/// An option's state under the flags that the help was printed with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum State {
    Switch(bool),
    Value(String),
    /// Decided later, or for another language.
    Unstated,
}

impl Listed {
    pub fn number(&self) -> Option<i64> {
        match &self.state {
            State::Value(value) => value.parse().ok(),
            _ => None,
        }
    }

    /// Whether giving this flag would change nothing.
    pub fn agrees_with(&self, flag: &str) -> bool {
        match (&self.state, spelling::split(flag).1) {
            (State::Switch(on), None) => *on != spelling::is_negative(flag),
            (State::Value(value), Some(wanted)) => value == wanted,
            _ => false,
        }
    }
}

/// Where an option is listed both bare and with a value, the value's line follows, and wins.
pub(super) fn parse(text: &str) -> Help {
    let listed = text.lines().filter_map(|line| option(line).or_else(|| old_style_param(line)));
    let mut help: Help = listed.map(|listed| (spelling::key(&listed.name), listed)).collect();
    // From GCC 13, `-O2` unrolls the smallest loops on x86 and so lists unrolling as enabled. Naming
    // the option still unrolls the others.
    if help.get(ONLY_SMALL_LOOPS).is_some_and(|only| only.state == State::Switch(true))
        && let Some(unrolling) = help.get_mut("-funroll-loops")
    {
        unrolling.state = State::Unstated;
    }
    help
}

/// `  -fgcse  [enabled]` or `  --param=max-combine-insns=<2,4>  4`.
fn option(line: &str) -> Option<Listed> {
    let line = line.strip_prefix("  ").filter(|line| line.starts_with('-'))?;
    let (spelled, state) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let (name, argument) = spelling::split(spelled);
    let state = match state.trim() {
        "[enabled]" => State::Switch(true),
        "[disabled]" => State::Switch(false),
        text if text.is_empty() || text.starts_with('[') => State::Unstated,
        text => State::Value(text.into()),
    };
    Some(Listed { name: name.into(), state, bounds: argument.and_then(bounds) })
}

fn bounds(argument: &str) -> Option<(i64, i64)> {
    let (low, high) = argument.strip_prefix('<')?.strip_suffix('>')?.split_once(',')?;
    Some((low.parse().ok()?, high.parse().ok()?))
}

/// GCC 9's `  max-unroll-times  default 8 minimum 0 maximum 0`, where equal bounds mean no maximum.
fn old_style_param(line: &str) -> Option<Listed> {
    let words: Vec<_> = line.split_whitespace().collect();
    let [name, "default", value, "minimum", low, "maximum", high] = words[..] else { return None };
    let (low, high) = (low.parse().ok()?, high.parse().ok()?);
    Some(Listed {
        name: format!("--param={name}"),
        state: State::Value(value.into()),
        bounds: Some((low, if high > low { high } else { i32::MAX.into() })),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_kind_of_line_is_read() {
        let help = parse(
            "The following options control optimizations:\n  \
             -falign-loops      \t\t[enabled]\n  \
             -falign-loops=     \t\t16:11:8\n  \
             -fno-threadsafe-statics  \t\t[available in C++, ObjC++]\n  \
             -fvect-cost-model=[unlimited|dynamic] \tdynamic\n  \
             -fweb  \t\t[disabled]\n  \
             max-unroll-times   default 8 minimum 0 maximum 0\n\n  \
             Known ABIs (for use with the -mabi= option):\n    ms sysv\n",
        );
        assert_eq!(help.len(), 5);
        assert!(help["-falign-loops"].agrees_with("-falign-loops=16:11:8"));
        assert_eq!(help["-fthreadsafe-statics"].state, State::Unstated);
        assert!(help["-fvect-cost-model"].agrees_with("-fvect-cost-model=dynamic"));
        assert!(help["-fweb"].agrees_with("-fno-web") && !help["-fweb"].agrees_with("-fweb"));
        assert_eq!(help["--param=max-unroll-times"].number(), Some(8));
    }

    #[test]
    fn unrolling_that_is_kept_to_small_loops_is_neither_on_nor_off() {
        let unrolling = |only: &str| {
            let text = format!("  -funroll-loops  [enabled]\n  {ONLY_SMALL_LOOPS}  [{only}]\n");
            parse(&text)["-funroll-loops"].state.clone()
        };
        assert_eq!(["enabled", "disabled"].map(unrolling), [State::Unstated, State::Switch(true)]);
    }

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn a_param_is_read_back_whatever_its_padding(
            name in "[a-z][a-zA-Z0-9-]{0,40}",
            value: i64,
            bounds: Option<(i64, i64)>,
            gap in "[ \t]{1,30}",
        ) {
            let argument = bounds.map(|(low, high)| format!("<{low},{high}>")).unwrap_or_default();
            let help = parse(&format!("  --param={name}={argument}{gap}{value}\n"));
            let listed = &help[&format!("--param={name}")];
            prop_assert_eq!((listed.number(), listed.bounds), (Some(value), bounds));
        }

        #[test]
        fn any_text_gives_at_most_one_option_a_line(
            lines in prop::collection::vec("(  -|  --param=|  -O)?[=<>,é \t\\[a1-]{0,12}", 0..8)
        ) {
            let help = parse(&lines.join("\n"));
            prop_assert!(help.len() <= lines.len());
            prop_assert!(help.values().all(|listed| listed.name.starts_with('-')));
        }
    }
}
