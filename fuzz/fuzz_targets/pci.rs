#![no_main]

use gputopo::parse::pci;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(Some(speed)) = pci::link_speed(bytes) {
        let again = format!("{}.{:03} GT/s PCIe", speed.get() / 1000, speed.get() % 1000);
        assert_eq!(pci::link_speed(&again), Ok(Some(speed)));
    }
    if let Ok(Some(lanes)) = pci::link_width(bytes) {
        assert!((1..=32).contains(&lanes.get()) && pci::is_all_ones_width(bytes) == Ok(false));
    }
    if let Ok(Some(node)) = pci::numa_node(bytes) {
        assert!(node.get() < 1024);
    }
    if let Ok(bars) = pci::bars(bytes) {
        assert!(bars.is_sorted_by(|a, b| a.index < b.index));
        assert!(bars.iter().all(|bar| bar.index < 6 && bar.size.get() > 0));
    }
    assert!(pci::aer_total(bytes).is_err() || text.contains("TOTAL_ERR"));
    assert!(pci::uevent(bytes).address.is_none() || text.contains("PCI_SLOT_NAME"));
    assert!(pci::asleep(bytes) != Ok(true) || text.contains("suspend"));
});
