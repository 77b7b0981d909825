use gputopo::Detail;
use gputopo::report::Clocks;
use gputopo::telemetry::{Clock, GpuTelemetry};
use gputopo::units::{Bytes, Milliwatts, Percent};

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
    let throttle = gpu.throttle.as_ref().map(|reasons| {
        if reasons.is_empty() { "none".into() } else { paint(YELLOW, join(reasons, ", ")) }
    });
    text::lines([
        format!("{name}: {basis}{}", join(gpu.timestamp.iter().map(|time| format!(" {time}")), "")),
        format!(
            "  Load         {}, memory controller {}",
            percent(gpu.busy),
            percent(gpu.memory_busy)
        ),
        format!("  Memory used  {}", known(gpu.memory_used.map(Bytes::rounded))),
        format!("  Graphics     {}", clock(&gpu.graphics)),
        format!("  Memory       {}", clock(&gpu.memory)),
        format!("  Level        {}", known(gpu.pstate.as_ref())),
        format!("  Power        {}", power(gpu)),
        format!(
            "  Temperature  {}",
            known(
                gpu.temperature
                    .map(|temperature| format!("{} °C", f64::from(temperature.get()) / 1000.0))
            )
        ),
        format!("  Throttling   {}", known(throttle)),
    ]) + &text::lines(fan(gpu).map(|fan| format!("  Fan          {fan}")))
        + &text::lines(gpu.compute_mode.map(|mode| format!("  Compute mode {mode}")))
}

pub fn percent(share: Option<Percent>) -> String {
    known(share.map(|share| format!("{}%", share.get())))
}

fn power(gpu: &GpuTelemetry) -> String {
    let watts = |power: Option<Milliwatts>| {
        known(power.map(|power| format!("{} W", f64::from(power.get() / 100) / 10.0)))
    };
    let mut parts = vec![watts(gpu.power), format!("cap {}", watts(gpu.power_cap))];
    if gpu.power_cap_default.is_some() {
        parts.push(format!("default {}", watts(gpu.power_cap_default)));
    }
    if gpu.power_cap_max.is_some() {
        parts.push(format!("range {} to {}", watts(gpu.power_cap_min), watts(gpu.power_cap_max)));
    }
    join(parts, ", ")
}

/// `None` where there is no sign of one.
fn fan(gpu: &GpuTelemetry) -> Option<String> {
    let mut parts = Vec::new();
    parts.extend(gpu.fan.map(|duty| percent(Some(duty))));
    parts.extend(gpu.fan_speed.map(|speed| speed.to_string()));
    (!parts.is_empty()).then(|| join(parts, ", "))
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
