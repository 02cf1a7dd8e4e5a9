//! Sampling two candidates under the same conditions: in a [duet](super::duet) where that is sound, or
//! else one after the other.

use std::sync::Arc;

use flagtune_learn::estimate::mean;

use super::duet::{SecondCopy, Solos};
use super::files::Scrutiny;
use super::{Attempt, Bench, Candidate, Pass, Stop, Workloads};
use crate::objective::{Quantity, Reading, Sample};

/// A run alone may stall, and so look as if the program waited. It then gets another.
const MOST_AUDITIONS: usize = 2;

/// A program that works until the clock tells it to stop gets half of its usual time in a duet.
const LEAST_SHARE_OF_USUAL_TIME: f64 = 0.7;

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
            match self.lab().second_copy()?.map(Arc::new) {
                Some(copy) if self.rehearse(&copy, Scrutiny::Exploring)? => {
                    self.duets.iter_mut().for_each(|it| it.second_copy = Some(copy.clone()));
                }
                _ => self.duets = None,
            }
        }
        Ok(if self.has_duets() { Pairing::Duet } else { Pairing::InTurn })
    }

    /// The logarithm of the candidate's speedup, as far as the runs alone have shown it.
    pub(super) fn rough_gain(&self, reference: &Candidate, candidate: &Candidate) -> f64 {
        let gain = |workload| {
            let [before, after] =
                [reference, candidate].map(|it| self.solos(it, workload).least_cpu);
            before.div_duration_f64(after).ln()
        };
        mean(&Vec::from_iter(self.lab().config.tuning_workloads().map(gain)))
    }

    /// One sample of each. They change places from one pair to the next, so that none is favoured.
    pub(super) fn sample_pair(
        &mut self,
        mut pair: [&Candidate; 2],
        pass: Pass,
        pairing: Pairing,
    ) -> Attempt<[Sample; 2]> {
        self.pairs_run += 1;
        let turn = self.pairs_run % 2;
        pair.rotate_left(turn);
        let in_duet = match self.second_copy().filter(|_| pairing == Pairing::Duet) {
            Some(copy) => self.duet_fairly(&copy, pair, pass)?,
            None => None,
        };
        let mut samples = match in_duet {
            Some(samples) => samples,
            None => [self.sample(pair[0], pass)?, self.sample(pair[1], pass)?],
        };
        samples.rotate_left(turn);
        Ok(samples)
    }

    fn second_copy(&self) -> Option<Arc<SecondCopy>> {
        self.duets.as_ref()?.second_copy.clone()
    }

    fn solos(&self, candidate: &Candidate, workload: usize) -> Solos {
        let known = self.duets.as_ref().and_then(|it| it.solos.get(&(candidate.key, workload)));
        known.copied().unwrap_or_default()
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
            if !suits(self) {
                self.sample(candidate, pass)?;
            }
        }
        Ok(suits(self))
    }

    /// `None`, and no more duets, if it is the duet that fails and not a candidate.
    fn duet_fairly(
        &mut self,
        copy: &SecondCopy,
        pair: [&Candidate; 2],
        pass: Pass,
    ) -> Attempt<Option<[Sample; 2]>> {
        match self.duet(copy, pair, pass, Scrutiny::Usual) {
            Err(stop @ Stop::Rejected(_, key)) => {
                if key != Some(self.lab().baseline.key) && self.rehearse(copy, Scrutiny::Usual)? {
                    return Err(stop);
                }
                self.duets = None;
                Ok(None)
            }
            samples => samples.map(Some),
        }
    }

    /// Whether the baseline does beside itself what it does alone.
    fn rehearse(&mut self, copy: &SecondCopy, scrutiny: Scrutiny) -> Attempt<bool> {
        let baseline = self.lab().baseline.clone();
        let pass = Pass { workloads: Workloads::All, ..Pass::default() };
        let samples = match self.duet(copy, [&baseline; 2], pass, scrutiny) {
            Err(Stop::Rejected(..)) => return Ok(false),
            samples => samples?,
        };
        Ok(samples.iter().flat_map(|sample| &sample.runs).all(|(workload, reading)| {
            let usual = self.solos(&baseline, *workload).least_cpu.as_secs_f64();
            reading.get(Quantity::Time) >= Some(LEAST_SHARE_OF_USUAL_TIME * usual)
        }))
    }

    fn duet(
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
            let waiting = self.solos(&self.lab().baseline, workload).least_waiting;
            for ((candidate, sample), run) in pair.into_iter().zip(&mut samples).zip(runs) {
                self.check_output(candidate, workload, &run.output)?;
                let time = (run.finished.cpu + waiting).as_secs_f64();
                sample.runs.push((workload, Reading(vec![(Quantity::Time, time)])));
            }
        }
        Ok(samples)
    }
}
