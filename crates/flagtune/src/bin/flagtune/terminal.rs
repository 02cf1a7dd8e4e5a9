//! Progress on stderr: one live line on a terminal, plain lines otherwise.

use std::cell::RefCell;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use flagtune::secrets::hide;
use flagtune::units::{count, span};
use flagtune::{Observer, Progress};
use indicatif::ProgressBar;

/// A log gets a line at least this often, so that a long search does not look hung.
const LOG_EVERY: Duration = Duration::from_secs(30);

/// And no more often than this for a new best.
const LOG_AT_MOST_EVERY: Duration = Duration::from_secs(1);

pub struct Terminal {
    /// Hidden unless stderr is a terminal.
    live: ProgressBar,
    /// The last plain line's stage, speedup and time.
    logged: RefCell<(String, f64, Instant)>,
}

impl Terminal {
    pub fn new() -> Self {
        let live = ProgressBar::new_spinner();
        if !live.is_hidden() {
            live.enable_steady_tick(Duration::from_millis(250));
        }
        Self { live, logged: RefCell::new((String::new(), 1.0, Instant::now())) }
    }

    fn is_worth_logging(&self, progress: &Progress) -> bool {
        let mut logged = self.logged.borrow_mut();
        let (stage, speedup, at) = &*logged;
        let wait = if *speedup == progress.speedup { LOG_EVERY } else { LOG_AT_MOST_EVERY };
        let is_due = stage != progress.stage || at.elapsed() >= wait;
        if is_due {
            *logged = (progress.stage.into(), progress.speedup, Instant::now());
        }
        is_due
    }
}

impl Observer for Terminal {
    fn note(&self, text: &str) {
        // Tuning goes on when nobody is reading.
        self.live.suspend(|| drop(writeln!(io::stderr(), "{}", hide(text))));
    }

    fn progress(&self, progress: &Progress) {
        if !self.live.is_hidden() {
            self.live.set_message(hide(&line(progress)).into_owned());
        } else if self.is_worth_logging(progress) {
            self.note(&line(progress));
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.live.finish_and_clear();
    }
}

fn line(progress: &Progress) -> String {
    let mut parts = Vec::new();
    parts.extend(progress.time_left.map(|time| format!("{} left", span(time))));
    if progress.trials > 0 {
        parts.push(match progress.most_trials {
            Some(most) => format!("{} of {}", progress.trials, count(most, "trial")),
            None => count(progress.trials, "trial"),
        });
        parts.push(format!("best so far {:.2}x", progress.speedup));
    }
    if parts.is_empty() {
        progress.stage.into()
    } else {
        format!("{}: {}", progress.stage, parts.join(", "))
    }
}
