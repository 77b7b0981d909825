//! The box of one GPU or NIC.

use maud::{Markup, html};

use super::marks::Mark;
use super::shapes::{Point, Rect, cut, sign, text};
use crate::analysis::check::Finding;
use crate::model::{Bytes, Device, Gpu, GpuState, Nic, Peer, PortState, join};

pub(super) const WIDTH: i32 = 372;
const LINE: i32 = 14;

pub(super) struct Card<'a> {
    class: &'static str,
    label: String,
    /// It follows the label.
    heading: String,
    details: Option<String>,
    mark: Option<&'a Mark>,
    is_gone: bool,
}

impl<'a> Card<'a> {
    pub fn of(device: Device<'_>, mark: Option<&'a Mark>) -> Self {
        let place =
            [device.address().map(|it| it.to_string()), device.position().map(|it| it.to_string())];
        let place = place.into_iter().flatten();
        let (label, is_gone) = (device.label(), device.is_lost_gpu());
        let Some(gpu) = device.as_gpu() else {
            let state = device.as_nic().and_then(ports).or(device.model().map(String::from));
            let heading = join(place.chain(state), " · ");
            // One that no source names is labelled by its address.
            let label = if heading.starts_with(&label) { "NIC".into() } else { label };
            return Self { class: "nic", label, heading, details: None, mark, is_gone };
        };
        let heading = gpu.model().unwrap_or_default().into();
        let details = Some(join(place.chain(remarks(gpu)), " · ")).filter(|it| !it.is_empty());
        Self { class: "gpu", label, heading, details, mark, is_gone }
    }

    /// For a device that only `finding` tells of.
    pub fn of_gone(finding: &Finding, mark: Option<&'a Mark>) -> Self {
        let label = join(finding.address, "");
        let heading = join(&finding.position, "");
        Self { class: "bridge", label, heading, details: None, mark, is_gone: true }
    }

    pub fn height(&self) -> i32 {
        LINE * (1 + i32::from(self.details.is_some()) + i32::from(self.mark.is_some())) + 10
    }

    pub fn draw(&self, at: Rect, id: Option<&str>) -> Markup {
        let mut class = self.mark.map_or(self.class.into(), |mark| mark.severity.to_string());
        if self.is_gone {
            class += " unsure";
        }
        let (x, first) = (at.x + 9, at.y + LINE + 2);
        let label = cut(&self.label, 20);
        let room = 56 - label.chars().count() - if self.mark.is_some() { 4 } else { 0 };
        let is_small = self.class != "gpu";
        html! {
            g id=[id] {
                (at.draw(&class))
                text x=(x) y=(first) {
                    tspan.b { (label) }
                    tspan.s[is_small] dx="8" { (cut(&self.heading, room + if is_small { 5 } else { 0 })) }
                }
                @if let Some(details) = &self.details {
                    (text(x, first + LINE, "s", &cut(details, 64)))
                }
                @if let Some(mark) = self.mark {
                    (text(x, at.y + at.height - 8, &mark.severity.to_string(), &cut(&mark.names(), 48)))
                    (sign(Point { x: at.x + at.width - 16, y: at.y + 16 }, mark.severity))
                }
            }
        }
    }
}

fn remarks(gpu: Gpu<'_>) -> impl Iterator<Item = String> {
    let partitions = gpu.partitions().len();
    let instances = gpu.mig_instances().map_or(0, <[_]>::len);
    let remarks = [
        gpu.state().filter(|state| *state != GpuState::Ready).map(|state| state.to_string()),
        gpu.memory().map(Bytes::rounded),
        (partitions > 1).then(|| format!("{partitions} partitions")),
        (instances > 0).then(|| format!("{instances} MIG instances")),
        gpu.edge(Peer::Cpu).filter(|link| link.count != Some(0)).map(|_| "fabric to CPU".into()),
        gpu.is_integrated().then(|| "integrated".into()),
        (gpu.asleep() == Some(true)).then(|| "asleep".into()),
    ];
    remarks.into_iter().flatten()
}

fn ports(nic: Nic<'_>) -> Option<String> {
    let ports = nic.ports()?.iter().filter_map(|port| match port.state() {
        Some(state) if state != PortState::Active => Some(format!("port {state}")),
        _ => {
            let rate = port.rate().map(|rate| format!("{} Gb/s", f64::from(rate.get()) / 1000.0));
            let layer = nic.link_layer(Some(port)).map(|layer| layer.name().into());
            Some(join([rate, layer].into_iter().flatten(), " ")).filter(|words| !words.is_empty())
        }
    });
    Some(join(ports, ", ")).filter(|words| !words.is_empty())
}
