#![no_main]

use std::fmt::{Debug, Display};
use std::str::FromStr;

use gputopo::gpu::{HiveId, Uuid};
use gputopo::nic::{Gid, Guid};
use gputopo::pci::{ClassCode, PciClass, RootBus, VendorId};
use gputopo::units::Bytes;
use gputopo::{Arch, CpuSet, GpuLabel, PciAddress, target};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let checks = [
        round_trip::<Arch>,
        round_trip::<Bytes>,
        round_trip::<ClassCode>,
        round_trip::<CpuSet>,
        round_trip::<Gid>,
        round_trip::<GpuLabel>,
        round_trip::<Guid>,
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

/// What parses must print as something that parses to the same.
fn round_trip<T: FromStr<Err: Debug> + Display + PartialEq + Debug>(text: &str) {
    if let Ok(value) = text.parse::<T>() {
        assert_eq!(value.to_string().parse::<T>().unwrap(), value);
    }
}
