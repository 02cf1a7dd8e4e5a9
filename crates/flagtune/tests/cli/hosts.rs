//! Hosts that deny a system call, as old kernels, containers and cluster file systems do.
