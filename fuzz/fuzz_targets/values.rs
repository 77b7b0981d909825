#![no_main]

use gputopo::fuzzing::round_trip;
use gputopo::gpu::{HiveId, Uuid};
use gputopo::pci::{ClassCode, PciClass, RootBus, VendorId};
use gputopo::units::Bytes;
use gputopo::{Arch, CpuSet, GpuLabel, PciAddress, target};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let checks = [
        round_trip::<Arch>,
        round_trip::<Bytes>,
        round_trip::<ClassCode>,
        round_trip::<CpuSet>,
        round_trip::<GpuLabel>,
        round_trip::<HiveId>,
        round_trip::<PciAddress>,
        round_trip::<PciClass>,
        round_trip::<RootBus>,
        round_trip::<Uuid>,
        round_trip::<VendorId>,
    ];
    checks.iter().for_each(|check| check(text));
    if let Ok(build) = text.parse::<target::Build>() {
        assert_eq!(format!(";{},", text.to_ascii_uppercase()).parse(), Ok(build));
    }
});
