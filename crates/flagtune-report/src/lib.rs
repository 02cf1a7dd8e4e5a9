//! The report of a study: plain data in, one HTML file out.
