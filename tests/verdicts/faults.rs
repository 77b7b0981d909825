//! Faults that must not pass.
