//! Servers from a fuzzer's bytes.

use arbitrary::{Arbitrary, Result, Unstructured};

use super::{Fault, Model, Server};
use crate::model::LinkLayer;

impl<'a> Arbitrary<'a> for Model {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> Result<Self> {
        bytes.choose(Self::ALL).copied()
    }
}

/// Every one can be built. It has 1 to 16 GPUs and few CPUs, so that runs stay short, and up to
/// two faults.
impl<'a> Arbitrary<'a> for Server {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> Result<Self> {
        let model = bytes.arbitrary()?;
        let mut server = Self::new(model)
            .sockets(bytes.int_in_range(1..=2)?)
            .cores_per_socket(bytes.int_in_range(1..=8)?)
            .cores_per_l3(bytes.int_in_range(1..=8)?)
            .functions_per_cpu(bytes.int_in_range(0..=2)?)
            .switches_per_socket(bytes.int_in_range(1..=2)?)
            .leaves_per_switch(bytes.int_in_range(0..=2)?)
            .gpus_per_switch(bytes.int_in_range(1..=2)?)
            .nics_per_switch(bytes.int_in_range(0..=2)?)
            .link_layer(*bytes.choose(&[LinkLayer::Infiniband, LinkLayer::Ethernet])?)
            .reverse_driver_order(bytes.arbitrary()?);
        let (gpus, nics) = (server.gpu_count(), server.nic_count());
        server = server.fabric(*bytes.choose(model.fabrics(gpus))?);
        for _ in 0..bytes.int_in_range(0..=2)? {
            let gpu = bytes.choose_index(gpus)?;
            let fault = *bytes.choose(&[
                Fault::LostGpu { gpu },
                Fault::MissingGpu { gpu },
                Fault::UnboundGpu { gpu },
                Fault::NarrowLink { gpu },
                Fault::PcieError { gpu },
                Fault::DeadFabricLink { gpu },
                Fault::DeadPort { nic: gpu % nics.max(1) },
            ])?;
            // Two dead links can leave every GPU alike, which is also how some boards are wired.
            let is_dead_link = |fault: &Fault| matches!(fault, Fault::DeadFabricLink { .. });
            let is_second = is_dead_link(&fault) && server.faults().iter().any(is_dead_link);
            if fault.fits(gpus, nics, server.has_fabric()) && !is_second {
                server = server.fault(fault);
            }
        }
        Ok(server)
    }
}
