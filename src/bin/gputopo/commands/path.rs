use gputopo::pci::Hop;
use gputopo::report::Path;
use gputopo::{Detail, Device};

use crate::Failure;
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, YELLOW, known, paint};

#[derive(clap::Args)]
pub struct Args {
    /// A label (GPU3, mlx5_0, eth0), PCI address or UUID
    a: String,
    /// The other end
    b: String,
}

impl Args {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        let topology = session.topology(Detail::Full)?;
        let (from, to) = (topology.find(&self.a)?, topology.find(&self.b)?);
        let (view, health) = (session.view()?, super::nccl::acs_and_iommu(session, &topology)?);
        session.answer(&Path::of(from, to, &view, &health), |path| {
            text::paragraphs([summary(path), hops(path, from, to), text::lines(&path.notes)])
        })
    }
}

fn summary(path: &Path) -> String {
    let cell = &path.cell;
    let narrowest = path.narrowest.and_then(|hop| {
        Some(format!("{} ({}), above {}", hop.link?, hop.link?.bandwidth()?, hop.device))
    });
    let lines = [
        Some(format!(
            "{} ({}) to {} ({})",
            path.from.label,
            known(path.from.address),
            path.to.label,
            known(path.to.address)
        )),
        Some(format!("PCI class:  {} (NCCL 2.4.7: {})", known(cell.pci), known(cell.nccl_2_4))),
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
        path.hops
            .as_ref()
            .is_none_or(|hops| !hops.is_empty())
            .then(|| format!("Narrowest PCIe link: {}", known(narrowest))),
    ];
    text::lines(lines.into_iter().flatten())
}

fn hops(path: &Path, from: Device<'_>, to: Device<'_>) -> String {
    let [up, down] = [from, to].map(|device| device.uplinks().unwrap_or_default());
    let row = |hop: &Hop| {
        let (device, own, direction) =
            if up.contains(hop) { (from, &up, "up") } else { (to, &down, "down") };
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
        [direction.into(), start, end, known(hop.link), known(hop.max_link), remark]
    };
    text::table(
        ["Hop", "From", "To", "Link", "Both ends allow"],
        path.hops.iter().flatten().map(row),
    )
}
