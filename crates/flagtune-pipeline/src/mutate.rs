//! Random edits.

use rand::Rng;
use rand::seq::IndexedRandom;

use crate::{Aim, Edit, Place, Repertoire};

/// How often an edit is to every pass of a name. One alone is often made up for by the others.
const EVERY: f64 = 0.25;

/// An edit to the pipeline that has these `places`, which the repertoire may yet not allow.
pub(crate) fn random_edit(
    places: &[Place],
    repertoire: &Repertoire,
    aim: Aim,
    random: &mut impl Rng,
) -> Option<Edit> {
    let weight =
        |place: &Place| repertoire.passes.get(&place.name).map_or(0.0, |it| it.weight(aim));
    let anchors: Vec<_> = places.iter().filter(|place| weight(place) > 0.0).collect();
    let anchor = Place::clone(anchors.choose(random)?);
    let mut subject = places.choose_weighted(random, weight).ok()?.clone();
    if random.random_bool(EVERY) {
        subject.number = None;
    }
    Some(match random.random_range(0..20) {
        0..5 => Edit::Drop(subject),
        5..8 => Edit::Move(subject, anchor),
        8 => Edit::Repeat(subject),
        9..13 => {
            let option = repertoire.passes[&subject.name].options.choose(random)?;
            Edit::Set(subject, option.clone())
        }
        _ => {
            let passes: Vec<_> = repertoire.passes.iter().collect();
            let (name, _) = passes.choose_weighted(random, |(_, pass)| pass.weight(aim)).ok()?;
            Edit::Insert(name.to_string(), anchor)
        }
    })
}
