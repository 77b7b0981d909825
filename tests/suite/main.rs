//! The tests that need nothing but this repository. One binary links faster than many.

#[path = "../common/mod.rs"]
mod common;

mod allocation;
mod arch;
mod archives;
mod bad_input;
mod baselines;
mod binaries;
mod boundaries;
mod build_advice;
mod capture;
mod check;
mod clocks;
mod command_line;
mod compare;
mod conditions;
mod cores;
mod detail;
mod discovery;
mod drivers;
mod embedding;
#[cfg(target_os = "linux")]
mod exec;
mod export;
mod fabric;
#[cfg(target_os = "linux")]
mod gentle_reading;
mod gids;
mod gpu_states;
mod handles;
mod health;
mod imports;
mod input_status;
mod kernel_logs;
mod launchers;
mod leaks;
mod likeness;
mod limits;
mod listings;
mod machines;
mod made_up;
mod nccl_routes;
mod nccl_rules;
mod nccl_settings;
mod nic_choice;
mod nic_variables;
mod pasted_listings;
mod pastes;
mod placement;
mod plan;
mod procs;
mod properties;
mod readme;
mod reconciling;
mod released;
mod remedies;
mod routes;
mod rule_sets;
mod runtime_order;
mod sketch;
mod smi_output;
mod thresholds;
mod vendor_layouts;
mod verdicts;
mod widths;
