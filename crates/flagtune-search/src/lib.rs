//! Search spaces and ask/tell strategies for flagtune.
