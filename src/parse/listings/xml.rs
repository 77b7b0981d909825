//! What the XML formats share.

use roxmltree::{Document, Node, ParsingOptions};

use crate::model::{ParseError, limits};

const ROOTS: [&str; 4] = ["topology", "system", "graphs", "nvidia_smi_log"];

/// The root element's name and text, without a prompt or a Markdown fence around it.
///
/// The DOCTYPE is left behind too, so no entity is ever declared, let alone expanded.
pub(crate) fn root(text: &str) -> Option<(&'static str, &str)> {
    let mut from = 0;
    // Only a prologue can come before it.
    for _ in 0..64 {
        let start = from + text[from..].find('<')?;
        let rest = &text[start + 1..];
        if rest.starts_with("!--") {
            from = start + rest.find("-->")?;
            continue;
        }
        if let Some(name) = ROOTS.into_iter().find(|name| {
            rest.strip_prefix(name).is_some_and(|after| after.starts_with(['>', ' ', '\t', '\n']))
        }) {
            let closing = format!("</{name}>");
            let end = text
                .rfind(&closing)
                .filter(|end| *end > start)
                .map_or(text.len(), |end| end + closing.len());
            return Some((name, &text[start..end]));
        }
        from = start + 1;
    }
    None
}

pub(super) fn parse(text: &str) -> Result<Document<'_>, ParseError> {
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

pub(super) fn children<'a, 'i>(
    node: Node<'a, 'i>,
    name: &'static str,
) -> impl Iterator<Item = Node<'a, 'i>> {
    node.children().filter(move |child| child.has_tag_name(name))
}

pub(super) fn attribute<T: std::str::FromStr>(node: Node<'_, '_>, name: &str) -> Option<T> {
    node.attribute(name)?.parse().ok()
}

/// The only text that these formats have is in hwloc's matrices: `10`, or `OSDev:7`.
#[cfg(feature = "archive")]
fn numbers(node: Node<'_, '_>) -> String {
    let is_of_matrix = node.has_tag_name("indexes") || node.has_tag_name("u64values");
    let text = node.text().filter(|_| is_of_matrix).unwrap_or_default();
    let is_number =
        |word: &&str| word.rsplit(':').next().is_some_and(|last| last.parse::<u64>().is_ok());
    crate::model::join(text.split_whitespace().filter(is_number), " ")
}

/// `text` again, with only the elements and attributes that `keep` passes. It may change a value.
#[cfg(feature = "archive")]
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
