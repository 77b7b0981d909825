//! The right of the picture: an arc for each direct link, and a bar for what joins many GPUs.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::shapes::{Point, Rect, gigabytes_per_second, line, sign, text};
use crate::analysis::check::Severity;
use crate::export::{LinkedPair, linked_pairs};
use crate::model::{Basis, Gpu, GpuLabel, Link, LinkKind, MegabytesPerSecond, Peer, Topology};

const SPOKE: i32 = 76;
const BAR_WIDTH: i32 = 26;
const WIDEST_ARC: i32 = 170;

#[derive(Default)]
pub(super) struct Fabric {
    shapes: Vec<Markup>,
    /// How far it reaches to the right.
    pub right: i32,
    pub keys: BTreeSet<Key>,
    pub is_partly_unknown: bool,
    switch_fault: Option<Severity>,
}

/// One kind of line, for the legend.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub rate: Option<MegabytesPerSecond>,
    pub class: &'static str,
    pub words: String,
}

/// What a bar stands for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Hub {
    Switches,
    /// Every pair has the same links.
    Mesh,
    /// GPUs that reach each other by unknown links, named by the first.
    Group(GpuLabel, LinkKind),
}

impl Fabric {
    /// `edge` is the right edge of the frames, which the links cross.
    pub fn draw(
        topology: &Topology,
        gpus: &BTreeMap<GpuLabel, Point>,
        edge: i32,
        switch_fault: Option<Severity>,
    ) -> Self {
        let mut fabric = Self { right: edge, switch_fault, ..Self::default() };
        let mut hubs = BTreeMap::<GpuLabel, (Hub, Link)>::new();
        for gpu in topology.gpus() {
            let link = gpu.edge(Peer::Nvswitch).filter(|link| link.kind != LinkKind::None);
            hubs.extend(link.map(|link| (gpu.label(), (Hub::Switches, link))));
        }
        let pairs = linked_pairs(topology);
        let joined: BTreeSet<_> =
            pairs.iter().flat_map(|it| [it.from.label(), it.to.label()]).collect();
        if hubs.is_empty()
            && let Some(link) = mesh_link(&pairs, joined.len())
        {
            hubs.extend(joined.iter().map(|label| (*label, (Hub::Mesh, link))));
        }
        for LinkedPair { from, to, link } in pairs {
            let ends = [from.label(), to.label()];
            if link.count == Some(0) || ends.iter().all(|end| hubs.contains_key(end)) {
                continue;
            }
            if link.count.is_some() {
                fabric.add_arc(gpus.get(&ends[0]).zip(gpus.get(&ends[1])), link);
                continue;
            }
            let group = *hubs.entry(ends[0]).or_insert((Hub::Group(ends[0], link.kind), link));
            hubs.entry(ends[1]).or_insert(group);
        }
        let mut bars = BTreeMap::<Hub, Vec<_>>::new();
        for (label, (hub, link)) in &hubs {
            bars.entry(*hub).or_default().extend(gpus.get(label).map(|at| (*at, *link)));
        }
        for (hub, spokes) in bars {
            fabric.add_bar(hub, &spokes, topology);
        }
        let is_unknown = |gpu: Gpu<'_>| {
            let unknown = |peer: Gpu<'_>| peer != gpu && topology.route(gpu, peer).link().is_none();
            !joined.contains(&gpu.label()) && topology.gpus().any(unknown)
        };
        fabric.is_partly_unknown = topology.gpus().any(is_unknown);
        fabric
    }

    pub fn markup(&self) -> Markup {
        html! { @for shape in &self.shapes { (shape) } }
    }

    fn add_line(&mut self, path: &str, link: Link) {
        /// For a width, where only the number of links is known.
        const USUAL_LINK: u32 = 25_000;
        let class = if link.basis == Basis::Inferred { "fabric unsure" } else { "fabric" };
        let by_count = link.count.map(|count| MegabytesPerSecond(count.saturating_mul(USUAL_LINK)));
        let rate = link.max_bandwidth.or(by_count);
        let mut words = Link { min_bandwidth: None, ..link }.to_string();
        words.extend(link.max_bandwidth.map(|rate| format!(", {}", gigabytes_per_second(rate))));
        if link.basis == Basis::Inferred {
            words += " (inferred)";
        }
        self.shapes.push(line(path, class, rate));
        self.keys.insert(Key { rate, class, words });
    }

    fn add_arc(&mut self, ends: Option<(&Point, &Point)>, link: Link) {
        let Some((from, to)) = ends else { return };
        // A curve reaches three quarters of the way to its control points.
        let span = (to.y - from.y).abs();
        let reach = 26 + WIDEST_ARC * span / (span + 260);
        let (pull, down) = (reach * 4 / 3, to.y - from.y);
        self.add_line(&format!("M{} {}c{pull} 0 {pull} {down} 0 {down}", from.x, from.y), link);
        self.right = self.right.max(from.x + reach + 6);
    }

    fn add_bar(&mut self, hub: Hub, spokes: &[(Point, Link)], topology: &Topology) {
        let heights = || spokes.iter().map(|(at, _)| at.y);
        let (Some(top), Some(bottom)) = (heights().min(), heights().max()) else { return };
        let x = (spokes[0].0.x + SPOKE).max(self.right + 8);
        for (at, link) in spokes {
            self.add_line(&format!("M{} {}H{x}", at.x, at.y), *link);
        }
        let name = match (hub, topology.switch_count()) {
            (Hub::Switches, Some(count)) => format!("{} NVSwitches", count.found),
            (Hub::Switches, None) => "NVSwitches".into(),
            (Hub::Mesh, _) => "every pair of GPUs".into(),
            (Hub::Group(_, LinkKind::Xgmi), _) => "xGMI hive".into(),
            (Hub::Group(..), _) => "NVLink".into(),
        };
        let (middle, height) = ((top + bottom) / 2, (bottom - top + 32).max(96));
        let bar = Rect { x, y: middle - height / 2, width: BAR_WIDTH, height };
        self.shapes.push(html! {
            (bar.draw("hub"))
            g transform=(format!("translate({} {middle})rotate(90)", x + 9)) { (text(0, 0, "b mid", &name)) }
            @if let (Hub::Switches, Some(severity)) = (hub, self.switch_fault) {
                (sign(Point { x: x + BAR_WIDTH / 2, y: bar.y }, severity))
            }
        });
        self.right = x + BAR_WIDTH;
    }
}

/// The link that each pair of `gpus` has, where an arc for each would be a thicket.
fn mesh_link(pairs: &[LinkedPair<'_>], gpus: usize) -> Option<Link> {
    let link = pairs.first()?.link;
    let is_uniform = link.count > Some(0) && pairs.iter().all(|pair| pair.link == link);
    (gpus > 4 && pairs.len() == gpus * (gpus - 1) / 2 && is_uniform).then_some(link)
}
