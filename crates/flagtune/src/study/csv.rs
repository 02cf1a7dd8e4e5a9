//! Trials as CSV.

use std::io::{self, Write};

use super::Study;
use crate::error::{Error, Result};
use crate::history::Leaders;
use crate::record::{Purpose, Standing};

const COLUMNS: [&str; 11] = [
    "trial",
    "seconds",
    "stage",
    "technique",
    "worker",
    "status",
    "speedup",
    "leads",
    "code",
    "settings",
    "detail",
];

impl Study {
    /// Writes every trial of the current campaign, a row each. Speedups are the search's own
    /// estimates, mostly from single runs.
    pub fn write_csv(&self, out: impl Write) -> Result<()> {
        let campaign = self.campaign()?;
        let failed = |error: csv::Error| match error.into_kind() {
            csv::ErrorKind::Io(error) => Error::io("cannot write the trials")(error),
            other => Error::io("cannot write the trials")(io::Error::other(format!("{other:?}"))),
        };
        let mut writer = csv::Writer::from_writer(out);
        writer.write_record(COLUMNS).map_err(failed)?;
        let (mut number, mut leaders) = (0.., Leaders::new(&campaign.options));
        self.store.each_trial(campaign.id, |trial| {
            let leads = leaders.learn(&trial).contains(&true) && trial.purpose != Purpose::Baseline;
            let (status, speedup, detail) = match trial.measurement.standing {
                Standing::Measured(score) => ("measured", Some(score.speedup()), String::new()),
                Standing::CutShort(_) => ("cut_short", None, String::new()),
                Standing::Rejected(rejection) => ("rejected", None, rejection.to_string()),
            };
            let row = (
                number.next(),
                format!("{:.3}", trial.ended),
                trial.purpose.name(),
                as_text(trial.technique),
                as_text(trial.worker),
                status,
                speedup,
                leads,
                trial.measurement.key.map(|key| format!("#{:016x}", key.short())),
                as_text(trial.recipe.to_string()),
                as_text(detail),
            );
            writer.serialize(row).map_err(failed)
        })?;
        writer.flush().map_err(|error| failed(error.into()))
    }
}

/// Spreadsheets take a cell that starts like a flag for a formula, unless a quote comes first.
fn as_text(cell: String) -> String {
    if cell.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{cell}") } else { cell }
}
