//! The GPUs of this machine that a job has.

use crate::analysis::runtime;
use crate::model::{Error, Gpu, Text, Topology, Vendor, View, join};

pub(super) struct Job<'t> {
    pub is_rccl: bool,
    /// In address order.
    pub gpus: Vec<Gpu<'t>>,
    /// Every GPU that the library could use, whatever the view.
    usable: Vec<Gpu<'t>>,
    /// Those that the process may open, as NVML numbers them. No mask changes that.
    reachable: Vec<Gpu<'t>>,
    /// Why the mask cannot be resolved. `gpus` then holds all that it could name.
    pub doubt: Option<Error>,
}

impl<'t> Job<'t> {
    /// A job that has every usable GPU.
    pub fn whole(topology: &'t Topology) -> Self {
        let mut usable: Vec<_> =
            topology.gpus().filter(|gpu| gpu.may_be_usable() && !gpu.is_integrated()).collect();
        let is_rccl = !usable.iter().any(|gpu| gpu.vendor() == Vendor::Nvidia)
            && topology.gpus().any(|gpu| gpu.vendor() == Vendor::Amd);
        usable.retain(|gpu| gpu.vendor() == vendor(is_rccl));
        Self { is_rccl, gpus: usable.clone(), reachable: usable.clone(), usable, doubt: None }
    }

    /// The job that has the GPUs which `view` reaches.
    pub fn in_view(topology: &'t Topology, view: &View) -> Self {
        let mut job = Self::whole(topology);
        let vendor = vendor(job.is_rccl);
        if let Ok(agents) = runtime::of_vendor(topology, &view.without_variables(), vendor) {
            job.reachable.retain(|gpu| agents.iter().any(|agent| agent.gpu == *gpu));
        }
        job.gpus = job.reachable.clone();
        match runtime::of_vendor(topology, view, vendor) {
            Ok(agents) => job.gpus.retain(|gpu| agents.iter().any(|agent| agent.gpu == *gpu)),
            Err(error) => job.doubt = Some(error),
        }
        job
    }

    /// The job that had `own`, as its log says.
    pub fn of_log(topology: &'t Topology, own: &[Gpu<'t>]) -> Self {
        let mut job = Self::whole(topology);
        job.gpus.retain(|gpu| own.contains(gpu));
        // No mask is to blame for the others.
        job.usable.clone_from(&job.gpus);
        job
    }

    /// The library's own number for one of its GPUs.
    pub fn device_number(&self, gpu: Gpu<'_>) -> usize {
        match gpu.function().and_then(|function| function.layout()?.index) {
            Some(stated) => stated as usize,
            None => self.reachable.iter().take_while(|other| **other != gpu).count(),
        }
    }

    /// Whether the view alone keeps `gpu` from it.
    pub fn leaves_out(&self, gpu: Gpu<'t>) -> bool {
        self.usable.contains(&gpu) && !self.gpus.contains(&gpu)
    }

    /// Which GPUs it has and why, unless it has them all.
    pub fn note(&self, view: &View) -> Option<String> {
        if self.doubt.is_some() {
            return Some("Which of these GPUs the job has is unknown.".into());
        }
        if self.gpus.len() == self.usable.len() {
            return None;
        }
        let mut causes = Vec::new();
        if self.reachable.len() < self.usable.len() {
            causes.push("the device files that it may open".to_owned());
        }
        if self.gpus.len() < self.reachable.len() {
            for name in runtime::masks(view, vendor(self.is_rccl)) {
                causes.extend(
                    view.variable(name).map(|mask| format!("{name}={:.80}", Text::new(mask))),
                );
            }
        }
        let own = match self.gpus.len() {
            0 => "none".into(),
            _ => join(self.gpus.iter().map(|gpu| gpu.label()), ","),
        };
        let (usable, causes) = (self.usable.len(), join(causes, " and "));
        Some(format!("The job has {own} of the {usable} usable GPUs, by {causes}."))
    }
}

fn vendor(is_rccl: bool) -> Vendor {
    if is_rccl { Vendor::Amd } else { Vendor::Nvidia }
}
