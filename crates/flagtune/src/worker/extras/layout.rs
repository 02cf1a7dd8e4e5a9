//! Whether the order of the linked code can be tuned, and whether that is likely to pay.

use std::path::Path;

use flagtune_measure::Image;
use flagtune_toolchain::{Class, find_bolt};

use crate::lab::{Account, Accounts, Lab, name_of};
use crate::menu::Menu;
use crate::recipe::{Kind, Step};
use crate::record::NotTried;

/// Flat code of this size outgrows a processor's caches for instructions and their addresses.
const LARGE_CODE: u64 = 1 << 20;

/// Adds the step to the menu, or the reason why there is none if the user may miss it.
pub(super) fn add(menu: &mut Menu, lab: &Lab, accounts: Option<&Accounts>) {
    let code = lab.baseline.image().and_then(|image| image.sections.get(".text").copied());
    menu.has_large_hot_code = menu.is_flat() && code >= Some(LARGE_CODE);
    let is_allowed = Class::Layout.is_allowed_by(&lab.config.allow);
    let is_missed =
        is_allowed || menu.has_large_hot_code || lab.config.options.only.contains(&Kind::Layout);
    if !is_missed {
        return;
    }
    let reason = match (find_bolt().is_some(), is_allowed, hottest_image(lab, accounts)) {
        (false, ..) => "llvm-bolt is not installed; Debian's package is bolt-19",
        (_, false, _) => "it needs --allow layout, since GNU strip breaks a reordered program",
        (.., None) => "nothing is built for this processor",
        (.., Some((_, image))) if image.is_stripped => {
            "the build strips the symbols that BOLT needs"
        }
        (.., Some((_, image))) if !image.sections.contains_key(".dynamic") => {
            "BOLT cannot instrument a static program"
        }
        (.., Some((path, _))) => return menu.layout = Some(Step::Layout(path)),
    };
    menu.unavailable.push(NotTried { kind: Kind::Layout, reason: reason.into() });
}

/// The program or library that has the most time, as the user's own build leaves it, and its path.
fn hottest_image<'a>(lab: &'a Lab, accounts: Option<&Accounts>) -> Option<(String, &'a Image)> {
    let built = lab.baseline.built.as_ref().filter(|built| built.image().runs_here)?;
    let share = |path: &Path| {
        accounts.map_or(0.0, |it| it.share(|account| *account == Account::Built(name_of(path))))
    };
    match lab.images().into_iter().max_by(|a, b| share(a).total_cmp(&share(b))) {
        Some(path) => Some((path.to_str()?.into(), lab.facts()?.products.get(&path)?)),
        None => Some((name_of(built.files().next()?.0), built.image())),
    }
}
