//! Completions and the man page, both made from the argument definitions.

use std::io::Write;

use clap::CommandFactory;
use clap_mangen::Man;

use crate::Cli;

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
