use gputopo::pci::Hop;
use gputopo::report::{Named, Path};
use gputopo::{Bandwidth, Detail, Device, Endpoint, Route};

use crate::Failure;
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, YELLOW, known, paint};

#[derive(clap::Args)]
pub struct Args {
    /// A label (GPU3, mlx5_0, eth0), PCI address, UUID or NUMA node (numa0)
    a: String,
    /// The other end
    b: String,
}

impl Args {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        let topology = session.topology(Detail::Full)?;
        let route =
            topology.route(topology.find_endpoint(&self.a)?, topology.find_endpoint(&self.b)?);
        let (view, health) = (session.view()?, super::nccl::acs_and_iommu(session, &topology)?);
        session.answer(&Path::of(route, &view, &health), |path| {
            text::paragraphs([summary(path, route), hops(path, route), text::lines(&path.notes)])
        })
    }
}

fn name(end: &Named, endpoint: Endpoint<'_>) -> String {
    match endpoint.as_device() {
        Some(_) => format!("{} ({})", end.label, known(end.address)),
        None => end.label.clone(),
    }
}

fn rates(bandwidth: Bandwidth) -> String {
    if bandwidth == Bandwidth::default() {
        return known(bandwidth.now);
    }
    format!("{} now, {} at best", known(bandwidth.now), known(bandwidth.best))
}

fn summary(path: &Path, route: Route<'_>) -> String {
    let [from, to] = route.ends();
    let joins_devices = from.as_device().is_some() && to.as_device().is_some();
    let crosses_pcie = path.hops.as_ref().is_none_or(|hops| !hops.is_empty());
    let cell = &path.cell;
    let narrowest = path.narrowest.and_then(|hop| {
        Some(format!("{} ({}), above {}", hop.link?, hop.link?.bandwidth()?, hop.device))
    });
    let lines = [
        Some(format!("{} to {}", name(&path.from, from), name(&path.to, to))),
        Some(if joins_devices {
            format!("PCI class:  {} (NCCL 2.4.7: {})", known(cell.pci), known(cell.nccl_2_4))
        } else {
            format!(
                "PCI class:  {} (NUMA distance: {})",
                known(cell.pci),
                known(path.numa_distance)
            )
        }),
        Some(format!(
            "Fabric:     {}",
            known(cell.link.map(|link| if link.count == Some(0) && link.hops.is_none() {
                link.to_string()
            } else {
                format!("{link} ({})", link.basis)
            }))
        )),
        path.nccl_route.as_ref().map(|pair| format!("NCCL now:   {}", super::nccl::describe(pair))),
        (!path.redirecting_ports.is_empty()).then(|| {
            format!(
                "ACS sends this route up to the CPU at switch port {}",
                text::join(&path.redirecting_ports, ", ")
            )
        }),
        cell.weight.map(|weight| format!("KFD weight: {weight}")),
        route.fabric().map(|_| format!("Fabric bandwidth:    {}", rates(path.fabric_bandwidth))),
        crosses_pcie.then(|| format!("PCIe bandwidth:      {}", rates(path.pci_bandwidth))),
        crosses_pcie.then(|| format!("Narrowest PCIe link: {}", known(narrowest))),
    ];
    text::lines(lines.into_iter().flatten())
}

fn hops(path: &Path, route: Route<'_>) -> String {
    let [from, to] = route.devices_at_ends();
    let [up, down] = [from, to].map(|end| end.and_then(Device::uplinks).unwrap_or_default());
    let row = |hop: &Hop| {
        let (device, own, direction) =
            if up.contains(hop) { (from, &up, "up") } else { (to, &down, "down") };
        let device = device?;
        let lower = match own.first() == Some(hop) {
            true if device.address() == Some(hop.device) => device.label(),
            true => format!("{}'s bridge", device.label()),
            false => "switch".into(),
        };
        let root = device.as_function().and_then(gputopo::pci::Function::root_bus);
        let upper = match hop.port {
            Some(port) if own.last() == Some(hop) => format!("root port {port}"),
            Some(port) => format!("switch port {port}"),
            None => format!("root bus {}", known(root)),
        };
        let mut ends = [format!("{lower} {}", hop.device), upper];
        if direction == "down" {
            ends.reverse();
        }
        let [start, end] = ends;
        let remark = if path.narrowest == Some(*hop)
            && path.hops.iter().flatten().any(|other| other.link != hop.link)
        {
            paint(YELLOW, "narrowest")
        } else {
            String::new()
        };
        Some([direction.into(), start, end, known(hop.link), known(hop.max_link), remark])
    };
    text::table(
        ["Hop", "From", "To", "Link", "Both ends allow"],
        path.hops.iter().flatten().filter_map(row),
    )
}
