//! Files that people send by mistake. Each is refused by name, with what to ask for instead.

use crate::model::{Error, ErrorKind, Reason};

pub(super) const FABRIC_MANAGER_SIGN: &str = "] [tid ";

enum Sign {
    /// Text that it always holds.
    Text(&'static str),
    /// Its root element.
    Xml(&'static str),
}

struct Unread {
    sign: Sign,
    what: &'static str,
    instead: &'static str,
}

const UNREAD: &[Unread] = &[
    Unread {
        sign: Sign::Text(FABRIC_MANAGER_SIGN),
        what: "the fabric manager's log",
        instead: "nvidia-smi -q",
    },
    Unread {
        sign: Sign::Text("ClusterUUID"),
        what: "a part of `nvidia-smi -q` that names no GPU",
        instead: "nvidia-smi -q",
    },
    Unread {
        sign: Sign::Text("NCCL INFO"),
        what: "NCCL's log",
        instead: "NCCL_TOPO_DUMP_FILE=topo.xml` and that file, or `gputopo capture",
    },
    Unread {
        sign: Sign::Text("| NVIDIA-SMI"),
        what: "nvidia-smi's table, with its lines run together or changed",
        instead: "nvidia-smi topo -m; nvidia-smi -q",
    },
    Unread {
        sign: Sign::Text("used to build PyTorch"),
        what: "a report of collect_env, with its lines run together or changed",
        instead: "python -m torch.utils.collect_env > env.txt",
    },
    Unread {
        sign: Sign::Xml("graphs"),
        what: "an NCCL graph file",
        instead: "NCCL_TOPO_DUMP_FILE=topo.xml",
    },
];

impl Unread {
    fn error(&self) -> Error {
        let Self { what, instead, .. } = self;
        let message = format!("it is {what}, which has no topology; ask for `{instead}`");
        Error::new(ErrorKind::UnknownFormat, message).because(Reason::WrongFile)
    }
}

/// The refusal of `text`, in which no format was found.
pub(super) fn of_text(text: &str) -> Option<Error> {
    let is_it = |row: &&Unread| matches!(row.sign, Sign::Text(sign) if text.contains(sign));
    UNREAD.iter().find(is_it).map(Unread::error)
}

/// The refusal of an XML document with the root element `name`.
pub(super) fn of_xml(name: &str) -> Option<Error> {
    let is_it = |row: &&Unread| matches!(row.sign, Sign::Xml(root) if root == name);
    UNREAD.iter().find(is_it).map(Unread::error)
}
