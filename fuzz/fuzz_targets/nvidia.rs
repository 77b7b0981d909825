#![no_main]

use gputopo::parse::nvidia;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    if let Some(uuid) = nvidia::information(bytes).ok().and_then(|gpu| gpu.uuid) {
        assert!(text.to_lowercase().contains(&uuid.to_string()[4..]));
    }
    assert!(nvidia::version(bytes).ok().is_none_or(|version| text.contains(&*version)));
    assert!(nvidia::module(bytes).is_none() || text.contains("Kernel Module"));
    assert!(!nvidia::disables_nvlink(bytes) || text.contains("NvLinkDisable"));
    assert!(!matches!(nvidia::memory_node(bytes), Ok(Some(_))) || text.contains("Node"));
});
