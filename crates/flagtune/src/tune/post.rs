//! The coordinator's queue of events.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use crate::cluster::News;
use crate::worker::Reply;

pub(super) enum Event {
    News(usize, News),
    Interrupt,
}

/// Events in order of arrival, except that a worker with a program ready to run goes first: it is
/// idle until it is answered, and the answer costs nothing. So does any news of the leader, on which
/// that answer depends.
pub(super) struct Post {
    sender: Sender<Event>,
    arrivals: Receiver<Event>,
    backlog: VecDeque<Event>,
}

impl Post {
    pub fn new() -> Self {
        let (sender, arrivals) = mpsc::channel();
        Self { sender, arrivals, backlog: VecDeque::new() }
    }

    pub fn sender(&self) -> Sender<Event> {
        self.sender.clone()
    }

    /// `None` if nothing comes within `patience`.
    pub fn next(&mut self, patience: Duration) -> Option<Event> {
        for event in self.arrivals.try_iter() {
            match &event {
                Event::News(_, News::Reply(reply)) if is_urgent(reply) => return Some(event),
                _ => self.backlog.push_back(event),
            }
        }
        self.backlog.pop_front().or_else(|| self.arrivals.recv_timeout(patience).ok())
    }
}

fn is_urgent(reply: &Reply) -> bool {
    match reply {
        Reply::Measured { measurement, .. } => measurement.win.is_some(),
        other => matches!(other, Reply::Built { .. } | Reply::Refuted { .. }),
    }
}

#[cfg(test)]
mod tests {
    use flagtune_measure::CodeHash;

    use super::*;

    #[test]
    fn a_worker_that_waits_to_run_goes_before_the_backlog() {
        let mut post = Post::new();
        let built = Reply::Built { id: 9, key: CodeHash::of(b"") };
        let replies = [Reply::Dropped { id: 7 }, Reply::Dropped { id: 8 }, built];
        for (worker, reply) in replies.into_iter().enumerate() {
            post.sender().send(Event::News(worker, News::Reply(reply))).unwrap();
        }
        let order = std::iter::from_fn(|| match post.next(Duration::ZERO)? {
            Event::News(worker, _) => Some(worker),
            Event::Interrupt => None,
        });
        assert_eq!(Vec::from_iter(order), [2, 0, 1]);
    }
}
