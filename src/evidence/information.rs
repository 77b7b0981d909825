//! NVIDIA's `information` file, whether it is read from procfs or quoted in a report.

use crate::model::{Basis, Fact, GpuRecord, GpuState, PciAddress, Reading, Text, Unknown, Vendor};
use crate::parse::NvidiaInformation;

/// The GPU that an `information` file describes.
pub(crate) fn described(
    address: PciAddress,
    information: &Reading<NvidiaInformation>,
    basis: Basis,
) -> GpuRecord {
    let blank = NvidiaInformation::default();
    let (information, why_unknown) = match information {
        Ok(information) if information.fault.is_some() => (information, Unknown::Malformed),
        Ok(information) => (information, Unknown::Absent),
        Err(reason) => (&blank, *reason),
    };
    let excluded = information.excluded == Some(true);
    GpuRecord {
        model: Fact::new(information.model.as_ref().map(Text::new).ok_or(why_unknown), basis),
        uuid: Fact::new(information.uuid.ok_or(why_unknown), basis),
        minor: Fact::new(information.minor.ok_or(why_unknown), basis),
        vbios: Fact::new(information.vbios.as_ref().map(Text::new).ok_or(why_unknown), basis),
        state: Fact::Known(if excluded { GpuState::NoCompute } else { GpuState::Ready }, basis),
        ..GpuRecord::new(Vendor::Nvidia, Some(address))
    }
}
