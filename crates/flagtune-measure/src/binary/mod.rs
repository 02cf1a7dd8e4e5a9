//! Facts read from ELF files.

mod elf;
mod fma;
mod functions;
mod hash;
mod image;
mod landmarks;

pub use functions::{Function, functions};
pub use hash::{CodeHash, InvalidCodeHash};
pub use image::Image;
pub use landmarks::Landmarks;
