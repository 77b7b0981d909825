//! What the XML formats share.

#[cfg(feature = "listings")]
mod document;

#[cfg(feature = "listings")]
pub(crate) use document::{attribute, children, parse, rewrite};

/// The text of the root element `name`, without a prompt or a Markdown fence around it.
#[cfg(feature = "listings")]
pub(crate) fn root<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    find_root(text, |found| (found == name).then_some(())).map(|(_, root)| root)
}

/// The first root element that `identify` knows by its name: what it is, and its text.
///
/// The DOCTYPE is left behind too, so no entity is ever declared, let alone expanded.
pub(super) fn find_root<T>(text: &str, identify: impl Fn(&str) -> Option<T>) -> Option<(T, &str)> {
    let mut from = 0;
    // Only a prologue can come before it.
    for _ in 0..64 {
        let start = from + text[from..].find('<')?;
        let rest = &text[start + 1..];
        if rest.starts_with("!--") {
            from = start + rest.find("-->")?;
            continue;
        }
        let name = &rest[..rest.find(['>', ' ', '\t', '\n'])?];
        if let Some(identity) = identify(name) {
            let closing = format!("</{name}>");
            let end = text
                .rfind(&closing)
                .filter(|end| *end > start)
                .map_or(text.len(), |end| end + closing.len());
            return Some((identity, &text[start..end]));
        }
        from = start + 1;
    }
    None
}
