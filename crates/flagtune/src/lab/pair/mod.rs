//! Deciding whether two candidates can be run in a [duet](super::duet), and sampling them so.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use flagtune_learn::estimate::mean;

use super::duet::{Duets, MOST_WAITING, NO_SOLOS, SecondCopy, Solos};
use super::files::Scrutiny;
use super::{Attempt, Bench, Candidate, Pass, Stop, Workloads};
use crate::objective::{Quantity, Reading, Sample};

/// A run alone may stall, and so look as if the program waited. It then gets another.
const MOST_AUDITIONS: usize = 2;

/// Work that goes on until the clock says so takes half of its processor time in a duet. Much of that
/// would make every gain look larger.
const LEAST_SHARE_OF_USUAL_TIME: f64 = 0.9;

/// A duet does not see what a candidate waits beyond the usual, so that must be less than any gain.
const MOST_EXTRA_WAITING: f64 = 0.01;

/// How two candidates are run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Pairing {
    InTurn,
    Duet,
}

impl Bench {
    /// Whether two candidates are as a rule compared in duets.
    pub fn has_duets(&self) -> bool {
        self.duets.is_some()
    }

    /// The standard deviation of a run's score, less what it shares with the other run of its pair.
    pub fn paired_deviation(&self) -> f64 {
        self.deviation_in(Pairing::Duet)
    }

    pub(super) fn deviation_in(&self, pairing: Pairing) -> f64 {
        let duets = self.duets.as_ref().filter(|_| pairing == Pairing::Duet);
        duets.map_or(self.noise, |duets| duets.noise).deviation()
    }

    /// How any two of `candidates` can be run. Before its first duet each has run alone, since only that
    /// shows whether it suits one, and finds all of its files.
    pub(super) fn pairing(&mut self, candidates: &[&Candidate], pass: Pass) -> Attempt<Pairing> {
        for candidate in candidates {
            if !self.has_duets() || !self.audition(candidate, pass)? {
                return Ok(Pairing::InTurn);
            }
        }
        if self.second_copy().is_none() {
            let _quiet = self.lab().supervisor.hold();
            match self.lab().make_second_copy()?.map(Arc::new) {
                Some(copy) if self.does_the_same_work(&copy)? => {
                    self.duets.iter_mut().for_each(|it| it.second_copy = Some(copy.clone()));
                }
                _ => self.duets = None,
            }
        }
        Ok(if self.has_duets() { Pairing::Duet } else { Pairing::InTurn })
    }

    /// The logarithm of the speedup from one to the other, as far as their runs alone have shown it.
    pub(super) fn rough_gain(&self, pair: [&Candidate; 2]) -> f64 {
        let gain = |workload| {
            let [before, after] = pair.map(|it| self.solos(it, workload).least_cpu);
            before.div_duration_f64(after).ln()
        };
        mean(&Vec::from_iter(self.lab().config.tuning_workloads().map(gain)))
    }

    /// Whether so much of a run's time is waiting, or so much more of the candidate's, that only runs in
    /// turn can give a true gain.
    pub(super) fn waits_much(&self, candidate: &Candidate, pass: Pass) -> bool {
        self.workloads_of(pass).into_iter().any(|workload| {
            let busy = self.solos(&self.lab().baseline, workload).least_cpu.as_secs_f64();
            let usual = self.usual_waiting(workload);
            let extra = self.solos(candidate, workload).least_waiting() - usual;
            usual > MOST_WAITING * (busy + usual) || extra > MOST_EXTRA_WAITING * busy
        })
    }

    /// One sample of each; `None`, and no more duets, if it is the duet that fails and not a candidate.
    pub(super) fn sample_duet(
        &mut self,
        mut pair: [&Candidate; 2],
        pass: Pass,
    ) -> Attempt<Option<[Sample; 2]>> {
        let Some(copy) = self.second_copy() else { return Ok(None) };
        // They change copies from one duet to the next, so that neither is favoured.
        let turn = self.duets.as_mut().map_or(0, Duets::next_turn);
        pair.rotate_left(turn);
        match self.run_duet(&copy, pair, pass, Scrutiny::Usual) {
            Err(stop @ Stop::Rejected(_, key)) => {
                let is_candidate = key != Some(self.lab().baseline.key);
                if is_candidate && self.rehearse(&copy, Scrutiny::Usual)?.is_some() {
                    return Err(stop);
                }
                self.duets = None;
                Ok(None)
            }
            samples => samples.map(|mut samples| {
                samples.rotate_left(turn);
                Some(samples)
            }),
        }
    }

    fn second_copy(&self) -> Option<Arc<SecondCopy>> {
        self.duets.as_ref()?.second_copy.clone()
    }

    fn solos(&self, candidate: &Candidate, workload: usize) -> &Solos {
        let known = self.duets.as_ref().and_then(|it| it.solos.get(&(candidate.key, workload)));
        known.unwrap_or(&NO_SOLOS)
    }

    fn usual_waiting(&self, workload: usize) -> f64 {
        self.duets.as_ref().map_or(0.0, |duets| duets.usual_waiting(workload))
    }

    /// Whether the candidate suits a duet. It is run alone unless that is known.
    fn audition(&mut self, candidate: &Candidate, pass: Pass) -> Attempt<bool> {
        let suits = |bench: &Self| {
            bench.workloads_of(pass).into_iter().all(|workload| {
                bench.solos(candidate, workload).suit_a_duet()
                    && (!pass.fresh || bench.scrutinised.contains(&(candidate.key, workload)))
            })
        };
        for _ in 0..MOST_AUDITIONS {
            if self.has_duets() && !suits(self) {
                self.sample(candidate, pass)?;
            }
            // One that is too quick is about to lead, and then every later race has it.
            let rules_out = |workload| self.solos(candidate, workload).rule_out_a_duet();
            if self.workloads_of(pass).into_iter().any(rules_out) {
                self.duets = None;
            }
        }
        Ok(suits(self))
    }

    /// Whether the baseline does beside itself what it does alone.
    fn does_the_same_work(&mut self, copy: &SecondCopy) -> Attempt<bool> {
        if self.is_rehearsal_whole(copy)? {
            return Ok(true);
        }
        // The machine may have sped up since the baseline last ran alone.
        let baseline = self.lab().baseline.clone();
        self.sample(&baseline, Pass { workloads: Workloads::All, ..Pass::default() })?;
        self.is_rehearsal_whole(copy)
    }

    /// Whether a rehearsal passes, with about the usual processor time. It is explored, so that the
    /// second copy knows where runs write.
    fn is_rehearsal_whole(&mut self, copy: &SecondCopy) -> Attempt<bool> {
        let Some(samples) = self.rehearse(copy, Scrutiny::Exploring)? else { return Ok(false) };
        Ok(samples.iter().flat_map(|sample| &sample.runs).all(|(workload, reading)| {
            let usual = self.solos(&self.lab().baseline, *workload).least_cpu.as_secs_f64();
            let least = LEAST_SHARE_OF_USUAL_TIME * usual + self.usual_waiting(*workload);
            reading.get(Quantity::Time) >= Some(least)
        }))
    }

    /// A duet of the baseline with itself; `None` if that fails.
    fn rehearse(&mut self, copy: &SecondCopy, scrutiny: Scrutiny) -> Attempt<Option<[Sample; 2]>> {
        let baseline = self.lab().baseline.clone();
        let pass = Pass { workloads: Workloads::All, ..Pass::default() };
        match self.run_duet(copy, [&baseline; 2], pass, scrutiny) {
            Err(Stop::Rejected(..)) => Ok(None),
            samples => samples.map(Some),
        }
    }

    fn run_duet(
        &mut self,
        copy: &SecondCopy,
        pair: [&Candidate; 2],
        pass: Pass,
        scrutiny: Scrutiny,
    ) -> Attempt<[Sample; 2]> {
        let mut samples = pair.map(|candidate| self.sample_of_no_run(candidate));
        for workload in self.workloads_of(pass) {
            let runs = self.lab().execute_duet(copy, pair, workload, (pass.fresh, scrutiny))?;
            // No build shortens the waiting, and leaving it out would make every gain too large.
            let waiting = self.usual_waiting(workload);
            for ((candidate, sample), run) in pair.into_iter().zip(&mut samples).zip(runs) {
                self.check_output(candidate, workload, &run.output)?;
                let time = run.finished.cpu.as_secs_f64() + waiting;
                sample.runs.push((workload, Reading(vec![(Quantity::Time, time)])));
            }
        }
        Ok(samples)
    }
}
