//! The command line above an output. It says what the output itself does not.

/// The arguments that change how an output is read, and those that `--nvidia-smi` gives.
#[rustfmt::skip]
const ARGUMENTS: [&str; 19] = [
    "-q", "-L", "pmon", "nvlink", "-s", "--status", "-e", "--errorcounters", "-R", "topo", "-m",
    "--matrix", "-mp", "-p2p", "--p2pstatus", "r", "w", "rw", "-i",
];

/// The remark that `--nvidia-smi` puts after each command line.
const OWN_RUN: &str = " # run by gputopo";

pub(crate) fn is_own_run(prompt: &str) -> bool {
    prompt.trim_end().ends_with(OWN_RUN)
}

pub(crate) fn is_argument(word: &str) -> bool {
    ARGUMENTS.contains(&word)
}

/// `prompt` as a capture keeps it: the command's known arguments, with no user, host or folder.
pub(crate) fn command(prompt: &str) -> Option<String> {
    if !["nvidia-smi", "topo", "p2p"].iter().any(|sign| prompt.contains(sign)) {
        return None;
    }
    let mut command = String::from("$ nvidia-smi");
    for word in prompt.split_whitespace().filter(|word| is_argument(word) && *word != "-i") {
        command.extend([" ", word]);
    }
    if selects_gpus(prompt) {
        command += " -i";
    }
    if is_own_run(prompt) {
        command += OWN_RUN;
    }
    Some(command)
}

/// Whether it asks about chosen GPUs, so that the others are not missing.
pub(crate) fn selects_gpus(prompt: &str) -> bool {
    let Some((_, arguments)) = prompt.split_once("nvidia-smi") else { return false };
    // After a pipe, `-i` is grep's.
    let own = arguments.split('|').next().unwrap_or_default();
    own.split_whitespace().any(|word| word == "-i" || word.split('=').next() == Some("--id"))
}
