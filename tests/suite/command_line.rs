use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use gputopo::testing::{Model, Server};

use crate::common::{BIN, COMMANDS, Run, Subject, command, every_command_on, run, run_from};

fn commands() -> Vec<String> {
    let help = run("--help").ok();
    let listed = help
        .lines()
        .take_while(|line| *line != "Options:")
        .filter_map(|line| line.strip_prefix("  ")?.split_whitespace().next());
    listed.map(String::from).collect()
}

#[test]
fn the_tests_know_every_command() {
    let tested = COMMANDS.iter().map(|(_, args)| args.split(' ').next().unwrap().to_owned());
    assert_eq!(BTreeSet::from_iter(tested), BTreeSet::from_iter(commands()));
}

#[test]
fn global_options_go_before_or_after_the_command_and_list_is_the_default() {
    let list = run("list --from testdata/v100.tree --json").ok();
    assert_eq!(run("--json --from testdata/v100.tree list").ok(), list);
    assert_eq!(run("--from testdata/v100.tree --json").ok(), list);
}

#[test]
fn a_device_is_named_by_label_address_or_uuid_in_either_case() {
    for name in ["gpu1", "0000:3B:00.0", "3b:00.0", "GPU-7E57DA7A-0000-4000-8000-00000000003B"] {
        assert_eq!(
            run_from("testdata/v100.tree", &format!("path {name} MLX5_0 --json")).json()["from"]["label"],
            "GPU1"
        );
    }
    run_from("testdata/v100.tree", "path GPU9 GPU0").refused("GPU0, GPU1");
}

#[test]
fn every_document_has_its_schema_and_warnings() {
    for args in [
        "list",
        "tree",
        "matrix",
        "path GPU0 GPU1",
        "dump",
        "arch",
        "links",
        "clocks",
        "procs",
        "plan",
        "check",
        "nccl",
    ] {
        let json = run_from("testdata/mi210.tree", &format!("{args} --json")).json();
        assert!(json["schema"] == 1 && json["warnings"].is_array(), "{args}");
    }
}

#[test]
fn a_dump_answers_as_its_source_does() {
    let dump = run_from("testdata/mi250.tree", "dump").ok();
    for args in ["dump", "list", "tree", "matrix --json", "links", "plan", "export slurm"] {
        assert_eq!(
            crate::common::run_on(dump.as_bytes(), args),
            run_from("testdata/mi250.tree", args),
            "{args}"
        );
    }
    crate::common::run_on(dump.replacen("\"schema\": 1", "\"schema\": 2", 1).as_bytes(), "list")
        .refused("schema 2");
}

#[test]
fn a_closed_pipe_is_no_fault() {
    for (subject, args) in every_command_on("testdata/mi210.tree".as_ref()) {
        // This machine has no answer for nvidia-smi, and the output of `exec` is its program's.
        if subject == Subject::Capture || args.contains(" nvidia-smi ") || args.contains(" exec ") {
            continue;
        }
        let code = run(&args).code;
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = command(&args).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!(
            (output.status.code(), String::from_utf8_lossy(&output.stderr)),
            (Some(code), "".into()),
            "{args}"
        );
    }
}

#[test]
fn colour_is_for_terminals() {
    let coloured = |force| {
        Run::of(command("matrix --from testdata/mi250.tree").env("CLICOLOR_FORCE", force), &[])
            .ok()
            .contains('\x1b')
    };
    assert_eq!(["", "1"].map(coloured), [false, true]);
}

#[test]
fn sixteen_gpus_fit_one_block_of_the_matrix() {
    let tree = crate::common::Tree::made_up(
        &Server::new(Model::V100Pcie).gpus_per_switch(2).nics_per_switch(0),
    );
    let matrix = tree.run("matrix").ok();
    assert!(
        matrix.lines().next().unwrap().contains("GPU15")
            && matrix.lines().all(|line| line.len() <= 132),
        "{matrix}"
    );
}

#[test]
fn each_command_has_an_example_a_man_section_and_a_manual_entry() {
    let (man, manual, commands) =
        (run("man").ok(), std::fs::read_to_string("docs/commands.md").unwrap(), commands());
    for name in commands {
        let help = run(&format!("{name} --help")).ok();
        assert!(
            help.split("Example")
                .nth(1)
                .is_some_and(|examples| examples.contains(&format!("gputopo {name}"))),
            "{name}"
        );
        assert!(
            man.contains(&format!(".SS {name}\n")) && manual.contains(&format!("`{name}")),
            "{name}"
        );
    }
}

#[test]
fn bash_completes_a_flag() {
    let script = format!(
        "source <('{BIN}' completions bash); COMP_WORDS=(gputopo check --expect-g); COMP_CWORD=2; \
         _gputopo gputopo --expect-g check; echo $COMPREPLY"
    );
    assert_eq!(Run::of(Command::new("bash").args(["-c", &script]), &[]).ok(), "--expect-gpus\n");
}

#[test]
fn half_a_capture_in_a_closed_pipe_is_a_fault() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = command("capture -o - --from testdata/v100.tree")
        .stdout(writer)
        .stderr(Stdio::null())
        .status()
        .unwrap();
    assert_eq!(status.code(), Some(2));
}
