//! Decides whether a tuned program still gives the same output.
