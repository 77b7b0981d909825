//! Who uses which GPU.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::SavedReadings;
use super::latest::{Sample, Samples};
use crate::evidence::Coverage;
use crate::model::{Basis, GpuLabel, GpuUser, Pid, ProcessEvidence, Processes, Topology, Warning};

impl SavedReadings {
    /// `observed` with the processes that saved output names. `None` where neither could name any.
    pub fn processes(&self, topology: &Topology, observed: Option<Processes>) -> Option<Processes> {
        // A process monitor that mentions no GPU has seen no process.
        let mut could_name_any =
            self.accounts().any(|account| account.coverage == Coverage::Mentioned);
        let mut saved = Vec::new();
        for gpu in topology.gpus() {
            for (account, report) in self.reports(gpu.label()) {
                could_name_any |= report.processes.is_some();
                for process in report.processes.iter().flatten() {
                    let user = GpuUser {
                        gpu: gpu.label(),
                        address: gpu.address(),
                        pid: process.pid,
                        name: process.name.as_deref().map(String::from),
                        memory: process.memory,
                        share: process.share,
                        memory_busy: process.memory_busy,
                        evidence: ProcessEvidence::NvidiaSmi,
                        basis: Basis::Imported,
                    };
                    saved.push((account, user));
                }
            }
        }
        let Processes { users: own, complete, warnings } =
            observed.or_else(|| could_name_any.then(only_saved))?;

        // A monitor cuts names short, so the fuller output is given after it.
        saved.sort_by_key(|(account, _)| Reverse(account.coverage));
        let saved = saved.iter().map(|(account, user)| Sample::saved(account, user));
        let mut by_process = BTreeMap::<(GpuLabel, Pid), Samples<'_, GpuUser>>::new();
        for sample in saved.chain(own.iter().map(Sample::observed)) {
            by_process.entry((sample.value.gpu, sample.value.pid)).or_default().push(sample);
        }
        let users = by_process.into_values().filter_map(merge).collect();
        Some(Processes { users, complete, warnings })
    }
}

fn only_saved() -> Processes {
    let warning = Warning::incomplete(
        "the list may be incomplete: it is only what saved nvidia-smi output shows",
    );
    Processes { users: Vec::new(), complete: false, warnings: vec![warning] }
}

/// The source that states a process's memory is the stronger sign that it uses the GPU.
fn merge(mut samples: Samples<'_, GpuUser>) -> Option<GpuUser> {
    let with_memory = samples.latest_where(|user| user.memory.is_some(), |_| ());
    let user = with_memory.or_else(|| samples.latest_where(|_| true, |_| ()))?;
    Some(GpuUser {
        name: samples.last(|user| &user.name),
        share: samples.last(|user| &user.share),
        memory_busy: samples.last(|user| &user.memory_busy),
        ..user.clone()
    })
}
