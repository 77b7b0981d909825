//! A `build.rs` that compiles HIP kernels for the GPUs of the machine that builds them.
//!
//! `GPU_SNAPSHOT=testdata/mi210.tree cargo run --example offload_arch`

use gputopo::{Machine, Vendor, target};

fn main() -> Result<(), gputopo::Error> {
    // A login node has no GPU, so it builds for a snapshot of a compute node.
    println!("cargo::rerun-if-env-changed=GPU_SNAPSHOT");
    let machine = std::env::var_os("GPU_SNAPSHOT").map_or(Ok(Machine::live()), Machine::open)?;
    let targets = target::targets(&machine.topology()?, &machine.view()?)?;

    let amd = targets.distinct().into_iter().filter(|arch| arch.vendor() == Vendor::Amd);
    let flags: Vec<_> = amd.map(|arch| format!("--offload-arch={arch}")).collect();
    println!("cargo::rustc-env=HIPCC_FLAGS={}", flags.join(" "));
    Ok(())
}
