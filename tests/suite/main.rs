//! The tests that need nothing but this repository. One binary links faster than many.

#[path = "../common/mod.rs"]
mod common;

mod answers;
mod arch;
mod archives;
mod bad_input;
mod borderline;
mod capture;
mod check;
mod clocks;
mod command_line;
mod compare;
mod discovery;
mod export;
#[cfg(target_os = "linux")]
mod gentle_reading;
mod imports;
mod launch;
mod limits;
mod listings;
mod machines;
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
mod vendor_layouts;
mod widths;
