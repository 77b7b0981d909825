//! What every rule works from.

use super::{Fix, NO_PROCESS, Options, log, nodes};
use crate::analysis::check::{Severity, Tally};
use crate::analysis::nccl::Outlook;
use crate::analysis::plan::LocalRank;
use crate::analysis::runtime;
use crate::model::{
    Basis, Enclosure, Gpu, GpuState, Health, Nic, NicKind, Port, Surroundings, Topology, View,
};

pub(super) struct Job<'a> {
    pub topology: &'a Topology,
    pub health: &'a Health,
    pub view: &'a View,
    pub surroundings: &'a Surroundings,
    pub options: &'a Options,
    pub nodes: usize,
    /// How many ranks its launcher has started on this node; 1 without a launcher.
    pub local_ranks: usize,
    /// Those that the process reaches. If it reaches none, those that it would, so that one fault
    /// does not hide the next.
    pub gpus: Vec<Gpu<'a>>,
}

impl<'a> Job<'a> {
    pub fn new(
        topology: &'a Topology,
        health: &'a Health,
        view: &'a View,
        surroundings: &'a Surroundings,
        options: &'a Options,
    ) -> Self {
        let variable = |name: &str| surroundings.counts.get(name).cloned();
        let of_job = options.nodes.or_else(|| log::node_count(&options.logs));
        let cards = cards(topology);
        let mut gpus = cards.clone();
        if let Ok(agents) = runtime::visible(topology, view) {
            gpus.retain(|gpu| agents.iter().any(|agent| agent.gpu.label() == gpu.label()));
        }
        Self {
            topology,
            health,
            view,
            surroundings,
            options,
            nodes: of_job.or_else(|| nodes::stated(variable)).unwrap_or(1),
            local_ranks: LocalRank::detect(variable).and_then(|own| own.count).unwrap_or(1).max(1),
            gpus: if gpus.is_empty() { cards } else { gpus },
        }
    }

    /// The machine's GPUs that a driver runs, whether or not this process reaches them.
    pub fn cards(&self) -> Vec<Gpu<'a>> {
        cards(self.topology)
    }

    /// How many of this node's GPUs work together. A rank may be shown only its own.
    pub fn local_gpu_count(&self) -> usize {
        self.gpus.len().max(self.local_ranks.min(self.cards().len()))
    }

    /// Those GPUs. Which ones the other ranks have is not known, so all are then taken.
    pub fn local_gpus(&self) -> Vec<Gpu<'a>> {
        if self.local_gpu_count() > self.gpus.len() { self.cards() } else { self.gpus.clone() }
    }

    /// Its view, less the bar on NICs where that is on all, so that one fault does not hide the next.
    pub fn network_view(&self) -> View {
        let mut view = self.view.clone();
        let is_barred = |nic: &Nic<'_>| nic.device_node().is_some_and(|file| view.bars(file));
        if self.rdma_nics().iter().all(is_barred) {
            view.device_files = Default::default();
        }
        view
    }

    /// What NCCL or RCCL would do for it, under the variables of `view`.
    pub fn outlook(&self, view: &View) -> Outlook<'a> {
        Outlook::of(self.topology, view, &self.local_gpus())
    }

    /// Passes a rule that finds nothing wrong with the variables, if the input shows them all.
    pub fn pass_variables(&self, tally: &mut Tally) {
        match self.surroundings.enclosures {
            _ if !tally.findings.is_empty() => {}
            Some(_) => tally.pass(),
            None => tally.skip("the variables", NO_PROCESS),
        }
    }

    /// The RDMA NICs with a port that may be up, whether or not this process may open them.
    pub fn rdma_nics(&self) -> Vec<Nic<'a>> {
        let may_be_up = |ports: &[Port]| ports.is_empty() || ports.iter().any(Port::may_be_up);
        let mut nics: Vec<_> = self.topology.nics().collect();
        nics.retain(|nic| nic.kind() == NicKind::Rdma && nic.basis() != Basis::Inferred);
        nics.retain(|nic| nic.ports().is_none_or(may_be_up) && !self.gpus.is_empty());
        nics
    }

    /// Those of `nics` that carry the job's traffic, without any of under half the best rate, such as
    /// those for management. As in a plan, slow ones count if together they carry more.
    pub fn fastest(nics: &[Nic<'a>]) -> Vec<Nic<'a>> {
        let rate = |nic: &Nic<'_>| {
            let up = nic.ports()?.iter().filter(|port| port.may_be_up());
            up.filter_map(Port::rate).max().map(|rate| u64::from(rate.get()))
        };
        let best = nics.iter().filter_map(rate).max().unwrap_or(0);
        let (slow, fast): (Vec<_>, Vec<_>) =
            nics.iter().partition(|nic| rate(nic).is_some_and(|rate| rate < best / 2));
        let total = |nics: &[Nic<'_>]| nics.iter().filter_map(rate).sum::<u64>();
        if total(&slow) >= total(&fast) { nics.into() } else { fast }
    }

    /// Whether the job has told NCCL to use no RDMA.
    pub fn has_rdma_off(&self) -> bool {
        self.view.variable("NCCL_IB_DISABLE").is_some_and(|value| value.trim() == "1")
    }

    /// Innermost first.
    pub fn enclosures(&self) -> &'a [Enclosure] {
        self.surroundings.enclosures().unwrap_or_default()
    }

    pub fn is_in_container(&self) -> bool {
        self.enclosures().iter().any(|enclosure| enclosure.is_container())
    }

    /// Reports a finding, with the form of `fix` that fits what the process runs under.
    pub fn find(&self, tally: &mut Tally, severity: Severity, message: String, fix: &Fix) {
        tally.find(severity, None, message, fix.line_for(self.enclosures()));
    }

    /// The same for what hurts only between nodes. On one node it is a remark, and no fault.
    pub fn find_across_nodes(
        &self,
        tally: &mut Tally,
        severity: Severity,
        message: String,
        fix: &Fix,
    ) {
        if self.nodes > 1 {
            return self.find(tally, severity, message, fix);
        }
        self.find(tally, Severity::Info, format!("{message} (only for a job across nodes)"), fix);
    }
}

/// Built-in graphics count only where there is nothing else.
fn cards(topology: &Topology) -> Vec<Gpu<'_>> {
    let mut gpus: Vec<_> = topology.gpus().collect();
    if gpus.iter().any(|gpu| !gpu.is_integrated()) {
        gpus.retain(|gpu| !gpu.is_integrated());
    }
    gpus.retain(|gpu| gpu.may_be_usable() || gpu.state() == Some(GpuState::Hidden));
    gpus
}
