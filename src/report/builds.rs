//! The document of `arch`.

#[cfg(feature = "binaries")]
use std::path::Path;

use super::documents;
use crate::analysis::target;
#[cfg(feature = "binaries")]
use crate::binary::{self, Binary, Standing};
use crate::model;

documents! {
    /// `gputopo arch`.
    pub struct Compatibility {
        /// Each processor once.
        pub targets: Vec<model::Arch>,
        /// The GPUs that the process can use.
        pub gpus: Vec<target::Target>,
        /// On the list of targets and the folders that were given, if any were.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub verdict: Option<target::Verdict>,
        /// The files that were given; of a wheel or a folder, each member that has GPU code.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub binaries: Vec<BinaryEntry>,
        /// The CUDA or ROCm builds that would run. Only where a build was given.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub suitable_builds: Vec<target::SuitableBuild>,
    }

    /// One file of a [`Compatibility`].
    pub struct BinaryEntry {
        /// Where it is. A wheel's member follows the wheel's path and a `!`.
        pub path: String,
        /// Every target that it has code for, spelt as `--built-for` takes them.
        pub targets: Vec<String>,
        /// The CUDA toolkit that compiled it. Where no cubin says, the first that knew its PTX.
        pub cuda: Option<target::CudaVersion>,
        /// The wavefront size of a bare AMDGPU code object's kernels.
        pub wavefront_size: Option<u32>,
        /// Whether it keeps its code in other files.
        pub has_code_elsewhere: bool,
        /// Whether its package has another file to load in its place, so that it does not count.
        pub is_alternative: bool,
        /// Whether its package uses it only for some jobs or GPUs, so that it does not count.
        pub is_optional: bool,
        /// Why a folder's file could not be read.
        pub unread: Option<String>,
        /// Whether it runs.
        pub verdict: Option<target::Verdict>,
    }
}

impl BinaryEntry {
    /// Whether the verdict on its wheel or folder rests on it.
    pub fn counts(&self) -> bool {
        !self.is_alternative && !self.is_optional
    }
}

impl Compatibility {
    /// The machine's `targets`, where they are known, with a verdict on `build` if there is one.
    pub fn of(targets: Option<&target::Targets>, build: Option<&target::Build>) -> Self {
        Self {
            targets: targets.map(target::Targets::distinct).unwrap_or_default(),
            gpus: targets.map(|targets| targets.gpus.clone()).unwrap_or_default(),
            verdict: targets.zip(build).map(|(targets, build)| targets.judge(build)),
            binaries: Vec::new(),
            suitable_builds: build
                .and(targets)
                .map(target::Targets::suitable_builds)
                .unwrap_or_default(),
        }
    }

    /// Whether the build and every file that counts will run. One that will not outweighs any doubt.
    pub fn runs(&self) -> Option<bool> {
        let mut outcomes = Vec::from_iter(self.verdict.as_ref().map(|verdict| verdict.runs));
        for binary in self.binaries.iter().filter(|binary| binary.counts()) {
            outcomes.push(binary.verdict.as_ref().and_then(|verdict| verdict.runs));
        }
        if outcomes.contains(&Some(false)) {
            return Some(false);
        }
        (!outcomes.contains(&None)).then_some(true)
    }

    /// Adds what was read from the file or wheel at `path`, with verdicts where `targets` are known.
    #[cfg(feature = "binaries")]
    pub fn add_binaries(
        &mut self,
        path: &Path,
        files: &[Binary],
        targets: Option<&target::Targets>,
    ) {
        self.add_files(&super::printable(path.display()), '!', files, targets);
    }

    /// The same for a folder. Its one verdict is returned, and becomes part of `verdict`.
    #[cfg(feature = "binaries")]
    pub fn add_folder(
        &mut self,
        path: &Path,
        files: &[Binary],
        targets: Option<&target::Targets>,
    ) -> Option<target::Verdict> {
        let path = super::printable(path.display());
        let verdict = self.add_files(path.trim_end_matches('/'), '/', files, targets)?;
        self.verdict =
            self.verdict.take().into_iter().chain([verdict.clone()]).reduce(target::Verdict::and);
        Some(verdict)
    }

    #[cfg(feature = "binaries")]
    fn add_files(
        &mut self,
        path: &str,
        separator: char,
        files: &[Binary],
        targets: Option<&target::Targets>,
    ) -> Option<target::Verdict> {
        let judgement = targets.map(|targets| binary::judge(files, targets));
        self.suitable_builds = targets.map(target::Targets::suitable_builds).unwrap_or_default();
        for (position, file) in files.iter().enumerate() {
            let judged = judgement.as_ref().map(|judgement| &judgement.files[position]);
            let standing = judged.map(|judged| judged.standing);
            self.binaries.push(BinaryEntry {
                path: file
                    .member()
                    .map_or(path.into(), |member| format!("{path}{separator}{member}")),
                targets: file.targets().into_iter().map(String::from).collect(),
                cuda: file.cuda(),
                wavefront_size: file.wavefront_size(),
                has_code_elsewhere: file.has_code_elsewhere(),
                is_alternative: standing == Some(Standing::Alternative),
                is_optional: standing == Some(Standing::Optional),
                unread: file.unread().map(String::from),
                verdict: judged.and_then(|judged| judged.verdict.clone()),
            });
        }
        judgement.map(|judgement| judgement.verdict)
    }
}
