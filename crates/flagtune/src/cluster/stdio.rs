//! A worker's end of the connection.

use std::io::{self, BufReader};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use flagtune_measure::Supervisor;

use super::scratch::Scratch;
use super::wire::{self, Greeting};
use crate::config::{Config, Options};
use crate::error::{Error, Result, refuse};
use crate::worker::{self, Mailbox, Reply, Request};

/// Serves a coordinator over stdin and stdout until it closes them or falls silent. This is all
/// that `flagtune worker` does. `on_start` is given a way to end it sooner, for a signal handler.
pub fn serve_worker(on_start: impl FnOnce(Box<dyn Fn() + Send>) -> Result<()>) -> Result<()> {
    let mut input = BufReader::new(io::stdin());
    let greeting =
        wire::receive(&mut input).map_err(Error::io("a worker is started by `flagtune tune`"))?;
    let config = configure(greeting);
    let heartbeat = config.as_ref().map_or(Duration::MAX, |config| config.cluster.heartbeat());
    let (outbox, queue) = mpsc::channel();
    let writer = thread::spawn(move || wire::send_all(io::stdout(), &queue, heartbeat));

    let (heard, hearing) = mpsc::channel();
    let stop = heard.clone();
    on_start(Box::new(move || drop(stop.send(Heard::End))))?;
    thread::spawn(move || {
        while let Ok(request) = wire::receive(&mut input) {
            let _ = heard.send(request.map_or(Heard::Heartbeat, Heard::Request));
        }
        heard.send(Heard::End).is_ok()
    });

    if let Err(error) = config.and_then(|config| serve(config, hearing, &outbox)) {
        let _ = outbox.send(wire::encode(&Reply::Failed(error.into())));
    }
    drop(outbox);
    // Stdout may lead to a node that is gone, and never take the last lines.
    let (done, flushed) = mpsc::channel();
    thread::spawn(move || done.send(writer.join().is_ok()));
    let _ = flushed.recv_timeout(Duration::from_secs(5));
    Ok(())
}

enum Heard {
    Request(Request),
    Heartbeat,
    End,
}

fn configure(greeting: Option<Greeting>) -> Result<Config> {
    let Some(Greeting { version, root, options }) = greeting else {
        refuse!("the coordinator sent no greeting")
    };
    if version != wire::VERSION {
        refuse!("it has flagtune {}, and the coordinator has {version}", wire::VERSION);
    }
    if !root.is_dir() {
        refuse!(
            "it cannot see the sources in {}; they must be on a shared file system",
            root.display()
        );
    }
    let options: Options =
        serde_json::from_value(options).map_err(|error| Error::Usage(error.to_string()))?;
    Config::new(options, &root)
}

fn serve(config: Config, hearing: Receiver<Heard>, outbox: &Sender<String>) -> Result<()> {
    let scratch = Scratch::new(&config)?;
    let supervisor = config.supervisor()?;
    let (mailbox, inbox) = Mailbox::new();
    let (patience, theirs) = (config.cluster.patience(), supervisor.clone());
    thread::spawn(move || relay(&hearing, mailbox, &theirs, patience));
    // Only a coordinator that has gone does not listen.
    let reply = |reply| drop(outbox.send(wire::encode(&reply)));
    worker::serve(config, &supervisor, scratch.path(), inbox, &reply);
    Ok(())
}

/// Passes requests on, and stops the worker once the coordinator is gone. Silence counts too: a
/// worker can outlive the daemon that carried its stdin, which then never closes.
fn relay(hearing: &Receiver<Heard>, mailbox: Mailbox, supervisor: &Supervisor, patience: Duration) {
    loop {
        match hearing.recv_timeout(patience) {
            Ok(Heard::Request(request)) => mailbox.send(request),
            Ok(Heard::Heartbeat) => {}
            Err(RecvTimeoutError::Timeout) if mailbox.is_paused() => {}
            Ok(Heard::End) | Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => {
                break;
            }
        }
    }
    supervisor.cancel();
}
