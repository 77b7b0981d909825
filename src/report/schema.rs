use schemars::generate::SchemaSettings;
use serde_json::json;

use super::*;
use crate::wire::dump::Dump;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/schema.json");

/// Other schemas can refer to a definition, so its name outlives that of its type.
const PUBLISHED_NAMES: [(&str, &str); 3] =
    [("BinaryEntry", "Binary"), ("ProcessEvidence", "Evidence"), ("RankEntry", "Rank")];

fn generate() -> String {
    let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    macro_rules! commands {
        ($($name:literal => $body:ty,)*) => {
            [$(($name, <Document<'_, $body> as schemars::JsonSchema>::json_schema(&mut generator)),)*]
        };
    }
    let documents = commands! {
        "list" => List,
        "tree" => Tree,
        "matrix" => Matrix<'_>,
        "path" => Path,
        "capture" => Capture,
        "arch" => Compatibility,
        "links" => Links,
        "clocks" => Clocks,
        "procs" => Procs,
        "plan" => Placement,
        "check" => crate::check::Report,
        "doctor" => crate::check::Report,
        "report" => Ticket,
        "nccl" => crate::nccl::Prediction,
        "nccl-log" => NcclJob,
        "diff" => Diff,
        "fleet" => Fleet,
    };
    let dump = ("dump", <Dump as schemars::JsonSchema>::json_schema(&mut generator));
    let mut definitions = generator.take_definitions(true);
    let mut any_of = Vec::new();
    for (name, mut schema) in documents.into_iter().chain([dump]) {
        let command = name.replace("-log", " LOG");
        let description = format!("The output of `gputopo {command} --json`.");
        schema.insert("description".into(), description.into());
        definitions.insert(name.into(), schema.into());
        any_of.push(json!({ "$ref": format!("#/$defs/{name}") }));
    }
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "gputopo, schema 1",
        "description": "null means unknown. Readers must accept new keys and new values.",
        "anyOf": any_of,
        "$defs": definitions,
    });
    let mut text = schema.to_string();
    for (rust, published) in PUBLISHED_NAMES {
        text = text.replace(&format!("{rust}\""), &format!("{published}\""));
    }
    format!("{:#}\n", text.parse::<serde_json::Value>().unwrap())
}

#[test]
fn the_committed_schema_is_current() {
    if std::env::var_os("GPUTOPO_UPDATE_SCHEMA").is_some() {
        std::fs::write(PATH, generate()).unwrap();
    }
    let committed = std::fs::read_to_string(PATH).unwrap();
    assert!(
        committed == generate(),
        "run this test with GPUTOPO_UPDATE_SCHEMA=1, and read the diff"
    );
}
