//! What a capture keeps of amd-smi: the fields that are read, laid out as its text lays them out.

use super::collect::{is_understood, program};
use super::parse::{self, Field, Key, Shortfall};
use crate::model::hex;
use crate::redact::Redactor;

pub(super) fn rewrite(text: &str, processes: bool, mut redactor: Option<&mut Redactor>) -> String {
    let output = parse::parse(text).unwrap_or_default();
    let mut out = String::new();
    let mut before: Option<&Field> = None;
    for field in &output.fields {
        if before.is_none_or(|before| before.device != field.device) {
            // Devices need not have the same fields here, so a line of its own ends each.
            out += if before.is_some() { "    END: N/A\n" } else { "" };
            out += &format!("GPU: {}\n", field.device);
            before = None;
        }
        let opens_section = before.is_none_or(|before| before.section != field.section);
        before = Some(field);
        if opens_section && !field.section.is_empty() {
            out += &format!("    {}:\n", field.section.to_ascii_uppercase());
        }
        let indent = if field.section.is_empty() { 4 } else { 8 };
        let (name, value) = if field.key.is_of_process() && !processes {
            // The line still shows that the device is there.
            ("BDF".into(), "N/A".into())
        } else {
            (field.name.to_ascii_uppercase(), value(field, redactor.as_deref_mut()))
        };
        out += &format!("{:indent$}{name}: {value}\n", "");
    }
    out += "    END: N/A\n";
    out + match output.shortfall {
        Some(Shortfall::Elided) => "...\n",
        Some(Shortfall::CutOff) => "GPU:\n",
        None => "",
    }
}

fn value(field: &Field, redactor: Option<&mut Redactor>) -> String {
    let value = field.value.as_str();
    if !is_understood(field) {
        return "N/A".into();
    }
    match (field.key, redactor) {
        (Key::ProcessName, None) => program(value).into(),
        (Key::ProcessName, Some(redactor)) => redactor.process(program(value)),
        (Key::Serial, Some(redactor)) => redactor.serial(value),
        (Key::UniqueId, Some(redactor)) => {
            let id = hex(value.trim_start_matches("0x")).unwrap_or(0);
            format!("{:#x}", redactor.id(id))
        }
        (_, Some(redactor)) => redactor.tokens(value),
        (_, None) => value.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::super::collect::accounts;
    use super::*;

    #[test]
    fn what_is_kept_of_any_start_of_a_text_reads_as_that_does() {
        let whole = std::fs::read_to_string("testdata/listings/amd-smi.txt").unwrap();
        let read = |text: &str| Some(format!("{:?}", accounts(&parse::parse(text).ok()?).unwrap()));
        for (end, _) in whole.char_indices().step_by(3) {
            let text = &whole[..end];
            if let Some(answer) = read(text) {
                assert_eq!(read(&rewrite(text, true, None)), Some(answer), "{text}");
            }
        }
    }
}
