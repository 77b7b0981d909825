//! A machine's files as one text file that diffs well and needs no symlinks to check out.
//! `docs/snapshots.md` gives the format.

use super::Files;
use crate::model::{Error, ErrorKind, limits};

pub(crate) const MAGIC: &str = "gputopo tree ";
const VERSION: &str = "1";

pub(crate) fn read(text: &str) -> Result<Files, Error> {
    let mut lines = text
        .lines()
        .zip(1usize..)
        .filter(|(line, _)| !line.trim().is_empty() && !line.starts_with('#'))
        .peekable();
    let version =
        lines.next().and_then(|(line, _)| line.strip_prefix(MAGIC)).unwrap_or_default().trim();
    if version != VERSION {
        return Err(Error::new(
            ErrorKind::NewerFormat,
            format!("tree format {version:.20} is not format {VERSION}; upgrade gputopo"),
        ));
    }
    let mut files = Files::new();
    let mut dir = "";
    while let Some((line, number)) = lines.next() {
        limits::ENTRIES.check(number)?;
        let line = line.trim_end();
        let (name, rest) = line.split_once(' ').unwrap_or((line, ""));
        let path = format!("{dir}/{name}");
        if let Some(section) = line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
            dir = section;
            files.dir(dir);
        } else if let Some(target) = rest.strip_prefix("-> ") {
            files.link(&path, target);
        } else if let Some(value) = rest.strip_prefix('=') {
            let mut contents = vec![value.trim_start()];
            while let Some((more, _)) = lines.next_if(|(line, _)| line.starts_with([' ', '\t'])) {
                contents.push(more.trim());
            }
            files.file(&path, contents.join("\n").trim_start().to_owned() + "\n");
        } else {
            let message =
                format!("line {number}: expected [directory], name = text, or name -> target");
            return Err(Error::new(ErrorKind::Damaged, message));
        }
        files.check()?;
    }
    Ok(files)
}
