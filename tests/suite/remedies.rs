//! The library's warnings and errors name no flag, and the command adds its own.

use std::collections::BTreeSet;
use std::path::Path;

use gputopo::{Machine, Remedy};

use crate::common::run_on;

/// The text of every source file below `folder`.
fn sources(folder: &Path, found: &mut Vec<(String, String)>) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            sources(&path, found);
        } else {
            found.push((
                path.display().to_string(),
                std::fs::read_to_string(&path).unwrap_or_default(),
            ));
        }
    }
}

fn flags(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    words.filter(|word| word.len() > 2 && word.starts_with("--")).collect()
}

/// Each call that starts with `opening`, up to the bracket that closes it.
fn calls<'a>(text: &'a str, opening: &str) -> Vec<&'a str> {
    let mut calls = Vec::new();
    for (start, _) in text.match_indices(opening) {
        let mut depth = 0;
        let end = text[start..].find(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ')' && depth == 0
        });
        calls.extend(end.map(|end| &text[start..start + end]));
    }
    calls
}

#[test]
fn no_warning_or_error_of_the_library_names_a_flag_of_the_command() {
    let mut help = String::new();
    for command in ["capture", "check", "plan", "exec", "arch", "fleet", "export"] {
        help += &crate::common::run(&format!("{command} --help")).ok();
    }
    let mut own = flags(&help);
    // The help quotes the compiler's flag, as the library may.
    own.remove("--offload-arch");
    assert!(own.contains("--wake") && own.contains("--link-layer"));

    let mut files = Vec::new();
    sources(Path::new("src"), &mut files);
    for (path, text) in files.iter().filter(|(path, _)| !path.starts_with("src/bin/")) {
        let code: Vec<_> = text.lines().filter(|line| !line.trim().starts_with("//")).collect();
        let code = code.join("\n");
        // These also word the notes and remedies that the command prints as its answer.
        let words_answers = [
            "src/report/",
            "src/analysis/check/",
            "src/analysis/doctor/",
            "src/analysis/nccl/mod.rs",
        ]
        .iter()
        .any(|place| path.starts_with(place));
        let messages = match words_answers {
            true => [calls(&code, "Error::"), calls(&code, "Warning::")].concat(),
            false => vec![&code[..]],
        };
        for message in messages {
            // Other tools' commands are quoted in backticks.
            let prose: String = message.split('`').step_by(2).collect();
            let named: Vec<_> =
                flags(&prose).intersection(&own).map(|flag| flag.to_string()).collect();
            assert!(named.is_empty(), "{path} names {named:?}");
        }
    }
}

#[test]
fn the_command_names_the_flag_for_the_librarys_remedy() {
    let log = b"[    0.000000] Linux version 6.8.0\n";
    let error = Machine::from_reader(&log[..]).and_then(|machine| machine.topology()).unwrap_err();
    assert_eq!(error.remedy(), Some(Remedy::ImportIntoMachine));
    assert!(!error.to_string().contains("--"), "{error}");
    run_on(log, "list").refused("--with");
}
