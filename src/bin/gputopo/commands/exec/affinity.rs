//! The CPUs that this process may run on.

pub use system::{bind, current, is_narrower_than_parents};

#[cfg(target_os = "linux")]
mod system {
    use gputopo::CpuSet;
    use gputopo::cpu::CpuId;
    use rustix::thread::{CpuSet as Mask, sched_getaffinity, sched_setaffinity};

    use crate::Failure;

    pub fn current() -> Option<CpuSet> {
        let mask = sched_getaffinity(None).ok()?;
        let cpus = (0..Mask::MAX_CPU).filter(|cpu| mask.is_set(*cpu));
        Some(cpus.map(|cpu| CpuId::new(cpu as u32)).collect())
    }

    /// A launcher that binds its children keeps more CPUs than it gives them.
    pub fn is_narrower_than_parents() -> bool {
        let counts = [None, rustix::process::getppid()]
            .map(|process| sched_getaffinity(process).map(|cpus| cpus.count()));
        matches!(counts, [Ok(own), Ok(parents)] if own < parents)
    }

    /// The kernel drops, in silence, those of `cpus` that are offline or outside the cpuset.
    pub fn bind(cpus: &CpuSet) -> Result<(), Failure> {
        let mut mask = Mask::new();
        for cpu in cpus.iter().map(|cpu| cpu.get() as usize) {
            if cpu >= Mask::MAX_CPU {
                return Err("CPUs past 1023 cannot be bound; pass GPUTOPO_CPUS to taskset".into());
            }
            mask.set(cpu);
        }
        Ok(sched_setaffinity(None, &mask)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use gputopo::CpuSet;

    pub fn current() -> Option<CpuSet> {
        None
    }

    pub fn is_narrower_than_parents() -> bool {
        false
    }

    pub fn bind(_: &CpuSet) -> Result<(), crate::Failure> {
        Err("it needs Linux".into())
    }
}
