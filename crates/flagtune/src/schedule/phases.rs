//! Where a run's time has gone.

/// The seconds of each phase, in the order that they first ended.
#[derive(Default)]
pub(crate) struct Phases {
    pub seconds: Vec<(String, f64)>,
    /// The time up to which everything has been charged.
    charged: f64,
}

impl Phases {
    /// The same phases, with the next charge counting from `now` on another clock.
    pub fn resumed_at(self, now: f64) -> Self {
        Self { charged: now, ..self }
    }

    /// Puts the time since the last charge down to `phase`.
    pub fn charge(&mut self, phase: &str, now: f64) {
        let seconds = now - std::mem::replace(&mut self.charged, now);
        match self.seconds.iter_mut().find(|(name, _)| name == phase) {
            Some((_, total)) => *total += seconds,
            None => self.seconds.push((phase.into(), seconds)),
        }
    }
}
