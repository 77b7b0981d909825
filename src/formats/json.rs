//! The JSON documents that stand among prose and prompts.

use serde_json::Value;

/// One of them was cut off or edited.
pub(crate) struct Broken;

/// Each document that starts a line. `is_own` tells whether one that breaks off was the caller's,
/// by its text as far as the break.
pub(crate) fn documents(text: &str, is_own: fn(&str) -> bool) -> Result<Vec<Value>, Broken> {
    let mut documents = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let length = |lines| rest.split_inclusive('\n').take(lines).map(str::len).sum::<usize>();
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        let read = if rest.starts_with(['[', '{']) { stream.next() } else { None };
        let used = match read {
            Some(Ok(document)) => {
                documents.push(document);
                stream.byte_offset()
            }
            Some(Err(error)) if is_own(&rest[..length(error.line())]) => return Err(Broken),
            // The line at fault may itself start a document.
            Some(Err(error)) => length(error.line().max(2) - 1),
            None => length(1),
        };
        rest = rest[used..].trim_start();
    }
    Ok(documents)
}

/// A string without its quotes, or any other value as JSON spells it. A program that rewrites JSON
/// may give a whole number a point, which is dropped.
pub(crate) fn cell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string().trim_end_matches(".0").into(),
    }
}
