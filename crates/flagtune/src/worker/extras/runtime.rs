//! Where OpenMP's threads run, how they wait, and how many there are.

use std::env;
use std::thread::available_parallelism;

use super::Offer;
use crate::lab::Lab;
use crate::menu::Extra;
use crate::recipe::{Environment, Kind, Recipe, Step};

/// Each is tried, since it costs no build and no profile shows which would pay.
const LIKELY_GAIN: f64 = 0.02;

pub(super) fn has_openmp(lab: &Lab) -> bool {
    let mut flags = lab.facts().into_iter().flat_map(|it| &it.units).flat_map(|it| &it.flags);
    flags.any(|flag| flag.split('=').next() == Some("-fopenmp"))
}

pub(super) fn offer(lab: &Lab) -> Offer {
    if !has_openmp(lab) {
        return Err("the program does not use OpenMP".into());
    }
    let step = |name, what: &str, variables: &[(&str, &str)]| {
        Environment::new(Kind::Runtime, name, what, variables)
    };
    let binding = |how| {
        let variables = [("OMP_PROC_BIND", how), ("OMP_PLACES", "cores")];
        step("binding", &format!("threads bound to cores ({how})"), &variables)
    };
    let waiting = |how| step("waiting", &format!("{how} waiting"), &[("OMP_WAIT_POLICY", how)]);
    let mut steps =
        vec![binding("close"), binding("spread"), waiting("active"), waiting("passive")];
    // These decide which thread adds which term to a sum.
    if lab.config.allows_rounding() {
        let cores = available_parallelism().map_or(1, usize::from);
        for count in [cores / 2, cores / 4].into_iter().filter(|count| *count > 0) {
            let what = crate::units::count(count, "thread");
            steps.push(step("threads", &what, &[("OMP_NUM_THREADS", &count.to_string())]));
        }
        for how in ["static", "guided"] {
            steps.push(step("schedule", &format!("{how} schedule"), &[("OMP_SCHEDULE", how)]));
        }
    }
    let is_the_users = |(name, _): &(String, String)| {
        env::var_os(name).is_some()
            || lab.config.workloads.iter().any(|it| it.program_command().contains(name))
    };
    steps.retain(|step| !step.variables.iter().any(is_the_users));
    let extra = |step| Extra {
        steps: Recipe::from_iter([Step::Environment(step)]),
        likely_gain: LIKELY_GAIN,
    };
    Ok(steps.into_iter().map(extra).collect())
}
