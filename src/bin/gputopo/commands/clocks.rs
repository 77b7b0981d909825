use gputopo::Detail;
use gputopo::report::Clocks;
use gputopo::telemetry::{Clock, GpuTelemetry};
use gputopo::units::Milliwatts;

use crate::Failure;
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, BOLD, YELLOW, join, known, paint};

/// A longer list of levels is shown as its two ends.
const LEVELS_SHOWN: usize = 8;

pub fn run(session: &mut Session) -> Result<Status, Failure> {
    let topology = session.topology(Detail::Distances)?;
    let telemetry = session.machine()?.telemetry(&topology)?;
    session.warn(&telemetry.warnings);
    session.answer(&Clocks::of(&topology, telemetry.gpus), |clocks| {
        let none = clocks.gpus.is_empty().then(|| session.no_gpus());
        text::paragraphs([
            clocks.gpus.iter().map(describe).chain(none).collect(),
            text::lines(&clocks.notes),
        ])
    })
}

fn describe(gpu: &GpuTelemetry) -> String {
    let name = format!("{} ({})", paint(BOLD, gpu.label), known(gpu.address));
    let Some(basis) = gpu.basis else {
        return format!("{name}: {}\n", known((gpu.asleep == Some(true)).then_some("asleep")));
    };
    let watts = |power: Option<Milliwatts>| {
        known(power.map(|power| format!("{} W", f64::from(power.get() / 100) / 10.0)))
    };
    let throttle = gpu.throttle.as_ref().map(|reasons| {
        if reasons.is_empty() { "none".into() } else { paint(YELLOW, join(reasons, ", ")) }
    });
    text::lines([
        format!("{name}: {basis}{}", join(gpu.timestamp.iter().map(|time| format!(" {time}")), "")),
        format!("  Graphics     {}", clock(&gpu.graphics)),
        format!("  Memory       {}", clock(&gpu.memory)),
        format!("  Level        {}", known(gpu.pstate.as_ref())),
        format!("  Power        {}, cap {}", watts(gpu.power), watts(gpu.power_cap)),
        format!(
            "  Temperature  {}",
            known(
                gpu.temperature
                    .map(|temperature| format!("{} °C", f64::from(temperature.get()) / 1000.0))
            )
        ),
        format!("  Throttling   {}", known(throttle)),
    ])
}

fn clock(clock: &Clock) -> String {
    let supported = clock.supported.as_deref().map(|levels| {
        let list = match levels {
            [first, .., last]
                if levels.len() > LEVELS_SHOWN || clock.supported_complete == Some(false) =>
            {
                format!("{} to {last}", first.get())
            }
            _ => format!("{} MHz", join(levels.iter().map(|level| level.get()), " ")),
        };
        format!(
            "supported {list}{}",
            if clock.supported_complete == Some(false) { " (incomplete)" } else { "" }
        )
    });
    let parts = [
        Some(format!("{} now, {} maximum", known(clock.current), known(clock.max))),
        clock.default.map(|rate| format!("{rate} default")),
        clock.application.map(|rate| format!("{rate} application")),
        supported,
    ];
    join(parts.into_iter().flatten(), ", ")
}
