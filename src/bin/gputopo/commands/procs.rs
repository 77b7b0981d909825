use gputopo::Detail;
use gputopo::process::GpuUser;
use gputopo::report::Procs;

use crate::Failure;
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, known};

pub fn run(session: &mut Session) -> Result<Status, Failure> {
    let topology = session.topology(Detail::Distances)?;
    let processes = session.machine()?.processes(&topology)?;
    session.warn(&processes.warnings);
    session.answer(&Procs::of(processes), |procs| {
        let row = |user: &GpuUser| {
            [
                user.gpu.to_string(),
                known(user.address),
                user.pid.to_string(),
                known(user.name.as_ref()),
                known(user.memory.map(gputopo::units::Bytes::rounded)),
                super::clocks::percent(user.share),
                user.evidence.to_string(),
            ]
        };
        let table = text::table(
            ["GPU", "Address", "PID", "Name", "Memory", "Share", "Evidence"],
            procs.processes.iter().map(row),
        );
        let remark = match (table.is_empty(), procs.complete) {
            (true, true) => "No process uses a GPU.\n",
            (true, false) => "No process was seen on a GPU, but the list may be incomplete.\n",
            (false, false) => "The list may be incomplete.\n",
            (false, true) => "",
        };
        text::paragraphs([table, remark.into()])
    })
}
