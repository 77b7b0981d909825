//! Writing a file that the user named.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use crate::Failure;
use crate::session::{Session, is_dash};

/// Who may read the file.
#[derive(Clone, Copy, PartialEq)]
pub enum Readers {
    Owner,
    ByUmask,
}

/// The file appears whole or not at all.
pub fn save(bytes: &[u8], path: &Path, replace: bool, readers: Readers) -> std::io::Result<()> {
    // Replacing a link, such as /dev/stdout, would destroy it; its target is what was meant.
    let path = &path.canonicalize().unwrap_or_else(|_| path.into());
    let builder = &mut tempfile::Builder::new();
    // A temporary file is private unless it is told otherwise.
    #[cfg(unix)]
    if readers == Readers::ByUmask {
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    let mut file = builder.tempfile_in(path.parent().unwrap_or(path))?;
    if let (Ok(earlier), Readers::ByUmask) = (path.metadata(), readers) {
        file.as_file().set_permissions(earlier.permissions())?;
    }
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    if replace { file.persist(path) } else { file.persist_noclobber(path) }?;
    Ok(())
}

/// Where `--html` writes.
pub struct Page(PathBuf);

impl Page {
    /// It replaces only a page, so that `--html bug-report.log` destroys no input.
    pub fn new(path: PathBuf, session: &Session) -> Result<Self, Failure> {
        if is_dash(&path) {
            session.refuse_json("standard output carries the page")?;
        } else if path.exists() && !is_replaceable(&path) {
            let path = path.display();
            return Err(format!(
                "{path}: it exists, and is no page; --html takes the file to write"
            )
            .into());
        }
        Ok(Self(path))
    }

    pub fn is_standard_output(&self) -> bool {
        is_dash(&self.0)
    }

    pub fn write(&self, page: &str, session: &Session) -> Result<(), Failure> {
        if self.is_standard_output() {
            return session.print(page).map(drop);
        }
        save(page.as_bytes(), &self.0, true, Readers::ByUmask)
            .map_err(|error| format!("{}: {error}", self.0.display()).into())
    }
}

fn is_replaceable(path: &Path) -> bool {
    const START: &[u8] = b"<!doctype html";
    let mut start = Vec::new();
    let read = |file: std::fs::File| file.take(START.len() as u64).read_to_end(&mut start);
    path.is_file()
        && std::fs::File::open(path).and_then(read).is_ok()
        && (start.is_empty()
            || start.eq_ignore_ascii_case(START)
            || path.extension().is_some_and(|ending| ending == "html"))
}
