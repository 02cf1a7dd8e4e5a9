//! Facts read from ELF files.

pub mod blocks;
mod calls;
mod census;
mod code;
mod elf;
mod errno;
mod fma;
mod functions;
mod hash;
mod image;
mod landmarks;
mod lines;
mod members;
mod names;
mod records;
mod unwind;

pub use census::{Census, Change, Fault, Spot, Traced, is_inexact_maths};
pub use code::are_numeric;
pub(crate) use code::{Code, Vector, with_code};
pub use errno::may_read_errno;
pub use functions::{Function, function_at, functions};
pub use hash::{CodeHash, InvalidCodeHash};
pub use image::Image;
pub use landmarks::Landmarks;
pub use lines::{Frame, frames};
pub use members::{defined_functions, undefined_symbols};
pub use names::{demangle, original_symbol};
pub use records::Records;
pub use unwind::callers;
