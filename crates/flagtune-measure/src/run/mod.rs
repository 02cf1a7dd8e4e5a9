//! Starting, sharing out and ending child processes.

mod agent_library;
mod capture;
mod child;
mod janitor;
mod launch;
mod monitor;
mod schedule;
mod server;
mod supervisor;
mod tree;
mod watchdog;

pub use janitor::Janitor;
pub use server::Server;
pub use supervisor::{Hold, ProcessLog, Supervisor};
