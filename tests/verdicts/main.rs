//! The corpus's inputs that invite a wrong verdict, each with the right one.

#[path = "../common/mod.rs"]
mod common;

mod builds;
mod doctor;
mod faults;
mod inputs;
mod launching;
mod leaks;
mod logs;
mod nccl;
mod parts;
mod pasted_tools;
mod smi;
