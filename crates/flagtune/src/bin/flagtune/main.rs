//! The `flagtune` command.

mod arguments;
mod reference;
mod terminal;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;

use flagtune::secrets::{hide, hide_in_json};
use flagtune::{
    Config, Error, ExportFolder, FILE_NAME, Format, Listing, Observer, Options, Outcome,
    PredictOptions, Prediction, PredictionOutcome, Ranking, Result, Study, Training, Tuner,
    USUAL_EXPORT_FOLDER, Verification,
};
use serde::Serialize;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::arguments::{Arguments, Command, ExportFormat, Place};
use crate::terminal::Terminal;

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;
const INTERRUPTED: u8 = 130;

fn main() -> ExitCode {
    ExitCode::from(match run(Arguments::read().command) {
        Ok(status) => status,
        // The reader, such as `head`, has all that it wants.
        Err(Error::Io { source, .. }) if source.kind() == io::ErrorKind::BrokenPipe => 0,
        Err(error) => {
            let _ = writeln!(io::stderr(), "flagtune: {error}");
            match error {
                Error::Usage(_) => WRONG_USAGE,
                Error::Interrupted => INTERRUPTED,
                _ => FAILED,
            }
        }
    })
}

fn run(command: Command) -> Result<u8> {
    flagtune::handle_pauses().map_err(cannot_handle_signals)?;
    let here = Path::new(".");
    match command {
        Command::Tune { options, submit: false } => return tune(or_files(options, here)?, here),
        Command::Tune { options, submit: true } => submit(or_files(options, here)?, here)?,
        Command::Init(options) => {
            let json = options.json;
            let initialised = flagtune::init(options, here, &Terminal::new())?;
            show(&initialised, json)?;
        }
        Command::Completions { shell } => print(&reference::completions(shell))?,
        Command::Man { folder } => reference::write_man_pages(&folder)?,
        Command::Schema => print(&format!("{:#}\n", Options::schema()))?,
        Command::Worker => flagtune::serve_worker(on_signal)?,
        Command::Space(options) => {
            let options = options.or(Options::read(here)?);
            let json = options.json;
            show(&Listing::of(&Config::new(options, here)?)?, json)?;
        }
        Command::Profile(options) => profile(or_study(options, here)?, here)?,
        Command::Compare(options) => return compare(or_study(options, here)?, here),
        Command::Loops(options) => loops(options.or(Options::read(here)?), here)?,
        Command::Fuse(options) => fuse(options.or(Options::read(here)?), here)?,
        Command::Predict { options, how } => {
            return predict(options.or(Options::read(here)?), &how, here);
        }
        Command::Train(options) => match Training::of(&options, here, &Terminal::new())? {
            Some(training) => show(&training, options.json)?,
            None if options.json => print("{}\n")?,
            None => print("Built, but not timed. Run it again without --untimed.\n")?,
        },
        Command::Status(place) => {
            let (study, json) = open(place, here)?;
            show(&study.summary()?, json)?;
        }
        Command::Explain { run, place } => {
            let (study, json) = open(place, here)?;
            let explanation = study.with_workloads(run).explain(here, &Terminal::new())?;
            show(&explanation, json)?;
        }
        Command::Report { output, place } => report(output, place, here)?,
        Command::Export { output, format, only, without, place } => {
            let (study, json) = open(place, here)?;
            let study = study.narrowed(only, without);
            match output {
                Some(output) => export_folder(&study, &output, json, here)?,
                None => export(&study, format, json, here)?,
            }
        }
        Command::Verify { folder, format, run, markdown, place } => {
            let (verification, json) = verify(folder, format, run, place, here)?;
            match markdown {
                true => print(&verification.markdown())?,
                false => show(&verification, json)?,
            }
            return Ok(if verification.verified { 0 } else { FAILED });
        }
        Command::Refresh { folder, json } => {
            let (export, terminal) = (ExportFolder::open(here, &folder)?, Terminal::new());
            let refreshed = export.refresh(&terminal)?;
            refreshed.written.notes.iter().for_each(|note| terminal.note(note));
            show(&refreshed, json)?;
        }
    }
    Ok(0)
}

/// The options, with what they leave open taken from `flagtune.toml`. If neither names a program, it
/// is that of an export that they name.
fn or_files(typed: Options, folder: &Path) -> Result<Options> {
    let options = typed.or(Options::read(folder)?);
    if options.names_a_program() {
        return Ok(options);
    }
    let exported = ExportFolder::options_of_tried(&options, folder)?;
    Ok(options.or(exported.unwrap_or_default()))
}

/// The same, but options that name no program are about the one that was tuned here, if one was.
fn or_study(typed: Options, folder: &Path) -> Result<Options> {
    let options = or_files(typed.clone(), folder)?;
    let tuned = Study::open(&options.study_folder()).and_then(|study| study.options());
    let Some(tuned) = tuned.ok().filter(|_| !typed.names_a_program()) else { return Ok(options) };
    let measured = typed.or(options.clone().measuring(tuned));
    if options.names_a_program() && !measured.measures_the_same_as(&options) {
        let runs = measured.run.iter().chain(measured.workload.iter().map(|it| &it.run));
        let runs: String = runs.map(|run| format!("\n  {run}")).collect();
        Terminal::new().note(&format!(
            "{FILE_NAME} differs from the study, so this takes the study's program and workloads. Name others as you would for `tune`.{runs}"
        ));
    }
    Ok(measured)
}

/// For the commands that run workloads.
fn configure(options: Options, folder: &Path) -> Result<Config> {
    Config::new(options, folder)?.with_own_stdin()
}

fn tune(options: Options, folder: &Path) -> Result<u8> {
    let json = options.json;
    let tuner = Tuner::new(configure(options, folder)?);
    let stopper = tuner.stopper();
    on_signal(Box::new(move || stopper.stop()))?;
    let summary = tuner.run(&Terminal::new())?;
    show(&summary, json)?;
    Ok(match summary.outcome {
        Outcome::Unfinished => INTERRUPTED,
        _ if summary.breaks_limits => FAILED,
        _ => 0,
    })
}

fn compare(options: Options, folder: &Path) -> Result<u8> {
    let json = options.json;
    let ranking = Ranking::of(&configure(options, folder)?, &Terminal::new())?;
    show(&ranking, json)?;
    Ok(if ranking.rejected.is_empty() { 0 } else { FAILED })
}

fn profile(options: Options, folder: &Path) -> Result<()> {
    let json = options.json;
    show(&flagtune::Profile::of(&configure(options, folder)?, &Terminal::new())?, json)
}

fn loops(options: Options, folder: &Path) -> Result<()> {
    let json = options.json;
    let found = flagtune::Restructured::of(&configure(options, folder)?, &Terminal::new())?;
    show_patch(&found.patch, &found, json)
}

fn fuse(options: Options, folder: &Path) -> Result<()> {
    let json = options.json;
    let fused = flagtune::Fused::of(&configure(options, folder)?, &Terminal::new())?;
    show_patch(&fused.patch, &fused, json)
}

/// Prints a patch, with its account on stderr or around it as JSON.
fn show_patch(patch: &[u8], account: &(impl Serialize + Display), json: bool) -> Result<()> {
    if json {
        let text = serde_json::to_string(account).expect("results are plain data");
        let mut hidden: serde_json::Value =
            serde_json::from_str(&hide_in_json(&text)).expect("only strings have changed");
        // The patch would not apply if a line of it were taken for a secret.
        hidden["patch"] = String::from_utf8_lossy(patch).into();
        return print(&format!("{hidden:#}\n"));
    }
    Terminal::new().note(account.to_string().trim_end());
    print(patch)
}

fn predict(options: Options, how: &PredictOptions, folder: &Path) -> Result<u8> {
    let json = options.json;
    let prediction = Prediction::of(&configure(options, folder)?, how, &Terminal::new())?;
    match how.format {
        Some(format) => {
            Terminal::new().note(&prediction.headline());
            print(&prediction.export(format)?)?;
        }
        None => show(&prediction, json)?,
    }
    Ok(if prediction.outcome == PredictionOutcome::Rejected { FAILED } else { 0 })
}

fn submit(options: Options, folder: &Path) -> Result<()> {
    let json = options.json;
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|word| word != "--submit").collect();
    let job = flagtune::submit(&configure(options, folder)?, &arguments)?;
    print(&match json {
        true => format!("{}\n", serde_json::json!({ "job": job })),
        false => format!("Submitted job {job}. Follow it with `flagtune status`.\n"),
    })
}

fn report(output: Option<PathBuf>, place: Place, folder: &Path) -> Result<()> {
    let (study, json) = open(place, folder)?;
    let file = match output {
        None => study.save_report(folder)?,
        Some(file) if file == Path::new("-") => return print(&study.report(folder)?),
        Some(file) => study.write_report(folder, &file).map(|()| file)?,
    };
    print(&match json {
        true => format!("{}\n", serde_json::json!({ "report": file.display().to_string() })),
        false => format!("{}\n", file.display()),
    })
}

fn export(study: &Study, format: Option<ExportFormat>, json: bool, folder: &Path) -> Result<()> {
    let format = match format {
        Some(format) => format,
        None => {
            let format = study.simplest_format(folder)?;
            if format != Format::Flags {
                let note = format!("Bare flags cannot say the answer: this is --format {format}.");
                Terminal::new().note(&note);
            }
            ExportFormat::Build(format)
        }
    };
    let text = match format {
        ExportFormat::Csv if !json => return study.write_csv(io::stdout().lock()),
        ExportFormat::Csv => {
            let mut bytes = Vec::new();
            study.write_csv(&mut bytes)?;
            String::from_utf8_lossy(&bytes).into_owned()
        }
        ExportFormat::Build(format) => study.export(format)?,
    };
    if let ExportFormat::Build(format) = format {
        let terminal = Terminal::new();
        study.caveats(format, folder)?.iter().for_each(|caveat| terminal.note(caveat));
    }
    print(&if json { format!("{}\n", serde_json::json!({ "text": text })) } else { text })
}

fn export_folder(study: &Study, output: &Path, json: bool, folder: &Path) -> Result<()> {
    let written = study.export_folder(folder, output)?;
    let terminal = Terminal::new();
    written.notes.iter().for_each(|note| terminal.note(note));
    show(&written, json)
}

fn verify(
    exported: Option<PathBuf>,
    format: Option<Format>,
    runs: Vec<String>,
    place: Place,
    folder: &Path,
) -> Result<(Verification, bool)> {
    let names_a_study = place.study.is_some();
    let options = place_options(place, folder)?;
    let (study, usual) = (options.study_folder(), Path::new(USUAL_EXPORT_FOLDER));
    let takes_usual = !names_a_study && !Study::exists(&study) && ExportFolder::exists(usual);
    let verification = match exported.as_deref().or(takes_usual.then_some(usual)) {
        Some(path) => ExportFolder::open(folder, path)?
            .with_workloads(runs)
            .verify(format, &Terminal::new())?,
        None => {
            Study::open(&study)?.with_workloads(runs).verify(folder, format, &Terminal::new())?
        }
    };
    Ok((verification, options.json))
}

/// The study that the command line or else `flagtune.toml` names, and whether JSON is wanted.
fn open(place: Place, folder: &Path) -> Result<(Study, bool)> {
    let options = place_options(place, folder)?;
    Ok((Study::open(&options.study_folder())?, options.json))
}

fn place_options(place: Place, folder: &Path) -> Result<Options> {
    let options = Options { study: place.study, json: place.json, ..Options::default() };
    Ok(if options.study.is_none() { options.or(Options::read(folder)?) } else { options })
}

fn on_signal(stop: Box<dyn Fn() + Send>) -> Result<()> {
    // Under `nohup` the user wants the work to outlive the terminal.
    let hangup = (!flagtune_measure::ignores_signal(SIGHUP)).then_some(SIGHUP);
    let endings = [SIGINT, SIGTERM, SIGQUIT].into_iter().chain(hangup);
    let mut signals = Signals::new(endings).map_err(cannot_handle_signals)?;
    thread::spawn(move || signals.forever().for_each(|_| stop()));
    Ok(())
}

fn cannot_handle_signals(source: io::Error) -> Error {
    Error::Io { what: "cannot handle signals".into(), source }
}

fn show(result: &(impl Display + Serialize), json: bool) -> Result<()> {
    match json {
        true => {
            let json = serde_json::to_string_pretty(result).expect("results are plain data");
            print(&format!("{}\n", hide_in_json(&json)))
        }
        false => print(hide(&result.to_string()).as_bytes()),
    }
}

fn print(text: &(impl AsRef<[u8]> + ?Sized)) -> Result<()> {
    match io::stdout().write_all(text.as_ref()) {
        // A closed pipe must not change the exit status, which may say that `verify` failed.
        Err(source) if source.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::Io { what: "cannot write to stdout".into(), source })
        }
        _ => Ok(()),
    }
}
