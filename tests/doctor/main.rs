//! `doctor` on the real kernel: each condition alone is found, and its remedy clears it.

#[path = "../common/mod.rs"]
mod common;

mod access;
mod captures;
mod limits;
mod sandbox;
mod settings;
