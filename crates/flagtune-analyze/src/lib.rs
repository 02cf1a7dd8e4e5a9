//! Reads a compiler's intermediate code into one graph, and analyses that.
//!
//! GCC's GIMPLE and LLVM's IR between them cover C, C++, Fortran and Rust, with macros, templates
//! and accessors already expanded. Only the two readers know either syntax. Nothing here does I/O:
//! the caller compiles with [`dump_flags`] and hands the text to [`parse`].
//!
//! ```
//! use flagtune_analyze::{Bound, Machine, Remarks, loops, parse};
//! use flagtune_toolchain::Family;
//!
//! let dump = "
//! define void @halve(ptr %a) {
//! entry:
//!   br label %body
//! body:
//!   %i = phi i64 [ 0, %entry ], [ %next, %body ]
//!   %element = getelementptr double, ptr %a, i64 %i
//!   %old = load double, ptr %element
//!   %new = fmul double %old, 5.0e-01
//!   store double %new, ptr %element
//!   %next = add i64 %i, 1
//!   %done = icmp eq i64 %next, 100
//!   br i1 %done, label %exit, label %body
//! exit:
//!   ret void
//! }";
//! let machine = Machine::new(100e9, 20e9, 32 << 20);
//! let report = &loops(&parse(Family::Clang, dump)[0], &machine, &Remarks::default())[0];
//!
//! assert_eq!((report.trips, report.counts.flops, report.counts.bytes()), (Some(100), 1, 16));
//! assert_eq!(report.bound, Bound::Memory);
//! ```

mod advice;
mod count;
mod dump;
mod evolution;
mod exit;
mod features;
pub mod graph;
mod nest;
mod polynomial;
mod read;
mod remarks;
mod report;
mod roofline;

pub use advice::{Advice, Change};
pub use count::Uncounted;
pub use dump::{Stage, dump_flags};
pub use features::{FEATURE_NAMES, features};
pub use graph::{Function, Location, find, is_library};
pub use read::parse;
pub use remarks::{Remarks, remark_flags};
pub use report::{LoopReport, loops};
pub use roofline::{Bound, Counts, Machine};
