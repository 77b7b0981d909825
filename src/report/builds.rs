//! The document of `arch`.

use super::documents;
use crate::analysis::target;
use crate::model;

documents! {
    /// `gputopo arch`.
    pub struct Compatibility {
        /// Each processor once.
        pub targets: Vec<model::Arch>,
        /// The GPUs that the process can use.
        pub gpus: Vec<target::Target>,
        /// Only where a build was given.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub verdict: Option<target::Verdict>,
        /// The files that were given; of a wheel, each member that has GPU code.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub binaries: Vec<BinaryEntry>,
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
        /// Whether its wheel has another file to load in its place, so that it does not count.
        pub is_alternative: bool,
        /// Whether it runs.
        pub verdict: Option<target::Verdict>,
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
        }
    }

    /// Whether the build and every file that counts will run. One that will not outweighs any doubt.
    pub fn runs(&self) -> Option<bool> {
        let mut outcomes = Vec::from_iter(self.verdict.as_ref().map(|verdict| verdict.runs));
        for binary in self.binaries.iter().filter(|binary| !binary.is_alternative) {
            outcomes.push(binary.verdict.as_ref().and_then(|verdict| verdict.runs));
        }
        if outcomes.contains(&Some(false)) {
            return Some(false);
        }
        (!outcomes.contains(&None)).then_some(true)
    }

    /// Adds the files that were read from `path`, each with its verdict where `targets` are known.
    #[cfg(feature = "binaries")]
    pub fn add_binaries(
        &mut self,
        path: &std::path::Path,
        files: &[crate::binary::Binary],
        targets: Option<&target::Targets>,
    ) {
        let is_ours = |file: &crate::binary::Binary| {
            self.targets.iter().any(|arch| file.is_for(arch.vendor()))
        };
        let has_ours = files.iter().any(is_ours);
        let mut verdicts = Vec::new();
        for file in files {
            verdicts.push(targets.and_then(|targets| file.judge(targets)));
        }
        let mut running = Vec::new();
        for (file, verdict) in files.iter().zip(&verdicts) {
            if verdict.as_ref().is_some_and(|verdict| verdict.runs == Some(true)) {
                running.push(file);
            }
        }

        for (file, verdict) in files.iter().zip(verdicts) {
            let is_foreign = has_ours && !is_ours(file) && !file.has_code_elsewhere();
            let is_in_doubt = verdict.as_ref().is_some_and(|verdict| verdict.runs != Some(true));
            let has_stand_in = is_in_doubt && running.iter().any(|other| other.stands_in_for(file));
            self.binaries.push(BinaryEntry {
                path: super::printable(path.display())
                    + &file.member().map(|member| format!("!{member}")).unwrap_or_default(),
                targets: file.targets().into_iter().map(String::from).collect(),
                cuda: file.cuda(),
                wavefront_size: file.wavefront_size(),
                has_code_elsewhere: file.has_code_elsewhere(),
                is_alternative: is_foreign || has_stand_in,
                verdict: verdict.filter(|_| !is_foreign),
            });
        }
    }
}
