//! The topology that saved output implies when there is no machine to join it to.

use std::collections::BTreeSet;

use crate::model::{
    Error, GpuLabel, GpuRecord, NicKind, NicRecord, Topology, Vendor, Wire, limits,
};
use crate::parse::smi::Output;

/// The devices that `outputs` name, with no facts yet: joining adds those.
pub(crate) fn topology_of(outputs: &[Output]) -> Result<Topology, Error> {
    let mut addresses = BTreeSet::new();
    let (mut numbered, mut starts_at_first) = (0, true);
    let mut nics = Vec::new();
    for output in outputs {
        let highest = match output {
            Output::Query(query) => {
                addresses.extend(query.gpus.iter().map(|(address, _)| *address));
                starts_at_first &= query.elided;
                None
            }
            Output::Topo(topo) => {
                nics = topo.matrix.labels.iter().skip(topo.gpu_count).collect();
                topo.gpu_count.checked_sub(1)
            }
            Output::Nvlink(gpus) => gpus.iter().map(|gpu| gpu.index.0.into()).max(),
            Output::Pmon(rows) => rows.iter().map(|(index, _)| index.0.into()).max(),
        };
        numbered = numbered.max(highest.map_or(0, |index| index + 1));
    }
    let count = numbered.max(addresses.len());
    limits::GPUS.check(count)?;
    if count == 0 {
        return Err(Error::incomplete("the saved nvidia-smi output names no GPU"));
    }
    if (1..count).contains(&addresses.len()) && !starts_at_first {
        return Err(Error::incomplete(
            "the saved -q output covers only some GPUs, and does not say which; \
                give the machine with --from, and this with --with",
        ));
    }
    let mut addresses = addresses.into_iter();
    let nic = |label: &_| NicRecord {
        label: Clone::clone(label),
        address: None,
        kind: NicKind::Rdma,
        numa_node: None,
        ports: None,
        device_node: None,
    };
    Ok(Topology::new(Wire {
        gpus: (0..count as u32)
            .map(|at| GpuRecord::new(GpuLabel(at), addresses.next(), Vendor::Nvidia))
            .collect(),
        nics: nics.into_iter().map(nic).collect(),
        ..Wire::default()
    }))
}
