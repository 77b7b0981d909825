//! The examples in the README and the manual print what they show.

use crate::common::run;

#[test]
fn console_examples_print_what_they_show() {
    let mut count = 0;
    let manual = std::fs::read_dir("docs").unwrap().map(|entry| entry.unwrap().path());
    for page in manual
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .chain(["README.md".into()])
    {
        let text = std::fs::read_to_string(page).unwrap();
        for example in text
            .split("```")
            .filter_map(|block| block.strip_prefix("console"))
            .flat_map(|block| block.split("\n$ ").skip(1))
        {
            let (line, shown) = example.split_once('\n').unwrap();
            let printed = run(line.strip_prefix("gputopo ").unwrap()).out;
            // A last line of dots stands for the rest.
            match shown.trim_end().strip_suffix("...") {
                Some(start) => assert!(printed.starts_with(start), "{line}\n{printed}"),
                None => assert_eq!(printed.trim_end(), shown.trim_end(), "{line}"),
            }
            count += 1;
        }
    }
    assert!(count >= 5);
}

#[test]
fn the_picture_is_what_the_command_draws() {
    let drawn = run("export svg --from example:mi250").ok();
    assert!(
        drawn == std::fs::read_to_string("docs/mi250.svg").unwrap(),
        "draw docs/mi250.svg again"
    );
}
