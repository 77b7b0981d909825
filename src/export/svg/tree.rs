//! The left of the picture: packages and NUMA nodes as frames, and in them the PCI tree, from left
//! to right. Each GPU and NIC has a row, so that any machine is as wide as a page.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::card::{self, Card};
use super::marks::Marks;
use super::shapes::{Point, Rect, cut, line, sign, text};
use crate::analysis::check::DeviceLabel;
use crate::export::outline::{Node, NodeKind};
use crate::model::{Bytes, Device, GpuLabel, PcieLink, Topology, join};

const PAD: i32 = 8;
const HEADING: i32 = 22;
const GAP: i32 = 6;
const BRIDGE: Rect = Rect { x: 0, y: 0, width: 80, height: 28 };
/// A bridge, and the link after it with its label.
const COLUMN: i32 = BRIDGE.width + 78;

pub(super) struct Tree<'a> {
    topology: &'a Topology,
    marks: &'a Marks<'a>,
    id_prefix: &'a str,
    /// Where the first column starts, and where that of the devices does.
    first_x: i32,
    device_x: i32,
    /// The top of the next row.
    pub y: i32,
    /// In the order in which they are painted.
    frames: Vec<Markup>,
    links: Vec<Markup>,
    boxes: Vec<Markup>,
    /// Where a GPU's fabric links start.
    pub gpus: BTreeMap<GpuLabel, Point>,
    pub has_unknown_link: bool,
}

/// A box, and the PCIe link above it.
struct Child {
    at: Point,
    label: Option<DeviceLabel>,
    link: Option<PcieLink>,
    is_idle: bool,
}

impl<'a> Tree<'a> {
    pub fn draw(
        machine: &Node,
        topology: &'a Topology,
        marks: &'a Marks<'a>,
        id_prefix: &'a str,
        corner: Point,
    ) -> Self {
        let has_packages = machine.children.iter().any(|child| child.kind == NodeKind::Package);
        let first_x = corner.x + PAD * (1 + i32::from(has_packages));
        let mut tree = Self {
            topology,
            marks,
            id_prefix,
            first_x,
            device_x: first_x + COLUMN * depth(machine),
            y: corner.y,
            frames: Vec::new(),
            links: Vec::new(),
            boxes: Vec::new(),
            gpus: BTreeMap::new(),
            has_unknown_link: false,
        };
        for child in &machine.children {
            tree.add_frame(child, first_x - corner.x);
        }
        tree.add_gone(first_x - corner.x);
        tree
    }

    /// The right edge of its outer frames.
    pub fn right(&self) -> i32 {
        self.device_x + card::WIDTH + 2 * PAD
    }

    pub fn markup(&self) -> Markup {
        html! { @for shape in self.frames.iter().chain(&self.links).chain(&self.boxes) { (shape) } }
    }

    /// `margin` is how far it reaches beyond the boxes on each side.
    fn add_frame(&mut self, node: &Node, margin: i32) {
        let is_package = node.kind == NodeKind::Package;
        // Some machines have dozens of nodes that are only memory.
        if !is_package
            && node.children.is_empty()
            && node.cpus.as_ref().is_none_or(|it| it.is_empty())
        {
            return;
        }
        let cpus = node.cpus.as_ref().filter(|cpus| !cpus.is_empty());
        let facts = [
            cpus.map(|cpus| format!("CPUs {}", cpus.abridged())),
            node.memory_bytes.map(Bytes::rounded),
        ];
        let class = if is_package { "package" } else { "numa" };
        self.frame(class, margin, &node.label, &join(facts.into_iter().flatten(), " · "), |tree| {
            for child in &node.children {
                match child.kind {
                    NodeKind::NumaNode => tree.add_frame(child, margin - PAD),
                    _ => _ = tree.add_box(child, tree.first_x),
                }
            }
        });
    }

    fn frame(
        &mut self,
        class: &str,
        margin: i32,
        title: &str,
        facts: &str,
        fill: impl FnOnce(&mut Self),
    ) {
        let (x, y, place) = (self.first_x - margin, self.y, self.frames.len());
        self.y += HEADING;
        fill(self);
        let width = self.device_x + card::WIDTH + margin - x;
        let frame = html! {
            (Rect { x, y, width, height: self.y - y }.draw(class))
            text x=(x + PAD) y=(y + 15) { tspan.b { (title) } tspan.s dx="8" { (cut(facts, 48)) } }
        };
        self.frames.insert(place, frame);
        self.y += GAP;
    }

    fn add_gone(&mut self, margin: i32) {
        let marks = self.marks;
        if marks.gone.is_empty() {
            return;
        }
        self.frame("numa unsure", margin, "Not on the bus", "", |tree| {
            for finding in marks.gone.values() {
                let mark = super::marks::Mark::of(finding);
                tree.add_card(&Card::of_gone(finding, Some(&mark)), None);
            }
        });
    }

    fn add_card(&mut self, card: &Card<'_>, id: Option<String>) -> Rect {
        let at = Rect { x: self.device_x, y: self.y, width: card::WIDTH, height: card.height() };
        self.boxes.push(card.draw(at, id.as_deref()));
        self.y += at.height + GAP;
        at
    }

    fn add_device(&mut self, device: Device<'_>, link: Option<PcieLink>) -> Child {
        let label = DeviceLabel::from(device);
        let id = super::id(self.id_prefix, &label, self.topology);
        let at = self.add_card(&Card::of(device, self.marks.boxes.get(&label)), id);
        self.gpus.extend(device.as_gpu().map(|gpu| (gpu.label(), at.right())));
        // A GPU slows its link when idle, which would draw a sound one as thin as a faulty one.
        let best = device.uplinks().and_then(|hops| hops.first()?.max_link?.speed);
        let is_idle = device.is_gpu()
            && !self.marks.links.contains_key(&label)
            && link.and_then(|link| link.speed).is_some_and(|speed| Some(speed) < best);
        let link = link.map(|link| if is_idle { PcieLink { speed: best, ..link } } else { link });
        Child { at: at.left(), label: Some(label), link, is_idle }
    }

    fn add_box(&mut self, node: &Node, x: i32) -> Child {
        let is_it =
            |device: &Device<'_>| device.address() == node.address && device.label() == node.label;
        if let Some(device) = self.topology.devices().find(is_it) {
            return self.add_device(device, node.link);
        }
        let top = self.y;
        let children: Vec<_> =
            node.children.iter().map(|it| self.add_box(it, x + COLUMN)).collect();
        let ends = children.first().zip(children.last());
        let middle = ends.map_or(top, |(first, last)| (first.at.y + last.at.y) / 2);
        let at = Rect { x, y: middle - BRIDGE.height / 2, ..BRIDGE };
        for child in &children {
            self.add_link(at.right(), child);
        }
        let label = node.address.map(DeviceLabel::Function);
        let mark = label.as_ref().and_then(|label| self.marks.boxes.get(label));
        let (kind, name) = match node.address {
            Some(address) => ("switch", address.to_string()),
            None => ("host bridge", node.label.trim_start_matches("pci").into()),
        };
        let centre = x + BRIDGE.width / 2;
        self.boxes.push(html! {
            (at.draw(&mark.map_or("bridge".into(), |mark| mark.severity.to_string())))
            (text(centre, middle - 2, "s mid", kind))
            (text(centre, middle + 9, "s mid", &cut(&name, 13)))
            @if let Some(mark) = mark { (sign(Point { x: x + BRIDGE.width, y: at.y }, mark.severity)) }
        });
        Child { at: at.left(), label, link: node.link, is_idle: false }
    }

    fn add_link(&mut self, from: Point, child: &Child) {
        let Child { at: to, link, .. } = *child;
        let mark = child.label.as_ref().and_then(|label| self.marks.links.get(label));
        let rate = link.and_then(PcieLink::bandwidth);
        self.has_unknown_link |= rate.is_none();
        let severity = mark.map(|mark| format!(" {}", mark.severity)).unwrap_or_default();
        let class = format!("pcie{severity}{}", if rate.is_none() { " unknown" } else { "" });
        let path = format!("M{} {}h10V{}H{}", from.x, from.y, to.y, to.x);
        let words = match link {
            Some(PcieLink { width: Some(lanes), .. }) if child.is_idle => {
                format!("x{}, idle", lanes.get())
            }
            _ => join(link, ""),
        };
        self.links.push(html! {
            (line(&path, &class, rate))
            @if !words.is_empty() { (text(to.x - 5, to.y - 5, &format!("s end{severity}"), &words)) }
        });
        // A port's fault shows nowhere else.
        let is_shown = |label| self.marks.boxes.contains_key(label);
        if let Some(mark) = mark.filter(|_| !child.label.as_ref().is_some_and(is_shown)) {
            self.boxes.push(sign(Point { x: to.x - 68, y: to.y }, mark.severity));
        }
    }
}

/// How many bridges there are above the deepest device.
fn depth(node: &Node) -> i32 {
    let is_bridge = matches!(node.kind, NodeKind::HostBridge | NodeKind::Switch);
    node.children.iter().map(depth).max().unwrap_or(0) + i32::from(is_bridge)
}
