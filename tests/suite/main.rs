//! The tests that need nothing but this repository. One binary links faster than many.

#[path = "../common/mod.rs"]
mod common;

mod accounting;
mod answers;
mod arch;
mod archives;
mod bad_input;
mod borderline;
mod boundaries;
mod capture;
mod check;
mod clocks;
mod command_line;
mod compare;
mod conditions;
mod containers;
mod discovery;
mod drivers;
mod export;
#[cfg(target_os = "linux")]
mod gentle_reading;
mod imports;
mod kernel_logs;
mod launch;
mod launchers;
mod leaks;
mod limits;
mod listings;
mod machines;
mod nccl_settings;
mod nic_choice;
mod pasted_listings;
mod pastes;
mod plan;
mod predictions;
mod procs;
mod properties;
mod readme;
mod released;
mod rules;
mod smi_output;
mod vendor_layouts;
mod verdicts;
mod widths;
