//! A job scheduler admits a node, then picks GPUs, cores and NICs for a job on it.
//!
//! `cargo run --example scheduler -- 4 testdata/mi250.tree`

use gputopo::check::{self, Outcome};
use gputopo::{Machine, plan};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1);
    let gpus = args.next().ok_or("usage: scheduler GPUS [SNAPSHOT]")?.parse()?;
    let machine = args.next().map_or(Ok(Machine::live()), Machine::open)?;
    let topology = machine.topology()?;

    let report = check::check(&topology, &machine.health(&topology)?, &check::Options::default());
    if let (Outcome::Faulty, Some(worst)) = (report.outcome, report.findings.first()) {
        return Err(format!("drain this node: {}", worst.message).into());
    }

    let plan = plan::plan(&topology, &machine.view()?, &plan::Options::default().gpus(gpus))?;
    for warning in &plan.warnings {
        eprintln!("warning: {warning}");
    }
    for (number, rank) in plan.ranks.iter().enumerate() {
        let mut task = std::process::Command::new("./train");
        task.envs(rank.env()?);
        println!("rank {number} on {}: {task:?}", rank.gpu);
    }
    Ok(())
}
