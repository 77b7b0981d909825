//! The files of a wheel or a folder that bear on whether it runs.

use std::collections::BTreeSet;

use super::{Binary, pytorch};
use crate::model::{Error, Text, limits};

/// What has been read of one so far.
#[derive(Default)]
pub(super) struct Package {
    files: Vec<Binary>,
    /// PyTorch's library for the CPU, which every build has.
    cpu_library: Option<Text>,
    has_gpu_library: bool,
}

/// Whether a file of this name is a bare code object. They can number thousands.
pub(super) fn is_code_object(name: &str) -> bool {
    [".co", ".hsaco", ".cubin"].iter().any(|ending| name.ends_with(ending))
}

impl Package {
    /// Takes note of a member's path, whether or not it has GPU code.
    pub fn note(&mut self, member: &str) {
        let name = super::file_name(member);
        self.has_gpu_library |= pytorch::is_for_a_gpu(name);
        if name == pytorch::CPU_LIBRARY {
            self.cpu_library = Some(Text::new(member));
        }
    }

    pub fn add(&mut self, file: Binary) {
        if file.has_code() || file.unread.is_some() {
            self.files.push(file);
        }
    }

    /// A library chooses among its bare code objects. They speak for the package only where it has
    /// no other code, and then one that fits the GPU is enough.
    pub fn finish(
        mut self,
        code_objects: impl Iterator<Item = Result<Binary, Error>>,
    ) -> Result<Vec<Binary>, Error> {
        if self.cpu_library.is_some() && !self.has_gpu_library {
            let member = self.cpu_library;
            self.files.push(Binary { member, is_cpu_only: true, ..Binary::default() });
            return Ok(self.files);
        }
        if self.files.iter().any(Binary::has_code) {
            return Ok(self.files);
        }
        let (mut together, mut images) = (Binary::default(), BTreeSet::new());
        for file in code_objects {
            let file = file?;
            if file.unread.is_some() {
                self.files.push(file);
                continue;
            }
            together.toolkit = together.toolkit.max(file.toolkit);
            images.extend(file.containers.into_keys().flatten());
            limits::binary::TARGETS.check(images.len())?;
        }
        together.add(images)?;
        self.files.push(together);
        Ok(self.files)
    }
}
