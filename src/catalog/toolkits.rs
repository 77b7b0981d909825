//! The releases of CUDA and ROCm that compile for each processor.

use super::current_capability;
use crate::model::{Arch, CudaVersion, RocmVersion};

const fn cuda(major: u16, minor: u16) -> CudaVersion {
    CudaVersion { major, minor }
}

/// From the release history in NVIDIA's PTX ISA manual. Its CUDA 12.7 was never released.
#[rustfmt::skip]
const FIRST_CUDA: &[(u16, CudaVersion)] = &[
    (60, cuda(8, 0)), (61, cuda(8, 0)), (62, cuda(8, 0)), (70, cuda(9, 0)), (72, cuda(9, 1)),
    (75, cuda(10, 0)), (80, cuda(11, 0)), (86, cuda(11, 1)), (87, cuda(11, 4)), (88, cuda(13, 0)),
    (89, cuda(11, 8)), (90, cuda(11, 8)), (100, cuda(12, 8)), (103, cuda(12, 9)),
    (110, cuda(13, 0)), (120, cuda(12, 8)), (121, cuda(12, 9)),
];

/// Toolkits for which PyTorch 2 has wheels. It skips those between.
pub(crate) const PYTORCH_CUDA: [CudaVersion; 7] =
    [cuda(11, 8), cuda(12, 1), cuda(12, 4), cuda(12, 6), cuda(12, 8), cuda(12, 9), cuda(13, 0)];

/// From AMD's compatibility matrices. They start at ROCm 6.0, and leave out most Radeons.
const FIRST_ROCM: &[(Arch, RocmVersion)] = &[
    (Arch::gfx(0x942), RocmVersion { major: 6, minor: 0 }),
    (Arch::gfx(0x950), RocmVersion { major: 7, minor: 0 }),
    (Arch::gfx(0x1200), RocmVersion { major: 6, minor: 4 }),
    (Arch::gfx(0x1201), RocmVersion { major: 6, minor: 4 }),
];

/// The first toolkit with this compute capability as a target, if the table has it.
pub(crate) fn first_cuda(capability: u16) -> Option<CudaVersion> {
    let row = FIRST_CUDA.iter().find(|(own, _)| *own == current_capability(capability));
    row.map(|(_, cuda)| *cuda)
}

/// The last toolkit that has it, if a later one has dropped it.
pub(crate) fn last_cuda(capability: u16) -> Option<CudaVersion> {
    match capability {
        ..35 => Some(cuda(10, 2)),
        35..50 => Some(cuda(11, 8)),
        50..75 => Some(cuda(12, 9)),
        75.. => None,
    }
}

/// The first release in which AMD supports `arch`, if the table has it.
pub(crate) fn first_rocm(arch: Arch) -> Option<RocmVersion> {
    FIRST_ROCM.iter().find(|(own, _)| *own == arch).map(|(_, rocm)| *rocm)
}
