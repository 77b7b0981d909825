//! The files from which NCCL and RCCL take their variables, read by the rules of `misc/param.cc`.
//!
//! A capture keeps only the variables that gputopo knows, and no path that a user chose: each such
//! file is kept under a fixed name in `/gputopo-nccl`, where a snapshot's reader looks for it.

use std::collections::BTreeMap;

use crate::catalog::is_gpu_variable;
use crate::model::{Variable, VariableOrigin, Warning};
use crate::source::Reader;

pub(super) const TOPO_FILE: &str = "NCCL_TOPO_FILE";
pub(super) const KEPT_TOPO_FILE: &str = "/gputopo-nccl/topology.xml";
const KEPT_ENVIRONMENT: &str = "/gputopo-nccl/environment.conf";
const KEPT_CONF_FILE: &str = "/gputopo-nccl/named.conf";
const KEPT_USER_FILE: &str = "/gputopo-nccl/user.conf";

/// NCCL keeps no more bytes of a value.
const LONGEST_VALUE: usize = 1023;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Library {
    Nccl,
    Rccl,
}

impl Library {
    /// An AMD CPU's built-in graphics bring KFD to a machine whose jobs run on NVIDIA's GPUs.
    fn of_machine(reader: &Reader<'_>) -> Self {
        let nvidia_gpus = reader.dir("/proc/driver/nvidia/gpus").names().unwrap_or_default();
        if nvidia_gpus.is_empty() && super::kfd::root(reader).exists() {
            Self::Rccl
        } else {
            Self::Nccl
        }
    }
}

/// What the files set. Of the environment it holds only `NCCL_TOPO_FILE`, whose value is a path.
pub(super) struct NcclSettings {
    pub library: Library,
    pub variables: BTreeMap<String, Variable>,
    pub warnings: Vec<Warning>,
}

pub(super) fn read(reader: &Reader<'_>) -> NcclSettings {
    let library = Library::of_machine(reader);
    let mut settings = NcclSettings { library, variables: BTreeMap::new(), warnings: Vec::new() };
    let (user_file, user_origin, system_origin) = match library {
        Library::Nccl => (".nccl.conf", VariableOrigin::NcclUser, VariableOrigin::NcclSystem),
        Library::Rccl => (".rccl.conf", VariableOrigin::RcclUser, VariableOrigin::RcclSystem),
    };
    if reader.is_live() {
        if let Ok(value) = std::env::var(TOPO_FILE) {
            reader.keep(KEPT_ENVIRONMENT, || kept_line(TOPO_FILE, &value));
            settings.set(TOPO_FILE, &value, VariableOrigin::Environment);
        }
        let named = std::env::var("NCCL_CONF_FILE").unwrap_or_default();
        if !named.is_empty() {
            settings.add_file(reader, &absolute(&named), KEPT_CONF_FILE, VariableOrigin::ConfFile);
        } else if let Ok(home) = std::env::var("HOME") {
            let path = absolute(&format!("{home}/{user_file}"));
            settings.add_file(reader, &path, KEPT_USER_FILE, user_origin);
        }
    } else {
        settings.add_file(reader, KEPT_ENVIRONMENT, KEPT_ENVIRONMENT, VariableOrigin::Environment);
        settings.add_file(reader, KEPT_CONF_FILE, KEPT_CONF_FILE, VariableOrigin::ConfFile);
        settings.add_file(reader, KEPT_USER_FILE, KEPT_USER_FILE, user_origin);
    }
    let system_file = system_origin.to_string();
    settings.add_file(reader, &system_file, &system_file, system_origin);
    settings
}

/// A live process's `path`, from its working directory.
pub(super) fn absolute(path: &str) -> String {
    std::path::absolute(path).unwrap_or_default().to_string_lossy().into_owned()
}

fn kept_line(name: &str, value: &str) -> String {
    let value = if name == TOPO_FILE && !value.is_empty() { KEPT_TOPO_FILE } else { value };
    // To NCCL a remark is part of the value, and spoils a name. The sign alone does the same.
    let without_remark = value.split_inclusive('#').next().unwrap_or_default();
    format!("{name}={without_remark}\n")
}

impl NcclSettings {
    /// NCCL calls `setenv` without overwriting, so the first value stands.
    fn set(&mut self, name: &str, value: &str, origin: VariableOrigin) {
        self.variables.entry(name.into()).or_insert(Variable { value: value.into(), origin });
    }

    fn add_file(&mut self, reader: &Reader<'_>, path: &str, kept_as: &str, origin: VariableOrigin) {
        let bytes = match reader.read_named(path, kept_as) {
            Ok(Some(bytes)) => bytes,
            Ok(None) => return,
            Err(fault) => {
                let warning = fault.warning_kind().map(|kind| Warning::new(kind, fault));
                self.warnings.extend(warning.map(|warning| warning.at(&origin.to_string())));
                return;
            }
        };
        let mut kept = String::new();
        // Nothing is trimmed or unquoted, so neither a comment nor `export NAME` is a known name.
        for line in String::from_utf8_lossy(&bytes).split('\n') {
            let Some((name, mut value)) = line.split_once('=') else { continue };
            // The runtimes have read their own variables before NCCL reads its files.
            if name != TOPO_FILE && !(name.starts_with("NCCL_") && is_gpu_variable(name)) {
                continue;
            }
            if self.library == Library::Nccl {
                value = value.strip_suffix('\r').unwrap_or(value);
            }
            let value =
                String::from_utf8_lossy(&value.as_bytes()[..value.len().min(LONGEST_VALUE)]);
            kept += &kept_line(name, &value);
            self.set(name, &value, origin);
        }
        if !kept.is_empty() {
            reader.keep(kept_as, || kept);
        }
    }
}
