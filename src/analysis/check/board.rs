//! Whether a board with NVSwitches has all of its parts.

use super::cause::{Cause, Restart};
use super::{Severity, Statement, Subject, Tally};
use crate::catalog;
use crate::model::{Basis, Field, Function, Role};

const RESEAT: &str = "drain the node and power-cycle it; if it recurs, have the board serviced";
/// Every board with NVSwitches on PCI has this many GPUs.
const GPUS_PER_BOARD: usize = 8;

/// Whether a function that is not in view is really gone. A pasted listing can end anywhere.
fn shows_whole_bus(machine: &Subject<'_>) -> bool {
    /// No GPU has been seen on these buses, which hold the last socket's own functions.
    const LAST_BUSES: u8 = 0xf0;
    let topology = machine.topology;
    if topology.functions().any(|function| function.basis(Field::Class) == Ok(Basis::Observed)) {
        return true;
    }
    let has_end_mark = topology.imports().iter().any(|import| import.kind().has_end_mark());
    let last = topology.functions().last().map(Function::address);
    machine.inputs_are_whole()
        && (has_end_mark || last.is_some_and(|last| last.bus() >= LAST_BUSES))
}

pub(super) fn nvswitch_count(machine: &Subject<'_>, tally: &mut Tally) {
    let Some(count) = machine.topology.switch_count() else { return };
    if count.found == count.expected {
        return tally.pass();
    }
    let message =
        format!("{} of the board's {} NVSwitches are on the bus", count.found, count.expected);
    // A board's switches are side by side, so a listing that goes on past them has them all.
    let last = machine.topology.functions().last().and_then(Function::role);
    let goes_on =
        !matches!(last, Some(Role::Nvswitch | Role::Bridge)) && machine.inputs_are_whole();
    if goes_on || shows_whole_bus(machine) {
        tally.find(Severity::Error, None, message, RESEAT);
    } else {
        tally.suspect("this machine", message + ", unless the listing is cut short");
    }
}

pub(super) fn board_gpus(machine: &Subject<'_>, tally: &mut Tally) {
    let topology = machine.topology;
    let switches: Vec<_> =
        topology.functions().filter_map(|function| catalog::nvswitch(function.id()?)).collect();
    let Some(&generation) = switches.first() else { return };
    let per_board = catalog::switches_per_board(generation);
    if !switches.len().is_multiple_of(per_board) {
        return;
    }
    let expected = switches.len() / per_board * GPUS_PER_BOARD;
    // A GPU whose ids cannot be read may well be one of them.
    let found =
        topology.gpus().filter(|gpu| gpu.arch().is_none_or(|arch| arch == generation)).count();
    if found >= expected {
        return tally.pass();
    }
    // A guest can be given every switch, with none, a half, a quarter or an eighth of the GPUs.
    let may_be_a_share = found == 0 || found.is_power_of_two();
    if may_be_a_share && topology.virtual_machine() == Some(true) {
        return tally.skip("this guest", "it may have been given a part of the board");
    }
    let message = format!("{found} of the board's {expected} GPUs are on the bus");
    if shows_whole_bus(machine) {
        let remedy = "read the kernel log for the GPU that is gone, and power-cycle the node; if \
                      it stays away, have the board serviced";
        let lack = Statement::plain(message).caused_by(Cause::MissingGpus);
        tally.state(Severity::Error, lack.ended_by(Restart::PowerCycle), remedy);
    } else {
        tally.suspect("this machine", message + ", unless the listing is cut short");
    }
}
