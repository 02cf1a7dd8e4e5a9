//! The order of LLVM's passes, which one worker searches once the flags are settled.

use flagtune_search::Point;

use super::session::Session;
use crate::error::Result;
use crate::record::Ordering;
use crate::worker::{Reply, Request};

impl Session<'_> {
    /// Gives the point to finish with, and what the user should know of its order of passes.
    pub(super) fn search_and_order(&mut self) -> Result<(Point, Vec<String>)> {
        let has_flags = !self.space.dimensions().is_empty();
        if has_flags && self.plan.ordering == 0.0 {
            return Ok((self.search_and_shorten()?, Vec::new()));
        }
        // A run that was stopped while ordering had settled its flags.
        let point = match self.store.ordering(self.campaign.id)? {
            Some(Ordering { point, is_finished: false, .. }) => point,
            _ if has_flags => self.search_and_shorten()?,
            _ => Point::default(),
        };
        let (was_skipped, notes) = self.order(&point)?;
        self.plan.ordering = 0.0;
        Ok((if was_skipped && has_flags { self.search_and_shorten()? } else { point }, notes))
    }

    /// Says whether it was skipped, and gives the worker's notes.
    fn order(&mut self, point: &Point) -> Result<(bool, Vec<String>)> {
        let request = |session: &Self| {
            Ok(Request::Order {
                point: point.clone(),
                earlier: session.store.ordering(session.campaign.id)?.map(Box::new),
                time: session.clock.left_before(session.finishing_time() - session.plan.ordering),
                most_tries: session.campaign.allowance.trials,
            })
        };
        let ended = self.ask_one(request, |session, _, reply| match reply {
            Reply::Reordered(ordering) => session.keep(&ordering).map(|()| None),
            Reply::Ordered { was_skipped, notes } => Ok(Some((was_skipped, notes))),
            _ => Ok(None),
        })?;
        if let Some(ordering) = self.store.ordering(self.campaign.id)? {
            self.keep(&Ordering { is_finished: true, ..ordering })?;
        }
        Ok(ended)
    }

    fn keep(&mut self, ordering: &Ordering) -> Result<()> {
        self.ordered = (ordering.memory.tries(), ordering.difference);
        self.campaign.spent = self.clock.spent();
        self.store.save_ordering(self.campaign.id, ordering, self.campaign.spent)
    }
}
