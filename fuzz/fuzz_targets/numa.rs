#![no_main]

use gputopo::parse::numa;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let sets = [numa::cpu_mask(bytes), numa::some_cpus(bytes), numa::node_cpus(bytes)];
    for cpus in sets.into_iter().flatten() {
        assert_eq!(cpus.to_string().parse(), Ok(cpus));
    }
    if let Ok(nodes) = numa::node_list(bytes) {
        assert!(nodes.is_sorted() && nodes.iter().all(|node| node.get() < 1024));
    }
    if let Ok(row) = numa::distances(bytes) {
        let again = Vec::from_iter(row.iter().map(u32::to_string)).join(" ");
        assert_eq!(numa::distances(&again), Ok(row));
    }
    assert!(numa::memory_total(bytes).is_err() || text.contains("MemTotal"));
    assert!(numa::cache_size(bytes).is_err() || text.contains('K'));
    assert!(numa::main_id(bytes).is_err() || text.contains("0x"));
});
