//! `arch`.
