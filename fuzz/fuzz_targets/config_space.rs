#![no_main]

use gputopo::CaptureOptions;
use gputopo::parse::config_space::{config_space, port_slot};
use gputopo::testing::{Model, Server};
use gputopo_fuzz::tree::{Tree, capture};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(config) = config_space(bytes) {
        assert!(bytes.len() > 0x100 || config.acs_redirects.is_none());
    }
    assert!(bytes.len() > 64 || port_slot(bytes).is_none());
    // A capture walks the capabilities too, and costs far more than the parser.
    if bytes.last() == Some(&0x5a) {
        redaction_only_blanks(bytes);
    }
});

fn redaction_only_blanks(bytes: &[u8]) {
    let server = Server::new(Model::L40s).sockets(1).cores_per_socket(1).switches_per_socket(1);
    let mut tree = Tree::made_up(&server);
    let path = format!("{}/config", tree.pci(server.gpus().unwrap()[0].address));
    let machine = tree.set(&path, bytes).machine().unwrap();
    let redacted = Tree::untar(&capture(&machine, CaptureOptions::default().redact(true)));
    for (offset, (new, old)) in redacted.bytes(&path).iter().zip(bytes).enumerate() {
        assert!(new == old || *new == 0 && offset >= 64);
    }
}
