//! A support engineer's first look at a customer's tarball.
//!
//! `cargo run --example offline_report -- testdata/released/format-1.tar.gz`

use gputopo::{Field, Machine};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: offline_report SNAPSHOT")?;
    let topology = Machine::open(path)?.topology()?;

    for gpu in topology.gpus() {
        println!("{}: {}", gpu.name(), gpu.model().unwrap_or("unknown"));
        if let Some(link) = gpu.slot_link() {
            println!("  slot: {link}");
        } else if let Err(reason) = gpu.basis(Field::SlotLink) {
            println!("  slot: unknown ({reason})");
        }
        let distances =
            topology.nics().filter_map(|nic| Some((topology.route(gpu, nic).pci()?, nic.label())));
        if let Some((class, nic)) = distances.min() {
            println!("  nearest NIC: {nic} ({class})");
        }
    }
    for warning in topology.warnings() {
        println!("warning: {warning}");
    }
    Ok(())
}
