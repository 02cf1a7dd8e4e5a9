//! Runs processes under limits and inspects binaries for flagtune.
