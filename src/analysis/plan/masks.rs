//! The visibility masks of a job and of its ranks.

use std::collections::BTreeMap;

use super::gpus::Choice;
use super::shares::Seat;
use crate::analysis::runtime::{self, Agent, Variable};
use crate::catalog::{ROCR_MASK, Runtime};
use crate::model::{View, join};

pub(super) struct Masks<'a, 't> {
    /// The job's GPUs in rank order, and then those that are only left in view.
    job: Vec<Agent<'t>>,
    view: &'a View,
    by_index: bool,
    /// CUDA puts the fastest of unlike GPUs first. A mask in address order would put a lone rank's
    /// device 0 on whichever comes first, which may be the one that drives the display.
    keeps_cuda_order: bool,
}

impl<'a, 't> Masks<'a, 't> {
    pub fn new(choice: &Choice<'t>, seats: &[Seat<'t>], view: &'a View, by_index: bool) -> Self {
        let mut job: Vec<Agent<'t>> = Vec::new();
        for agent in seats.iter().map(|seat| &seat.agent).chain(&choice.left_in_view) {
            if !job.iter().any(|known| known.device() == agent.device()) {
                job.push(*agent);
            }
        }
        let keeps_cuda_order = seats.iter().all(|seat| seat.rank == 0)
            && choice.is_all_in_view
            && job.iter().all(|agent| agent.gpu.vendor().has_runtime(Runtime::Cuda))
            && job.iter().any(|agent| agent.gpu.id() != job[0].gpu.id());
        Self { job, view, by_index, keeps_cuda_order }
    }

    /// `None` for GPUs of two vendors, which no one list can put in rank order.
    pub fn of_job(&self) -> Option<Vec<Variable>> {
        if self.keeps_cuda_order {
            return Some(Vec::new());
        }
        if self.job.iter().any(|agent| agent.gpu.vendor() != self.job[0].gpu.vendor()) {
            return None;
        }
        runtime::mask(&self.job, self.view, self.by_index)
    }

    /// The variables under which a program uses `own`, and no others.
    pub fn of_rank(&self, own: &[Agent<'t>]) -> Option<Vec<Variable>> {
        if self.keeps_cuda_order {
            return Some(Vec::new());
        }
        let is_amd = |agent: &Agent<'_>| agent.gpu.vendor().has_runtime(Runtime::Rocm);
        let (amd, others): (Vec<_>, Vec<_>) = own.iter().copied().partition(is_amd);
        let mut variables = BTreeMap::new();
        if !amd.is_empty() {
            let peers: Vec<_> = self.job.iter().copied().filter(is_amd).collect();
            let mask = self.among_amd_peers(&amd, &peers);
            variables.extend(mask.or_else(|| runtime::mask(&amd, self.view, self.by_index))?);
        }
        // HIP reads CUDA's mask only where it has none of its own, so NVIDIA's value wins.
        if !others.is_empty() {
            variables.extend(runtime::mask(&others, self.view, self.by_index)?);
        }
        Some(variables.into_iter().collect())
    }

    /// Some versions of RCCL cannot open the memory of a peer that is hidden from ROCr. So ROCr is
    /// shown the whole job, and only HIP's mask, which indexes ROCr's list, is narrowed.
    fn among_amd_peers(&self, own: &[Agent<'t>], peers: &[Agent<'t>]) -> Option<Vec<Variable>> {
        let mut positions = Vec::new();
        for agent in own {
            positions.push(peers.iter().position(|peer| peer.device() == agent.device())?);
        }
        let mut variables = runtime::mask(peers, self.view, self.by_index)?;
        for (name, value) in &mut variables {
            if *name != ROCR_MASK {
                *value = join(&positions, ",");
            }
        }
        Some(variables)
    }
}
