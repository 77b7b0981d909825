//! The private parsers, by family, for `fuzz/`. Each function asserts what must hold of its results.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use crate::formats::{FORMATS, Saved};
use crate::model::{Lanes, MegabitsPerSecond, join, limits};
use crate::parse::{self, config_space};
use crate::redact::Redactor;

/// What parses must print as something that parses to the same.
pub fn round_trip<T: FromStr<Err: Debug> + Display + PartialEq + Debug>(text: &str) {
    if let Ok(value) = text.parse::<T>() {
        assert_eq!(value.to_string().parse::<T>().unwrap(), value);
    }
}

/// PCI attributes.
pub fn pci(text: &str) {
    if let Ok(Some(speed)) = parse::pci::link_speed(text) {
        assert_eq!(
            parse::pci::link_speed(&format!("{}.{:03} GT/s PCIe", speed.0 / 1000, speed.0 % 1000)),
            Ok(Some(speed))
        );
    }
    assert!(!matches!(parse::pci::link_width(text), Ok(Some(Lanes(0 | 63 | 255)))));
    if let Ok(Some(node)) = parse::pci::numa_node(text) {
        assert!(limits::NUMA_ID.allows(node.0));
    }
    if let Ok(bars) = parse::pci::bars(text) {
        assert!(
            bars.is_sorted_by(|a, b| a.index < b.index)
                && bars.iter().all(|bar| bar.index < 6 && bar.size.0 > 0)
        );
    }
    assert!(parse::pci::aer_total(text).is_err() || text.contains("TOTAL_ERR"));
    assert!(parse::pci::uevent(text).address.is_none() || text.contains("PCI_SLOT_NAME"));
    assert!(parse::pci::asleep(text) != Ok(true) || text.contains("suspend"));
}

/// PCI config space.
pub fn config(bytes: &[u8]) {
    let mut zeroed = bytes.to_vec();
    config_space::zero_serial_number(&mut zeroed);
    assert!(
        zeroed
            .iter()
            .zip(bytes)
            .enumerate()
            .all(|(at, (new, old))| new == old || *new == 0 && at > 0x100)
    );
    if let Ok(config) = config_space::config_space(bytes) {
        assert!(bytes.len() > 0x100 || config.acs_redirects.is_none());
    }
}

/// NUMA nodes, CPUs and the reading process.
pub fn host(text: &str) {
    for cpus in [
        parse::numa::cpu_mask(text),
        parse::numa::some_cpus(text),
        parse::numa::node_cpus(text.as_bytes()),
    ]
    .into_iter()
    .flatten()
    {
        assert_eq!(cpus.to_string().parse(), Ok(cpus));
    }
    if let Ok(nodes) = parse::numa::node_list(text) {
        assert!(nodes.is_sorted() && nodes.iter().all(|node| limits::NUMA_ID.allows(node.0)));
    }
    if let Ok(row) = parse::numa::distances(text) {
        assert_eq!(parse::numa::distances(&join(&row, " ")), Ok(row));
    }
    assert!(parse::numa::memory_total(text).is_err() || text.contains("MemTotal"));
    assert!(
        parse::status::status(text).ok().and_then(|status| status.cpus).is_none()
            || text.contains("Cpus_allowed")
    );
    assert!(
        parse::cpuinfo::first_processor(text).ok().and_then(|processor| processor.arch).is_none()
            || text.contains(':')
    );
    assert!(parse::cpuinfo::machine(text).is_err() || !text.is_empty());
}

/// NVIDIA's procfs.
pub fn nvidia(text: &str) {
    if let Ok(info) = text.parse::<parse::NvidiaInformation>() {
        assert!(info.uuid.is_none_or(|uuid| text.to_lowercase().contains(&uuid.to_string()[4..])));
    }
    assert!(parse::nvidia::version(text).ok().is_none_or(|version| text.contains(&*version)));
    assert!(!matches!(parse::nvidia::memory_node(text), Ok(Some(_))) || text.contains("Node"));
}

/// RDMA ports.
pub fn infiniband(text: &str) {
    if let Ok(MegabitsPerSecond(rate)) = parse::infiniband::rate(text) {
        assert_eq!(
            parse::infiniband::rate(&format!("{}.{:03} Gb/sec (4X)", rate / 1000, rate % 1000)),
            Ok(MegabitsPerSecond(rate))
        );
    }
    assert!(parse::infiniband::state(text).is_err() || text.contains(':'));
    assert!(
        parse::infiniband::physical_state(text)
            .ok()
            .is_none_or(|state| !state.contains(char::is_control))
    );
}

/// amdgpu's clock tables, `gpu_metrics` and fdinfo.
pub fn amdgpu(bytes: &[u8]) {
    if let Ok(metrics) = parse::gpu_metrics::gpu_metrics(bytes) {
        // With no time between two samples, counters prove nothing.
        assert_eq!(
            metrics.throttle.reasons(Some(&metrics.throttle)).is_none(),
            metrics.throttle.reasons(None).is_none()
        );
        assert_eq!(parse::gpu_metrics::gpu_metrics(&[bytes, &[0; 8]].concat()), Ok(metrics));
    }
    let text = String::from_utf8_lossy(bytes);
    if let Ok(table) = parse::dpm::clock_table(&text) {
        assert!(
            (table.starred.is_none() || text.contains('*'))
                && (!table.middle_may_be_live || table.levels.len() == 3)
        );
    }
    assert!(parse::ras::error_counts(&text).is_err() || text.contains("ue"));
    assert!(
        parse::ras::bad_pages(&text)
            .ok()
            .is_none_or(|pages| pages.failed == 0 || text.contains('F'))
    );
    assert!(parse::fdinfo::drm_client(&text).vram.is_none() || text.contains("drm-"));
}

/// Every format's parser and collector. What a capture keeps must read again, and show no more GPUs.
pub fn formats(text: &str) {
    let gpus = |saved: &Saved| saved.accounts().iter().map(|it| it.gpus.len()).sum::<usize>();
    for format in FORMATS {
        let mut saved = Saved::default();
        saved.add_stored(format.kind(), text);
        let mut again = Saved::default();
        for listing in &saved.listings {
            let kept = format.cut(&listing.text, true);
            again.add_stored(format.kind(), &kept);
            drop(format.read(&format.redact(&kept, &mut Redactor::default())));
        }
        let is_log = saved.accounts().iter().any(|account| account.log.is_some());
        assert!(gpus(&again) <= gpus(&saved) || is_log, "{format:?}");
        drop(crate::join::topology(&crate::evidence::Evidence {
            accounts: saved.accounts(),
            ..Default::default()
        }));
    }
}
