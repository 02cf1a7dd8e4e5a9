//! Finding the steps of the kinds `link`, `memory`, `runtime` and `layout` that are likely to pay,
//! and another compiler for the C in a Rust program.

mod c_compiler;
mod layout;
mod libraries;
mod link;
mod memory;
mod runtime;

use flagtune_toolchain::Class;

use crate::error::Result;
use crate::lab::{Account, Accounts, Lab};
use crate::menu::{Extra, Menu};
use crate::recipe::Kind;
use crate::record::NotTried;
use crate::space::TuningSpace;

/// A workload's script may spend this share of the time in other programs, and still be started with
/// the program's environment.
const NEGLIGIBLE_TOOLS: f64 = 0.1;

/// What one kind offers, or why it offers nothing.
type Offer = Result<Vec<Extra>, String>;

/// Adds the extras to the menu. There are no `accounts` where a run could not be sampled.
pub(super) fn add(
    menu: &mut Menu,
    lab: &Lab,
    space: &TuningSpace,
    accounts: Option<&Accounts>,
) -> Result<()> {
    let config = &lab.config;
    let wants = |kind| config.tries(kind) && config.objective.quantity.follows_time();
    let launched = |offer: Offer| match accounts {
        _ if lab.names_the_program() => offer,
        Some(it) if it.share(|it| matches!(it, Account::Tool(_))) < NEGLIGIBLE_TOOLS => offer,
        _ => {
            offer.and(Err("a setting would reach the workload's other programs too; start yours \
                            from --run itself"
                .into()))
        }
    };
    let mut offers = Vec::new();
    if wants(Kind::Compiler) {
        offers.extend(c_compiler::offer(lab).map(|offer| (Kind::Compiler, offer)));
    }
    if wants(Kind::Memory) {
        let facts = memory::Facts::of(lab, accounts);
        let offer = launched(facts.offer());
        if offer.is_ok() {
            menu.withheld = facts.withheld();
            offers.extend(facts.missing_allocators().map(|why| (Kind::Memory, Err(why))));
        }
        offers.push((Kind::Memory, offer));
    }
    if wants(Kind::Runtime)
        && (runtime::has_openmp(lab) || config.options.only.contains(&Kind::Runtime))
    {
        offers.push((Kind::Runtime, launched(runtime::offer(lab))));
    }
    if wants(Kind::Link) && Class::Static.is_allowed_by(&config.allow) {
        offers.push((Kind::Link, libraries::offer(lab)));
    } else if wants(Kind::Link) && menu.withheld.is_none() {
        menu.withheld = accounts.and_then(|accounts| libraries::withheld(lab, accounts));
    }
    for (index, compiler) in menu.compilers.iter_mut().enumerate() {
        if let Some(accounts) = accounts.filter(|_| wants(Kind::Link)) {
            compiler.extras.extend(link::offer(space, compiler.command.as_deref(), accounts)?);
        }
        if wants(Kind::Lto) {
            compiler.extras.extend(link::thin_lto(space, index, compiler));
        }
    }
    for (kind, offer) in offers {
        match offer {
            Ok(extras) => menu.compilers.iter_mut().for_each(|it| it.extras.extend(extras.clone())),
            Err(reason) => menu.unavailable.push(NotTried { kind, reason }),
        }
    }
    if wants(Kind::Layout) {
        layout::add(menu, lab, accounts);
    }
    Ok(())
}
