//! What a capture keeps of the XML of NCCL and RCCL.

use roxmltree::Node;

use crate::formats::xml;
use crate::redact::Redactor;

/// The elements that are kept, each with the attributes that a redacted capture keeps.
#[rustfmt::skip]
const ELEMENTS: [(&str, &[&str]); 9] = [
    ("system", &["version"]),
    ("cpu", &["numaid", "affinity", "arch", "vendor", "familyid", "modelid"]),
    ("pci", &[
        "busid", "class", "vendor", "device", "subsystem_vendor", "subsystem_device", "link_speed",
        "link_width",
    ]),
    ("gpu", &["dev", "sm", "gcn", "arch", "rank", "gdr"]),
    ("nvlink", &["target", "count", "tclass"]),
    ("xgmi", &["target", "count", "tclass"]),
    ("c2c", &["count", "bw"]),
    ("nic", &[]),
    ("net", &["name", "dev", "speed", "port", "latency", "maxconn", "gdr", "coll", "net"]),
];

fn attributes_of(node: Node<'_, '_>) -> Option<&'static [&'static str]> {
    ELEMENTS.iter().find(|(name, _)| node.has_tag_name(*name)).map(|(_, attributes)| *attributes)
}

pub(super) fn cut(text: &str) -> String {
    xml::rewrite(text, &mut |_, _, value| Some(value.into()), |node| attributes_of(node).is_none())
}

pub(super) fn redact(text: &str, redactor: &mut Redactor) -> String {
    let mut keep = |node: Node<'_, '_>, name: &str, value: &str| {
        let is_socket = node.attribute("port").is_none_or(|port| port == "0");
        attributes_of(node)?.contains(&name).then(|| match name {
            "name" if is_socket => redactor.interface(value),
            "name" => redactor.rdma_device(value),
            _ => redactor.tokens(value),
        })
    };
    xml::rewrite(text, &mut keep, |node| attributes_of(node).is_none())
}
