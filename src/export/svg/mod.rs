//! A machine as an SVG picture.

mod card;
mod fabric;
mod marks;
mod shapes;
mod tree;

use maud::{Markup, PreEscaped, html};

use super::outline::{Scope, outline};
use crate::analysis::check::{DeviceLabel, Digest, Finding, Report};
use crate::model::{Detail, Topology};
use fabric::Fabric;
use marks::Marks;
use shapes::{Point, cut, line, sign, text};
use tree::Tree;

pub(crate) const STYLE: &str = include_str!("style.css");
const MARGIN: i32 = 12;
const LINE: i32 = 20;
const NARROWEST: i32 = 560;

/// A picture that needs no other program: packages, NUMA nodes, switches, GPUs and NICs where they
/// sit, and the fabric between the GPUs. A line's width shows its bandwidth. With a `report`, each
/// fault is marked where it is, and told below. It needs [`Detail::Full`].
///
/// ```
/// let topology = gputopo::Machine::example("mi250")?.topology()?;
/// assert!(gputopo::export::svg(&topology, None).starts_with("<svg "));
/// # Ok::<(), gputopo::Error>(())
/// ```
pub fn svg(topology: &Topology, report: Option<&Report>) -> String {
    let findings = report.map_or(&[][..], |report| &report.findings);
    let mut picture = Picture::of(topology, findings, "", MARGIN + 28);
    picture.add_faults(findings);
    let title = cut(&title(topology), usize::try_from(picture.width / 9).unwrap_or(1));
    let ground = html! {
        style { (PreEscaped(STYLE)) }
        rect.paper width="100%" height="100%" {}
        (text(MARGIN, MARGIN + 14, "title", &title))
    };
    picture.finish(topology, &ground).into_string() + "\n"
}

/// The same, for a page that has [`STYLE`] and tells the faults itself.
pub(crate) fn embedded(topology: &Topology, findings: &[Finding], id_prefix: &str) -> Markup {
    Picture::of(topology, findings, id_prefix, MARGIN).finish(topology, &html! {})
}

/// The id of a device's box. It holds no text from an input.
pub(crate) fn id(prefix: &str, label: &DeviceLabel, topology: &Topology) -> Option<String> {
    let position = topology.devices().position(|device| DeviceLabel::from(device) == *label)?;
    Some(format!("{prefix}device{position}"))
}

fn title(topology: &Topology) -> String {
    let host = topology.host().to_string();
    if host.is_empty() { "GPU topology".into() } else { host }
}

struct Picture {
    shapes: Vec<Markup>,
    width: i32,
    /// The top of the next line.
    y: i32,
}

impl Picture {
    fn of(topology: &Topology, findings: &[Finding], id_prefix: &str, top: i32) -> Self {
        topology.assert_detail(Detail::Full);
        let marks = Marks::of(topology, findings);
        let machine = outline(topology, Scope::Picture);
        let tree = Tree::draw(&machine, topology, &marks, id_prefix, Point { x: MARGIN, y: top });
        let fabric = Fabric::draw(topology, &tree.gpus, tree.right(), marks.nvswitches);
        let mut picture = Self {
            shapes: vec![tree.markup(), fabric.markup()],
            width: (fabric.right + MARGIN).max(NARROWEST),
            y: tree.y,
        };
        for key in fabric.keys.iter().rev().take(6) {
            picture.add_key(line(&picture.sample(), key.class, key.rate), &key.words);
        }
        if tree.has_unknown_link {
            let sample = line(&picture.sample(), "pcie unknown", None);
            picture.add_key(sample, "PCIe, at an unknown rate");
        }
        let notes = [
            (
                !fabric.keys.is_empty(),
                "A wider line has more bandwidth. Rates are in one direction.",
            ),
            (
                fabric.is_partly_unknown,
                "The input does not show all fabric links, so a GPU may have more.",
            ),
            (topology.layout_is_hidden(), "A hypervisor hides the real PCI layout."),
            (!topology.can_show_gpus(), "The input cannot show GPUs."),
        ];
        for (_, note) in notes.into_iter().filter(|(applies, _)| *applies) {
            picture.shapes.push(text(MARGIN, picture.y + 13, "s", note));
            picture.y += 16;
        }
        picture
    }

    fn sample(&self) -> String {
        format!("M{MARGIN} {}h44", self.y + 10)
    }

    fn add_key(&mut self, sample: Markup, words: &str) {
        self.shapes.extend([sample, text(MARGIN + 52, self.y + 14, "s", words)]);
        self.y += LINE;
    }

    fn add_faults(&mut self, findings: &[Finding]) {
        const MOST: usize = 8;
        let digest = Digest::of(findings);
        let room = usize::try_from((self.width - 50) * 10 / 62).unwrap_or(1);
        for issue in digest.faults().take(MOST) {
            self.y += 8;
            self.shapes.push(sign(Point { x: MARGIN + 10, y: self.y + 9 }, issue.lead.severity));
            for words in crate::model::wrapped(&issue.lead.message, room).iter().take(3) {
                self.shapes.push(text(MARGIN + 28, self.y + 13, "", &cut(words, room)));
                self.y += 15;
            }
        }
        if let Some(more @ 1..) = digest.faults().count().checked_sub(MOST) {
            self.shapes.push(text(MARGIN + 28, self.y + 18, "", &format!("and {more} more")));
            self.y += LINE;
        }
    }

    fn finish(self, topology: &Topology, ground: &Markup) -> Markup {
        let (width, height) = (self.width, self.y + MARGIN);
        html! {
            svg.gt xmlns="http://www.w3.org/2000/svg" role="img" width=(width) height=(height)
                viewBox=(format!("0 0 {width} {height}")) {
                title { (title(topology)) }
                (ground)
                @for shape in &self.shapes { (shape) }
            }
        }
    }
}
