//! `plan` and `exec`.
