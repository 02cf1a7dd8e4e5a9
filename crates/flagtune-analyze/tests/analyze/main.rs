//! The analyses, on what real compilers write.

mod advice;
mod compile;
mod counts;
mod features;
mod languages;
mod robustness;
mod trips;
