//! NVIDIA's Xid catalogue: <https://docs.nvidia.com/deploy/xid-errors/>, as of October 2025.

use crate::model::Xid;

/// The catalogue's immediate action. Where it gives a procedure instead (48, 74), DCGM's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum XidAction {
    Ignore,
    RestartProgram,
    /// The same, for a fault that the program has most likely caused.
    DebugProgram,
    /// A reset, for a fault on which NVIDIA's own DCGM fails a node.
    ResetNow,
    Reset,
    RestartMachine,
    RestartGuest,
    CheckPower,
    UpdateSoftware,
    /// The line itself says how bad it is.
    AsStated,
    Investigate,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct XidEntry {
    numbers: &'static [u32],
    pub action: XidAction,
    pub meaning: &'static str,
}

const fn row(numbers: &'static [u32], action: XidAction, meaning: &'static str) -> XidEntry {
    XidEntry { numbers, action, meaning }
}

#[rustfmt::skip]
const XIDS: &[XidEntry] = {
    use XidAction::*;
    &[
        row(&[8], RestartProgram, "it stopped processing"),
        row(&[11, 25, 32], RestartProgram, "a bad command stream"),
        row(&[13, 69], DebugProgram, "a graphics engine exception"),
        row(&[14], Ignore, "an unused code"),
        row(&[31], DebugProgram, "a page fault"),
        row(&[37, 38], Ignore, "a driver firmware error"),
        row(&[39, 40, 41, 70, 71, 72, 75, 76, 77, 85], RestartProgram, "a copy engine error"),
        row(&[126, 127, 128, 129, 130, 131, 132, 133, 134, 135], RestartProgram, "a copy engine error"),
        row(&[43], Ignore, "a program was stopped after its own fault"),
        row(&[44], Ignore, "a fault during a context switch"),
        row(&[45], Ignore, "clean-up after a fault or a killed program"),
        row(&[46], Reset, "it stopped processing"),
        row(&[48, 171, 172], ResetNow, "an uncorrectable memory error"),
        row(&[54], CheckPower, "its auxiliary power is not connected"),
        row(&[60, 68, 83, 84, 88, 89, 96, 97, 98], RestartProgram, "a video engine error"),
        row(&[62, 169], Reset, "an internal controller halted"),
        row(&[63], Ignore, "memory was marked for remapping"),
        row(&[64], ResetNow, "bad memory could not be remapped"),
        row(&[66, 67], Ignore, "an illegal access by the driver"),
        row(&[74], ResetNow, "an NVLink fault"),
        row(&[78], UpdateSoftware, "a vGPU could not start"),
        row(&[79], RestartMachine, "it fell off the bus"),
        row(&[80], RestartProgram, "corrupted data was sent to it"),
        row(&[82, 99, 100, 101, 102, 103, 104, 105], RestartProgram, "a JPEG engine error"),
        row(&[86, 139], RestartProgram, "an optical flow engine error"),
        row(&[92], Ignore, "many corrected memory errors"),
        row(&[93], Ignore, "its InfoROM passed a wear limit"),
        row(&[94], RestartProgram, "a memory error that was contained"),
        row(&[95], ResetNow, "an uncorrectable memory error that was not contained"),
        row(&[106, 107], Ignore, "a test message"),
        row(&[108], Ignore, "an unused code"),
        row(&[109], Reset, "a context switch timed out"),
        row(&[110], Reset, "a security fault"),
        row(&[119, 120], ResetNow, "its firmware processor hung or failed"),
        row(&[121], Ignore, "a corrected error on its link to the CPU"),
        row(&[136], Reset, "a link would not train"),
        row(&[137], Ignore, "an NVLink privilege error"),
        row(&[140], ResetNow, "an uncorrectable memory error that could not be handled"),
        row(&[141], Ignore, "a CUDA fast path error"),
        row(&[142], Investigate, "a video encoder error"),
        row(&[143], Reset, "it failed to initialise"),
        row(&[144, 145, 146, 147, 148, 149, 150], AsStated, "an NVLink error"),
        row(&[151], RestartGuest, "a key rotation error"),
        row(&[152, 153], Ignore, "a deep learning accelerator error"),
        row(&[154], AsStated, "its recovery action changed"),
        row(&[155], Reset, "an NVLink software fault"),
        row(&[156], Reset, "a part of it was retired"),
        row(&[157], Ignore, "a part of it could not be retired"),
        row(&[158], Reset, "a fatal timeout"),
        row(&[159], Investigate, "an error on its link to the CPU"),
        row(&[160], Ignore, "a memory channel was retired"),
        row(&[161], Ignore, "a memory channel could not be retired"),
        // The catalogue gives no action for those below, nor for 169, 171 and 172.
        row(&[162, 163], Ignore, "power smoothing was turned on or off"),
        row(&[164, 165], Ignore, "its power smoothing circuit is worn"),
        row(&[167], Investigate, "a fatal PCIe timeout"),
    ]
};

pub(crate) fn xid(xid: Xid) -> XidEntry {
    let known = XIDS.iter().find(|entry| entry.numbers.contains(&xid.0));
    known.copied().unwrap_or(row(&[], XidAction::Investigate, "of unknown meaning"))
}
