//! The help, completions and the man page, all made from the argument definitions.

use std::io::Write;

use clap::CommandFactory;
use clap_mangen::Man;

use crate::Cli;
use crate::text::paint;

/// Every command, under the job that it does.
const JOBS: [(&str, &[&str]); 6] = [
    ("See the wiring", &["list", "matrix", "tree", "path", "links"]),
    ("Run a job", &["doctor", "exec", "plan", "nccl", "arch"]),
    ("Find a fault", &["report", "check", "clocks", "procs"]),
    ("Save and compare machines", &["capture", "dump", "diff", "fleet"]),
    ("Feed other tools", &["export", "rocm-smi", "nvidia-smi"]),
    ("Set up a shell", &["completions", "man"]),
];

/// The command line. clap has only one heading for commands, so the list is laid out here.
pub fn command() -> clap::Command {
    let command = Cli::command();
    let styles = command.get_styles();
    let mut list = String::new();
    for (job, names) in JOBS {
        list += &format!("{}\n", paint(*styles.get_header(), format_args!("{job}:")));
        for own in names.iter().filter_map(|name| command.find_subcommand(name)) {
            let name = paint(*styles.get_literal(), format_args!("{:11}", own.get_name()));
            list += &format!("  {name}  {}\n", crate::text::join(own.get_about(), ""));
        }
        list.push('\n');
    }
    let options = paint(*styles.get_header(), "Options:");
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{options}\n{{options}}{{after-help}}"
    ))
}

pub fn completions(shell: clap_complete::Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "gputopo", &mut script);
    script
}

/// One page for all commands, so that installing it is one redirection.
pub fn man_page() -> std::io::Result<Vec<u8>> {
    let mut page = Vec::new();
    let man = Man::new(Cli::command());
    for section in [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_options_section,
    ] {
        section(&man, &mut page)?;
    }
    writeln!(page, ".SH COMMANDS")?;
    for command in Cli::command().get_subcommands() {
        let name = command.get_name();
        let help = command
            .clone()
            .bin_name(format!("gputopo {name}"))
            .disable_help_flag(true)
            .render_long_help();
        writeln!(page, ".SS {name}\n{}", verbatim(&help.to_string()))?;
    }
    writeln!(
        page,
        ".SH EXIT STATUS AND EXAMPLES\n{}",
        verbatim(&Cli::command().get_after_help().map(ToString::to_string).unwrap_or_default())
    )?;
    Ok(page)
}

fn verbatim(text: &str) -> String {
    let lines =
        text.lines().map(|line| format!("\\&{}", line.replace('\\', "\\e").replace('-', "\\-")));
    format!(".nf\n{}.fi", crate::text::lines(lines))
}

#[test]
fn every_command_has_one_job() {
    let mut listed: Vec<_> = JOBS.iter().flat_map(|(_, names)| *names).copied().collect();
    let command = Cli::command();
    let mut defined: Vec<_> = command.get_subcommands().map(clap::Command::get_name).collect();
    listed.sort_unstable();
    defined.sort_unstable();
    assert_eq!(listed, defined);
}
