//! What a capture keeps of nvidia-smi's output, and what redaction then replaces.

use super::redact::Redactor;
use crate::parse::smi::{self, Identity, Keep};

fn rewrite(text: &str, keep: &mut Keep<'_>) -> String {
    #[cfg(feature = "listings")]
    if let Some(("nvidia_smi_log", root)) = crate::parse::listings::xml::root(text) {
        return crate::parse::listings::smi_xml::cut(root, keep);
    }
    smi::cut(text, keep)
}

pub(super) fn cut(text: &str, processes: bool) -> String {
    rewrite(text, &mut Keep { processes, replace: None })
}

/// `text` has been cut, so any processes in it were asked for.
pub(super) fn redact(text: &str, redactor: &mut Redactor) -> String {
    let mut replace = |identity, value: &str| match identity {
        Identity::Serial => redactor.serial(value),
        Identity::Process => redactor.process(value),
        Identity::RdmaDevice => redactor.rdma_device(value),
    };
    rewrite(text, &mut Keep { processes: true, replace: Some(&mut replace) })
}

/// Whether `text` holds the output of `pmon`, which is all processes.
pub(super) fn has_pmon(text: &str) -> bool {
    let outputs = smi::outputs(text).unwrap_or_default();
    outputs.iter().any(|output| matches!(output, smi::Output::Pmon(_)))
}
