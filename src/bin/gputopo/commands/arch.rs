use clap::builder::{PossibleValuesParser, TypedValueParser};
use gputopo::Detail;
use gputopo::report::{BinaryEntry, Compatibility};
use gputopo::target::{self, Build, CudaVersion, Target, Verdict};

use crate::Failure;
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, GREEN, RED, YELLOW, known, paint};

#[derive(clap::Args)]
pub struct Args {
    /// Show each GPU's full target id and wavefront size
    #[arg(short, long)]
    verbose: bool,
    /// The targets that a program was built for, such as gfx90a,gfx11-generic or sm_80,compute_80
    #[arg(long, value_name = "LIST")]
    built_for: Option<Build>,
    /// The CUDA toolkit that compiled --built-for's targets, such as 12.8, to judge the driver too
    #[arg(long, value_name = "VERSION", requires = "built_for")]
    cuda: Option<CudaVersion>,
    /// Read the targets from an executable, library, archive, code object or wheel; repeatable
    #[arg(long, value_name = "FILE")]
    binary: Vec<std::path::PathBuf>,
    /// The wavefront size that the program assumes
    #[arg(long, value_name = "SIZE", value_parser = wavefront_size())]
    wave: Option<u32>,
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
            Err(error) if !self.binary.is_empty() => {
                crate::output::warning(crate::output::explained(&error));
                None
            }
            Err(error) => return Err(error),
        };
        session.warn(targets.as_ref().map_or(&[], |targets| &targets.warnings));
        let mut build = self.built_for;
        if let Some(size) = self.wave {
            build = Some(build.unwrap_or_default().assuming_wavefront_size(size));
        }
        if let Some(cuda) = self.cuda {
            build = build.map(|build| build.compiled_by(cuda));
        }
        let mut arch = Compatibility::of(targets.as_ref(), build.as_ref());
        for path in &self.binary {
            arch.add_binaries(path, &gputopo::binary::open(path)?, targets.as_ref());
        }
        session.answer(&arch, |arch| {
            let table = self.verbose.then(|| {
                text::table(["GPU", "Address", "Target id", "Wavefront"], arch.gpus.iter().map(row))
            });
            let verdict = arch.verdict.as_ref().map(|verdict| explain(verdict, &arch.gpus));
            if table.is_none() && verdict.is_none() && arch.binaries.is_empty() {
                text::lines(&arch.targets)
            } else {
                text::paragraphs(
                    table
                        .into_iter()
                        .chain(verdict)
                        .chain(arch.binaries.iter().map(|binary| describe(binary, &arch.gpus))),
                )
            }
        })?;
        Ok(match arch.runs() {
            Some(true) => Status::Answered,
            Some(false) => Status::Findings,
            None => Status::CouldNotTell,
        })
    }
}

fn describe(binary: &BinaryEntry, gpus: &[Target]) -> String {
    let holds = if binary.has_code_elsewhere {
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
        verdict = explain(judged, gpus);
        if binary.is_alternative {
            verdict += "This does not count: the wheel has an alternative to it that runs.\n";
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
    let all_well = "Every GPU matches. If the program still fails, look at the build: is each \
                    library that it loads compiled for these targets too?\n";
    entries
        .iter()
        .map(|(labels, entry)| format!("{} {entry}", labels.join(", ")))
        .chain((verdict.runs == Some(true)).then(|| all_well.into()))
        .collect()
}
