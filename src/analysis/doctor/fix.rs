//! A remedy as one line to paste, in the form that fits what a process runs under.

use std::fmt::Display;

use crate::model::{Enclosure, Text};

/// A remark goes after `  # `, which both a shell and YAML pass over.
pub(super) struct Fix {
    in_shell: String,
    elsewhere: Vec<(Enclosure, String)>,
}

impl Fix {
    /// The line for a plain shell, and for every enclosure that is given none of its own.
    pub fn shell(line: impl Into<String>) -> Self {
        Self { in_shell: line.into(), elsewhere: Vec::new() }
    }

    pub fn export(name: &str, value: impl Display) -> Self {
        Self::shell(format!("export {name}={}", shell_word(&value.to_string())))
    }

    /// The same, with a remark on each of its lines.
    pub fn remark(mut self, remark: &str) -> Self {
        for line in self.elsewhere.iter_mut().map(|(_, line)| line).chain([&mut self.in_shell]) {
            *line += if line.contains("  # ") { "; " } else { "  # " };
            *line += remark;
        }
        self
    }

    /// A command that only the host's root can run.
    pub fn on_host(job: &super::Job<'_>, line: impl Into<String>) -> Self {
        let fix = Self::shell(line);
        if job.is_in_container() { fix.remark("on the host") } else { fix }
    }

    /// The line for `enclosure`. Of two, the later stands.
    pub fn under(mut self, enclosure: Enclosure, line: impl Into<String>) -> Self {
        self.elsewhere.push((enclosure, line.into()));
        self
    }

    /// Leaves the matter to whatever is outside `enclosure`.
    pub fn not_under(mut self, enclosure: Enclosure) -> Self {
        self.elsewhere.retain(|(own, _)| *own != enclosure);
        self
    }

    /// Flags that Docker and Podman share. An engine that is not known is taken to follow them.
    pub fn run_flags(self, flags: &str) -> Self {
        self.under(Enclosure::Docker, format!("docker run {flags}"))
            .under(Enclosure::Podman, format!("podman run {flags}"))
            .under(Enclosure::Container, format!("docker run {flags}  # or podman run"))
    }

    /// That of the innermost enclosure which has one: Apptainer, say, leaves limits to Slurm.
    pub fn line_for(&self, enclosures: &[Enclosure]) -> &str {
        for enclosure in enclosures {
            if let Some((_, line)) = self.elsewhere.iter().rfind(|(own, _)| own == enclosure) {
                return line;
            }
        }
        &self.in_shell
    }
}

/// `text` from an input, as one word that neither a shell nor a terminal acts on.
pub(super) fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.,:/".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.into();
    }
    format!("'{}'", Text::new(text).replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_enclosure_with_a_line_of_its_own_wins() {
        let fix = Fix::shell("ulimit").run_flags("--flag").under(Enclosure::Slurm, "srun");
        assert_eq!(fix.line_for(&[]), "ulimit");
        assert_eq!(fix.line_for(&[Enclosure::Apptainer, Enclosure::Slurm]), "srun");
        assert_eq!(fix.line_for(&[Enclosure::Podman, Enclosure::Slurm]), "podman run --flag");
    }

    #[test]
    fn a_value_stays_one_word() {
        assert_eq!(Fix::export("A", "mlx5_0:1,b").line_for(&[]), "export A=mlx5_0:1,b");
        assert_eq!(Fix::export("A", "=a'$(b)\n").line_for(&[]), r"export A='=a'\''$(b)\n'");
    }
}
