//! Who uses which GPU.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::SavedReadings;
use super::latest::{Sample, Samples};
use crate::evidence::{Account, Coverage};
use crate::model::{Basis, GpuLabel, GpuUser, Pid, Processes, Topology, Warning, join};

impl SavedReadings {
    /// `observed` with the processes that saved output names. `None` where neither could name any.
    pub fn processes(&self, topology: &Topology, observed: Option<Processes>) -> Option<Processes> {
        // A process monitor that mentions no GPU has seen no process.
        let mut listers: Vec<_> =
            self.accounts().filter(|account| account.coverage == Coverage::Mentioned).collect();
        let mut saved = Vec::new();
        for gpu in topology.gpus() {
            for (account, report) in self.reports(gpu.label()) {
                listers.extend(report.processes.is_some().then_some(account));
                for process in report.processes.iter().flatten() {
                    let user = GpuUser {
                        gpu: gpu.label(),
                        address: gpu.address(),
                        pid: process.pid,
                        name: process.name.as_deref().map(String::from),
                        memory: process.memory,
                        share: process.share,
                        memory_busy: process.memory_busy,
                        evidence: process.evidence,
                        basis: Basis::Imported,
                    };
                    saved.push((account, user));
                }
            }
        }
        let Processes { users: own, complete, warnings } =
            observed.or_else(|| only_saved(&listers))?;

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

/// `None` where no output lists processes.
fn only_saved(listers: &[&Account]) -> Option<Processes> {
    let names: BTreeSet<_> = listers.iter().map(|account| account.name).collect();
    let warning = Warning::incomplete(format!(
        "the list may be incomplete: it is only what is in {}",
        join(&names, " and ")
    ));
    let processes = Processes { users: Vec::new(), complete: false, warnings: vec![warning] };
    (!names.is_empty()).then_some(processes)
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
