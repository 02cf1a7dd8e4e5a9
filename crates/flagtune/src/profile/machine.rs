//! The roofline to judge loops by: this machine's, remembered between runs, or one described.

use std::fs;
use std::io;
use std::path::Path;
use std::time::Duration;

use flagtune_measure::{Peaks, Roofline};

use super::kept::write_json;
use crate::config::Options;

/// A virtual machine's peaks change with its host.
const CACHE_LIFE: Duration = Duration::from_secs(7 * 24 * 3600);

/// `None`, with a note, where the machine cannot be measured.
pub(super) fn roofline(
    options: &Options,
    stage: &dyn Fn(&str),
    notes: &mut Vec<String>,
) -> Option<Roofline> {
    if let Some((gflops, bandwidth)) = options.peak_gflops.zip(options.peak_bandwidth) {
        let peaks =
            Peaks { cores: 1, flops: gflops * 1e9, caches: vec![], memory: bandwidth * 1e9 };
        return Some(Roofline {
            machine: "the described machine".into(),
            one_core: peaks.clone(),
            all_cores: peaks,
            disturbed: false,
        });
    }
    let name =
        format!("roofline-{}.json", &blake3::hash(Roofline::identity().as_bytes()).to_hex()[..16]);
    let file = dirs::cache_dir().map(|folder| folder.join("flagtune").join(name));
    let measure = || {
        stage("measuring the machine");
        Roofline::measure()
    };
    match file.map_or_else(measure, |file| remembered(&file, measure)) {
        Ok(roofline) if roofline.disturbed => {
            notes.push("The machine was busy, so its peaks may be too low.".into());
            Some(roofline)
        }
        Ok(roofline) => Some(roofline),
        Err(error) => {
            notes.push(format!(
                "Loops were not examined, since the machine cannot be measured ({error}): describe \
                 it with --peak-gflops and --peak-bandwidth."
            ));
            None
        }
    }
}

/// The cache only saves time, so whatever goes wrong with it is ignored.
fn remembered(file: &Path, measure: impl Fn() -> io::Result<Roofline>) -> io::Result<Roofline> {
    let read = || {
        let age = file.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        serde_json::from_slice(&fs::read(file).ok().filter(|_| age < CACHE_LIFE)?).ok()
    };
    if let Some(roofline) = read() {
        return Ok(roofline);
    }
    let roofline = measure()?;
    if !roofline.disturbed {
        let _ = write_json(file, &roofline);
    }
    Ok(roofline)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine(flops: f64, disturbed: bool) -> io::Result<Roofline> {
        let peaks = Peaks { cores: 1, flops, caches: vec![], memory: 1.0 };
        Ok(Roofline { machine: "".into(), one_core: peaks.clone(), all_cores: peaks, disturbed })
    }

    #[test]
    fn only_a_sound_measurement_of_a_quiet_machine_is_reused() {
        let folder = flagtune_testkit::folder(&[("roofline.json", "{\"machine\":")]);
        let flops = |flops, disturbed| {
            let file = folder.path().join("roofline.json");
            remembered(&file, || machine(flops, disturbed)).unwrap().one_core.flops
        };
        assert_eq!([flops(1.0, true), flops(2.0, false), flops(3.0, false)], [1.0, 2.0, 2.0]);
    }
}
