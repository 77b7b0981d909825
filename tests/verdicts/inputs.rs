//! Partial input.
