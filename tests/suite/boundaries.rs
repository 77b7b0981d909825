//! The boundaries that `docs/architecture.md` states, held against the text of `src/`.

use std::collections::BTreeSet;

/// Each module of the library, and those that it may import.
#[rustfmt::skip]
const LAYERS: &[(&str, &[&str])] = &[
    ("model", &[]),
    ("catalog", &["model"]),
    ("source", &["model"]),
    ("parse", &["model"]),
    ("evidence", &["model", "catalog", "parse"]),
    ("redact", &["model", "source", "parse"]),
    ("formats", &["model", "catalog", "source", "parse", "evidence", "redact"]),
    ("collect", &["model", "catalog", "source", "parse", "evidence", "formats"]),
    ("join", &["model", "catalog", "evidence"]),
    ("wire", &["model", "source", "parse", "evidence", "redact", "formats"]),
    ("snapshot", &["model", "source", "parse", "evidence", "redact", "formats", "collect", "join", "wire"]),
    ("machine", &["model", "catalog", "source", "evidence", "formats", "collect", "join", "wire", "snapshot"]),
    ("analysis", &["model", "catalog"]),
    ("export", &["model", "catalog", "analysis"]),
    ("binary", &["model", "catalog", "analysis"]),
    ("report", &["model", "catalog", "wire", "analysis", "export", "binary"]),
    ("testing", &["model", "source", "machine", "analysis"]),
];

/// The collectors that find a format's text among a machine's own files, and borrow its parser.
const BORROWERS: &[&str] = &["collect/sysfs/kernel_log.rs", "collect/sysfs/nccl_topology.rs"];

/// One file of `src/`, less its comments and unit tests.
struct File {
    /// From `src/`.
    path: String,
    code: String,
}

impl File {
    fn module(&self) -> &str {
        self.path.split(['/', '.']).next().unwrap()
    }

    fn is_under(&self, places: &[&str]) -> bool {
        places.iter().any(|place| self.path.starts_with(place))
    }
}

fn files() -> Vec<File> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new("src").sort_by_file_name() {
        let entry = entry.unwrap();
        let path = entry.path().strip_prefix("src").unwrap().to_str().unwrap().replace('\\', "/");
        let is_tooling = ["build.rs", "report/schema.rs"].contains(&path.as_str());
        if !path.ends_with(".rs") || path.ends_with("tests.rs") || is_tooling {
            continue;
        }
        let text = std::fs::read_to_string(entry.path()).unwrap();
        let lines = text.lines().take_while(|line| *line != "mod tests {");
        let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
        files.push(File { path, code: code.join("\n") });
    }
    files
}

/// Fails on each line that has one of `marks`, in the files that `is_barred` picks.
#[track_caller]
fn forbid(marks: &[&str], is_barred: impl Fn(&File) -> bool) {
    let mut found = Vec::new();
    for file in files().iter().filter(|file| is_barred(file)) {
        for line in file.code.lines().filter(|line| marks.iter().any(|mark| line.contains(mark))) {
            found.push(format!("src/{}: {}", file.path, line.trim()));
        }
    }
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The names that follow `prefix`: `a` of `crate::a::b`, and `a` and `c` of `crate::{a::b, c}`.
fn names_after<'a>(prefix: &str, code: &'a str) -> BTreeSet<&'a str> {
    let mut names = BTreeSet::new();
    for rest in code.split(prefix).skip(1) {
        names.extend(words(rest).next());
        let mut depth = 0;
        for (position, c) in rest.char_indices() {
            match c {
                '{' => depth += 1,
                '}' => depth -= 1,
                ',' if depth == 1 && !rest[position + 1..].trim_start().starts_with('}') => {
                    names.extend(words(&rest[position..]).next());
                }
                _ => {}
            }
            if depth == 0 {
                break;
            }
        }
    }
    names
}

/// The module that holds `name`, which the crate's root may only re-export.
fn home<'a>(name: &'a str, root: &'a File) -> &'a str {
    let is_layer = |word: &&str| LAYERS.iter().any(|(layer, _)| layer == word);
    if is_layer(&name) {
        return name;
    }
    let export = root.code.split(';').find(|item| words(item).any(|word| word == name));
    export.and_then(|item| words(item).find(is_layer)).unwrap_or(name)
}

#[test]
fn the_layers_form_no_circle() {
    for (position, (layer, imports)) in LAYERS.iter().enumerate() {
        for import in *imports {
            let is_earlier = LAYERS[..position].iter().any(|(earlier, _)| earlier == import);
            assert!(is_earlier, "{layer} may import only the layers before it, and not {import}");
        }
    }
}

#[test]
fn each_layer_imports_only_what_it_may() {
    let files = files();
    let root = files.iter().find(|file| file.path == "lib.rs").unwrap();
    let mut found = Vec::new();
    for file in files.iter().filter(|file| !file.is_under(&["lib.rs", "bin/"])) {
        let Some((own, allowed)) = LAYERS.iter().find(|(layer, _)| *layer == file.module()) else {
            panic!("src/{} is in no layer", file.path);
        };
        let depth = file.path.trim_end_matches("/mod.rs").split('/').count();
        let mut names = names_after("crate::", &file.code);
        names.extend(names_after(&"super::".repeat(depth), &file.code));
        for import in names.into_iter().map(|name| home(name, root)) {
            if import != *own && !allowed.contains(&import) {
                found.push(format!("src/{} imports {import}", file.path));
            }
        }
    }
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn other_modules_reach_the_formats_through_their_table() {
    let files = files();
    let folders = files.iter().filter_map(|file| file.path.strip_prefix("formats/"));
    let folders = folders.filter_map(|path| path.strip_suffix("/mod.rs"));
    // A sosreport is a tree of files, and `paste` and `xml` are no formats.
    let is_format =
        |name: &&str| !name.contains('/') && !["paste", "sosreport", "xml"].contains(name);
    let formats: BTreeSet<_> = folders.filter(is_format).collect();
    assert!(formats.contains("lspci"));
    for file in &files {
        if !file.is_under(&["formats/", "wire/frozen/"]) && !file.is_under(BORROWERS) {
            let named = names_after("formats::", &file.code);
            assert!(named.is_disjoint(&formats), "src/{} names one of {named:?}", file.path);
        }
    }
}

#[test]
fn the_join_knows_no_format() {
    forbid(&["ImportKind"], |file| file.module() == "join");
}

#[test]
fn the_model_has_no_stored_form() {
    // The macros give each id, unit and keyword its one spelling.
    forbid(&["serde::", "serde(", "Serialize", "Deserialize", "schemars"], |file| {
        file.module() == "model" && file.path != "model/macros.rs"
    });
}

#[test]
fn only_sources_and_the_inputs_that_a_caller_names_open_files() {
    forbid(
        &["std::fs", " fs::", "File::open", "File::create", "walkdir", "rustix", "procfs::"],
        |file| {
            !file.is_under(&[
                "source/",
                "machine/input/",
                "binary/mod.rs",
                "binary/folder.rs",
                "testing/tree.rs",
                "bin/",
            ])
        },
    );
}

#[test]
fn the_pure_layers_take_nothing_from_the_machine_that_they_run_on() {
    let marks = ["std::env", "env::var", "thread::", "SystemTime", "Instant::", "stdin()"];
    forbid(&marks, |file| {
        !file.is_under(&["source/", "collect/sysfs/", "snapshot/", "machine/", "bin/"])
    });
}

#[test]
fn the_library_starts_no_program_and_prints_nothing() {
    let marks = ["std::process", "std::net", "ioctl", "print!", "println!", "stdout()", "stderr()"];
    forbid(&marks, |file| file.module() != "bin");
}

#[test]
fn only_named_settings_files_are_read_off_the_allow_list() {
    forbid(&["read_as("], |file| !file.is_under(&["source/reader.rs", "source/named.rs"]));
}

#[test]
fn sources_do_not_know_what_a_gpu_is() {
    forbid(&["Gpu", "Vendor", "Topology"], |file| file.module() == "source");
}

#[test]
fn analyses_see_no_records() {
    forbid(
        &["Records", "GpuRecord", "NicRecord", "FunctionRecord", "records()", "record()"],
        |file| file.is_under(&["analysis/", "export/", "report/"]),
    );
}

#[test]
fn the_command_uses_only_the_documented_api() {
    // It is a crate of its own, so these are the only other ways in.
    forbid(&["#[path", "include!"], |file| file.module() == "bin");
    forbid(&["doc(hidden)"], |file| file.path != "lib.rs");
}

#[rustfmt::skip]
const VENDORS: &[&str] = &[
    "Vendor::Amd", "Vendor::Intel", "Vendor::Nvidia",
    "VendorId::AMD", "VendorId::INTEL", "VendorId::NVIDIA",
];

#[test]
fn only_code_about_one_vendor_names_it() {
    let readers = ["catalog/", "parse/", "evidence/information.rs", "collect/", "formats/"];
    // nvidia-smi, NVIDIA's kernel module, NCCL and RCCL, KFD, and the makers of CPUs.
    let about_one = [
        "bin/gputopo/smi_runner.rs",
        "export/nvidia_smi.rs",
        "analysis/check/driver.rs",
        "analysis/nccl/",
        "join/partitions.rs",
        "model/arch.rs",
    ];
    forbid(VENDORS, |file| !file.is_under(&readers) && !file.is_under(&about_one));
}

/// The wildcard arms and `else` branches that follow a test of a GPU's vendor, and give an answer.
/// It relies on rustfmt's indentation.
fn fallbacks(code: &str) -> Vec<&str> {
    let names_vendor = |text: &str| {
        let text = text.replace("CpuVendor::", "");
        VENDORS.iter().chain(&["Runtime::"]).any(|name| text.contains(name))
    };
    let indent = |line: &str| line.len() - line.trim_start().len();
    let lines: Vec<_> = code.lines().filter(|line| !line.is_empty()).collect();
    let mut found = Vec::new();
    for (position, line) in lines.iter().enumerate() {
        let block =
            lines[..position].iter().rev().take_while(|above| indent(above) >= indent(line));
        let mut siblings = block.filter(|above| indent(above) == indent(line));
        let falls_back = match line.trim() {
            "_ => None," | "_ => false," => false,
            arm if arm.starts_with("_ =>") => {
                siblings.any(|arm| names_vendor(arm.split("=>").next().unwrap()))
            }
            "} else {" => siblings.next().is_some_and(|test| names_vendor(test)),
            other => other.contains("} else {") && names_vendor(other.split('{').next().unwrap()),
        };
        if falls_back {
            found.push(line.trim());
        }
    }
    found
}

#[test]
fn no_vendor_is_treated_as_another_by_default() {
    for file in files() {
        assert_eq!(fallbacks(&file.code), [""; 0], "in src/{}", file.path);
    }
}

#[test]
fn the_scans_find_what_they_look_for() {
    let code = "use crate::{a::{b, c}, d,\n};\nlet x = crate::e::f(g, h);";
    assert_eq!(Vec::from_iter(names_after("crate::", code)), ["a", "d", "e"]);

    let wildcard = "match v {\n    Vendor::Amd => {\n        a\n    }\n    _ => b,\n}";
    assert_eq!(fallbacks(wildcard), ["_ => b,"]);
    assert_eq!(fallbacks("if v == Vendor::Amd {\n    a\n} else {\n    b\n}"), ["} else {"]);
    assert_eq!(fallbacks("if v == Vendor::Amd { a } else { b }").len(), 1);
    assert!(fallbacks("if is_rccl { Vendor::Amd } else { Vendor::Nvidia }").is_empty());
}
