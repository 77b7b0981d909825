//! A Kubernetes device plugin's preferred allocation, over a run of jobs that come and go.
//!
//! `cargo run --example device_plugin -- [SNAPSHOT]`

use std::collections::{BTreeMap, BTreeSet};

use gputopo::{GpuLabel, Machine, View, plan};

enum Event {
    Start(&'static str, usize),
    End(&'static str),
}

fn main() -> Result<(), gputopo::Error> {
    let machine =
        std::env::args().nth(1).map_or_else(|| Machine::example("mi250"), Machine::open)?;
    let topology = machine.topology()?;
    let mut free: BTreeSet<GpuLabel> = topology.gpus().map(|gpu| gpu.label()).collect();
    let mut jobs = BTreeMap::new();

    use Event::{End, Start};
    for event in
        [Start("a", 1), Start("b", 4), Start("c", 2), Start("d", 2), End("a"), Start("d", 2)]
    {
        match event {
            End(job) => free.extend(jobs.remove(job).into_iter().flatten()),
            Start(job, count) => {
                let options = plan::Options::default().gpus(count).among(&free);
                match plan::allocate(&topology, &View::default(), &options) {
                    Ok(devices) => {
                        let gpus: Vec<_> = devices.iter().map(|device| device.gpu).collect();
                        free.retain(|gpu| !gpus.contains(gpu));
                        println!(
                            "{job} gets {}",
                            gpus.iter().map(GpuLabel::to_string).collect::<Vec<_>>().join(" ")
                        );
                        jobs.insert(job, gpus);
                    }
                    Err(error) if error.shortage().is_some() => println!("{job} waits: {error}"),
                    Err(error) => return Err(error),
                }
            }
        }
    }
    Ok(())
}
