//! Statistics and models for flagtune. Nothing here does I/O, and all randomness is seeded.
//!
//! A tuner's data is wide and sparse: hundreds of options, most at their default in most trials.
//! So a [`Row`] names only what was changed, and the models' work grows with that rather than with
//! the number of columns.
//!
//! ```
//! use flagtune_learn::{Column, Data, Forest};
//!
//! let mut data = Data::new(vec![Column::Categorical { count: 2, default: 0 }; 100]);
//! for other in 10..100 {
//!     data.push(&[(other, 1.0)], 1.0);
//!     data.push(&[(7, 1.0), (other, 1.0)], 0.8);
//! }
//! let (training, validation) = data.split(0.2, 1);
//! let forest = Forest::fit(&training, 30, 1).unwrap();
//!
//! assert!(forest.r_squared(&validation).unwrap() > 0.99);
//! assert!(forest.importance(validation.rows())[7] > 0.09);
//! ```

mod data;
mod eigen;
pub mod estimate;
mod forest;
mod gaussian;
mod linucb;
pub mod neat;
mod pca;
mod prediction;
mod ridge;
pub mod stats;
mod vector;

pub use data::{Column, Data, Row};
pub use forest::{Forest, Node, Split};
pub use gaussian::{GaussianProcess, Posterior};
pub use linucb::LinUcb;
pub use pca::Pca;
pub use prediction::Prediction;
pub use ridge::ridge;
