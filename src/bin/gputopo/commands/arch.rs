use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use gputopo::report::{BinaryEntry, Compatibility, printable};
use gputopo::target::{self, Build, CudaVersion, Target, Verdict};
use gputopo::{Detail, binary};

use crate::Failure;
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, GREEN, RED, YELLOW, known, paint};

#[derive(clap::Args)]
pub struct Args {
    /// Show each GPU's full target id and wavefront size, and each file of a folder
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    build: BuildFlags,
    /// The wavefront size that the program assumes
    #[arg(long, value_name = "SIZE", value_parser = wavefront_size())]
    wave: Option<u32>,
}

/// What a program was built for.
#[derive(clap::Args)]
pub struct BuildFlags {
    /// The targets that a program was built for, such as gfx90a,gfx11-generic or sm_80,compute_80,
    /// or torch.cuda.get_arch_list() in quotation marks
    #[arg(long, value_name = "LIST")]
    built_for: Option<Build>,
    /// The CUDA toolkit that compiled --built-for's targets, such as 12.8, to judge the driver too
    #[arg(long, value_name = "VERSION", requires = "built_for")]
    cuda: Option<CudaVersion>,
    /// Read the targets from an executable, library, archive, code object or wheel, or from a
    /// folder such as site-packages/torch; repeatable
    #[arg(long, value_name = "PATH")]
    pub binary: Vec<PathBuf>,
}

impl BuildFlags {
    /// The build that `--built-for` and `--cuda` describe.
    pub fn listed(&self) -> Option<Build> {
        let build = self.built_for.clone()?;
        Some(match self.cuda {
            Some(cuda) => build.compiled_by(cuda),
            None => build,
        })
    }
}

fn wavefront_size() -> impl TypedValueParser<Value = u32> {
    PossibleValuesParser::new(["32", "64"]).try_map(|size| size.parse::<u32>())
}

impl Args {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        let mut known_targets = || -> Result<_, Failure> {
            Ok(target::targets(&session.topology(Detail::Distances)?, &session.view()?)?)
        };
        let targets = match known_targets() {
            Ok(targets) => Some(targets),
            // What a file holds is worth knowing on any machine.
            Err(error) if !self.build.binary.is_empty() => {
                crate::output::warning(crate::output::explained(&error));
                None
            }
            Err(error) => return Err(error),
        };
        session.warn(targets.as_ref().map_or(&[], |targets| &targets.warnings));
        let mut build = self.build.listed();
        if let Some(size) = self.wave {
            build = Some(build.unwrap_or_default().assuming_wavefront_size(size));
        }
        let mut arch = Compatibility::of(targets.as_ref(), build.as_ref());
        let mut paragraphs = Vec::new();
        if self.verbose {
            let header = ["GPU", "Address", "Target id", "Wavefront"];
            paragraphs.push(text::table(header, arch.gpus.iter().map(row)));
        }
        if let Some(verdict) = &arch.verdict {
            paragraphs.push(explain(verdict, &arch.gpus) + caveat(verdict));
        }
        let mut has_folder = false;
        for path in &self.build.binary {
            let (files, first) = (binary::open(path)?, arch.binaries.len());
            let is_folder = path.is_dir();
            let mut verdict = None;
            if is_folder {
                verdict = arch.add_folder(path, &files, targets.as_ref());
            } else {
                arch.add_binaries(path, &files, targets.as_ref());
            }
            let added = &arch.binaries[first..];
            if verdict.is_none() || self.verbose {
                paragraphs.extend(added.iter().map(|file| describe(file, &arch.gpus)));
            }
            if let Some(verdict) = verdict {
                paragraphs.push(summary(path, added) + &explain(&verdict, &arch.gpus));
            }
            has_folder |= is_folder;
        }
        if !arch.suitable_builds.is_empty() && (has_folder || arch.runs() == Some(false)) {
            paragraphs.push(text::lines(
                arch.suitable_builds.iter().map(|build| {
                    format!("What runs on {} here: {}.", build.arch, build.description)
                }),
            ));
        }
        session.answer(&arch, |arch| {
            if paragraphs.is_empty() {
                return text::lines(&arch.targets);
            }
            text::paragraphs(paragraphs.iter().cloned())
        })?;
        Ok(match arch.runs() {
            Some(true) => Status::Answered,
            Some(false) => Status::Findings,
            None => Status::CouldNotTell,
        })
    }
}

/// The line above a folder's verdict.
fn summary(folder: &Path, files: &[BinaryEntry]) -> String {
    let folder = printable(folder.display());
    let deciding: Vec<_> = files.iter().filter(|file| file.counts()).collect();
    match deciding[..] {
        [file] if file.targets.is_empty() => format!("{folder}:\n"),
        [file] => {
            let toolkit = file.cuda.map(|cuda| format!(" (CUDA {cuda})")).unwrap_or_default();
            format!("{}: {}{toolkit}\n", file.path, file.targets.join(","))
        }
        _ => format!("{folder}: {} files decide; --verbose lists them\n", deciding.len()),
    }
}

fn describe(binary: &BinaryEntry, gpus: &[Target]) -> String {
    let holds = if let Some(cause) = &binary.unread {
        format!("it was not read: {cause}")
    } else if binary.has_code_elsewhere {
        "its GPU code is kept in other files (.kpack), so whether it runs is unknown".into()
    } else if binary.targets.is_empty() {
        "no GPU code was found; it may compile its kernels when it runs, or load them from other \
         files"
            .into()
    } else if let Some(size) = binary.wavefront_size {
        format!("{} (wave {size})", binary.targets.join(","))
    } else {
        binary.targets.join(",")
    };
    let mut verdict = String::new();
    if let Some(judged) = &binary.verdict {
        verdict = explain(judged, gpus) + caveat(judged);
        if binary.is_alternative {
            verdict += "This does not count: the package has an alternative to it that runs.\n";
        } else if binary.is_optional && judged.runs != Some(true) {
            verdict += "This does not count: only some jobs or GPUs use it.\n";
        }
    }
    format!("{}: {holds}\n{verdict}", binary.path)
}

fn row(gpu: &Target) -> [String; 4] {
    let remark = if gpu.target_id.contains("xnack") { " (xnack predicted)" } else { "" };
    [
        gpu.label.to_string(),
        known(gpu.address),
        format!("{}{remark}", gpu.target_id),
        gpu.wavefront_size.to_string(),
    ]
}

/// GPUs with the same verdict share one entry.
fn explain(verdict: &Verdict, targets: &[Target]) -> String {
    let mut entries: Vec<(Vec<String>, String)> = Vec::new();
    for (gpu, target) in verdict
        .gpus
        .iter()
        .filter_map(|gpu| Some((gpu, targets.iter().find(|target| target.label == gpu.label)?)))
    {
        let outcome = match gpu.runs {
            Some(true) => paint(GREEN, "runs"),
            Some(false) => paint(RED, "will not run"),
            None => paint(YELLOW, "unknown"),
        };
        let causes = text::lines(
            gpu.causes
                .iter()
                .map(|cause| format!("  cause:  {}\n  remedy: {}", cause.message, cause.remedy)),
        );
        let notes = text::lines(gpu.notes.iter().map(|note| format!("  note:   {note}")));
        let entry = format!(
            "({}, wave {}): {outcome}\n{causes}{notes}",
            target.runs_as, target.wavefront_size
        );
        match entries.iter_mut().find(|(_, known)| *known == entry) {
            Some((labels, _)) => labels.push(gpu.label.to_string()),
            None => entries.push((vec![gpu.label.to_string()], entry)),
        }
    }
    entries.iter().map(|(labels, entry)| format!("{} {entry}", labels.join(", "))).collect()
}

/// What "runs" leaves open, where only one part of a program was judged.
fn caveat(verdict: &Verdict) -> &'static str {
    if verdict.runs != Some(true) {
        return "";
    }
    "Every GPU matches. If the program still fails, look at the build: is each library that it \
     loads compiled for these targets too?\n"
}
