//! Parsing and rewriting one XML document.

use roxmltree::{Document, Node, ParsingOptions};

use crate::model::{ParseError, limits};

pub(crate) fn parse(text: &str) -> Result<Document<'_>, ParseError> {
    // The parser recurses, so the depth is bounded before it starts.
    let mut depth = 0u64;
    for tag in text.split('<').skip(1).filter(|tag| !tag.starts_with(['!', '?'])) {
        if tag.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else if !is_self_closing(tag) {
            depth += 1;
        }
        if !limits::XML_DEPTH.allows(depth) {
            return Err(ParseError::new(limits::XML_DEPTH));
        }
    }
    let options =
        ParsingOptions { nodes_limit: limits::ENTRIES.max as u32, ..ParsingOptions::default() };
    Document::parse_with_options(text, options).map_err(|error| {
        ParseError::new(format_args!("its XML is cut off or damaged: {:.120}", error.to_string()))
    })
}

/// A `>` within quotes does not end a tag.
fn is_self_closing(tag: &str) -> bool {
    let (mut quote, mut previous) = (None, 0);
    for byte in tag.bytes() {
        match (byte, quote) {
            (b'"' | b'\'', None) => quote = Some(byte),
            (b'>', None) => return previous == b'/',
            _ if Some(byte) == quote => quote = None,
            _ => {}
        }
        previous = byte;
    }
    false
}

pub(crate) fn children<'a, 'i>(
    node: Node<'a, 'i>,
    name: &'static str,
) -> impl Iterator<Item = Node<'a, 'i>> {
    node.children().filter(move |child| child.has_tag_name(name))
}

pub(crate) fn attribute<T: std::str::FromStr>(node: Node<'_, '_>, name: &str) -> Option<T> {
    node.attribute(name)?.parse().ok()
}

/// The only text that these formats have is in hwloc's matrices: `10`, or `OSDev:7`.
fn numbers(node: Node<'_, '_>) -> String {
    let is_of_matrix = node.has_tag_name("indexes") || node.has_tag_name("u64values");
    let text = node.text().filter(|_| is_of_matrix).unwrap_or_default();
    let is_number =
        |word: &&str| word.rsplit(':').next().is_some_and(|last| last.parse::<u64>().is_ok());
    crate::model::join(text.split_whitespace().filter(is_number), " ")
}

/// `text` again, with only the elements and attributes that `keep` passes. It may change a value.
pub(crate) fn rewrite(
    text: &str,
    keep: &mut dyn FnMut(Node<'_, '_>, &str, &str) -> Option<String>,
    drop: fn(Node<'_, '_>) -> bool,
) -> String {
    fn write(
        out: &mut String,
        node: Node<'_, '_>,
        keep: &mut dyn FnMut(Node<'_, '_>, &str, &str) -> Option<String>,
        drop: fn(Node<'_, '_>) -> bool,
    ) {
        let escaped =
            |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
        let name = node.tag_name().name();
        *out += &format!("<{name}");
        for attribute in node.attributes() {
            if let Some(value) = keep(node, attribute.name(), attribute.value()) {
                *out += &format!(" {}=\"{}\"", attribute.name(), escaped(&value));
            }
        }
        *out += &format!(">{}\n", escaped(&numbers(node)));
        for child in node.children().filter(|child| child.is_element() && !drop(*child)) {
            write(out, child, keep, drop);
        }
        *out += &format!("</{name}>\n");
    }
    let mut out = String::new();
    if let Ok(document) = parse(text) {
        write(&mut out, document.root_element(), keep, drop);
    }
    out
}
