//! libibverbs and its providers, found as rdma-core's `dynamic_driver.c` finds them.

use super::libraries::Library;
use super::{Libraries, Notes, Process};
use crate::catalog::VERBS_PROVIDERS;
use crate::model::Verbs;
use crate::source::file_name;

pub(super) fn read(
    process: &Process<'_>,
    libraries: &Option<Libraries<'_>>,
    notes: &mut Notes,
) -> Verbs {
    let (mut has_library, mut providers) = (None, None);
    if let Some(libraries) = libraries {
        // NCCL tries the name without a version first.
        let library = libraries.find("libibverbs.so").or_else(|| libraries.find("libibverbs.so.1"));
        has_library = Some(library.is_some());
        providers = library.map(|library| usable_providers(process, libraries, &library));
    }
    Verbs {
        has_library: notes.recall("verbs-library", has_library),
        providers: notes.recall_list("verbs-providers", providers).into_iter().flatten().collect(),
    }
}

fn usable_providers(
    process: &Process<'_>,
    libraries: &Libraries<'_>,
    library: &Library,
) -> Vec<String> {
    let registered = registered(process, library);
    let own_folder = format!("{}/libibverbs", library.folder());
    let mut installed = Vec::new();
    for folder in [&own_folder, library.folder()].into_iter().chain(libraries.folders()) {
        let provider =
            |name: &str| Some(name.strip_prefix("lib")?.split_once("-rdmav")?.0.to_owned());
        let found = process.root.dir(folder).entries(provider).unwrap_or_default();
        installed.extend(found.into_iter().map(|(provider, _)| provider));
    }
    let mut usable = Vec::new();
    for provider in VERBS_PROVIDERS.iter().map(|row| row.provider.to_owned()) {
        // A provider can also be registered by the start of its path.
        let is_by_path = registered.iter().any(|name| file_name(name) == format!("lib{provider}"));
        if is_by_path || registered.contains(&provider) && installed.contains(&provider) {
            usable.push(provider);
        }
    }
    usable
}

fn registered(process: &Process<'_>, library: &Library) -> Vec<String> {
    let variable = process.variable("RDMAV_DRIVERS").or_else(|| process.variable("IBV_DRIVERS"));
    let mut names: Vec<_> =
        variable.unwrap_or_default().split([':', ';']).map(String::from).collect();
    // The folder is fixed when the library is built: in /etc, or else under its own prefix.
    for etc in ["/etc".to_owned(), format!("{}/../etc", library.folder())] {
        let folder = format!("{etc}/libibverbs.d");
        for file in process.root.dir(&folder).names().unwrap_or_default() {
            let path = format!("{folder}/{file}");
            let bytes = process.root.read_named(&path, &path).ok().flatten().unwrap_or_default();
            for line in String::from_utf8_lossy(&bytes).lines() {
                if let ["driver", name, ..] = line.split_whitespace().collect::<Vec<_>>()[..] {
                    names.push(name.into());
                }
            }
        }
    }
    names
}
