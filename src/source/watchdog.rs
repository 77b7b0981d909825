//! Timeouts. A blocked read cannot be cancelled, so a scan runs on a thread that can be left
//! behind, and starts again without the file that blocked.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::allow::Access;
use super::reader::device_of;
use super::{Cause, Fault, Medium, Reader, Source};
use crate::model::Error;

/// With one file blocked on this many devices the driver is stuck, and no other is asked for it.
const STUCK_DRIVER: usize = 3;

/// Runs scans, and remembers which files blocked, so that each costs its timeout only once.
#[derive(Debug, Clone, Default)]
pub(crate) struct Watchdog {
    pub timeout: Option<Duration>,
    blocked: Arc<Mutex<Vec<String>>>,
}

/// What one attempt at a scan shares with the thread that waits for it.
pub(crate) struct Watch {
    blocked: Vec<String>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    path: String,
    since: Option<Instant>,
    abandoned: bool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Watchdog {
    /// The files that have blocked so far.
    pub fn blocked(&self) -> Vec<String> {
        lock(&self.blocked).clone()
    }

    pub fn run<T: Send + 'static>(
        &self,
        source: &Arc<Source>,
        scan: impl Fn(&Reader<'_>) -> Result<T, Error> + Send + Sync + 'static,
    ) -> Result<T, Error> {
        if source.medium == Medium::Live {
            super::require_linux()?;
        }
        let scan = move |reader: &Reader<'_>| {
            let result = scan(reader);
            reader.check_budget().and(result)
        };
        let Some(timeout) = self.timeout.filter(|_| source.medium != Medium::Memory) else {
            return scan(&Reader::new(source, None));
        };
        let scan = Arc::new(scan);
        loop {
            let watch = Arc::new(Watch { blocked: self.blocked(), progress: Mutex::default() });
            let (sender, receiver) = mpsc::channel();
            let shared = (scan.clone(), source.clone(), watch.clone());
            let attempt = move || {
                let (scan, source, watch) = shared;
                drop(sender.send(scan(&Reader::new(&source, Some(&watch)))));
            };
            let thread = std::thread::Builder::new().spawn(attempt).map_err(Error::io)?;
            let mut wait = timeout;
            let blocked = loop {
                match receiver.recv_timeout(wait) {
                    Ok(result) => return result,
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => std::panic::resume_unwind(
                        thread.join().err().unwrap_or_else(|| Box::new(())),
                    ),
                }
                let mut progress = lock(&watch.progress);
                wait = timeout
                    .saturating_sub(progress.since.map_or(Duration::ZERO, |at| at.elapsed()));
                if wait.is_zero() && progress.since.is_some() {
                    progress.abandoned = true;
                    break std::mem::take(&mut progress.path);
                }
            };
            lock(&self.blocked).push(blocked);
        }
    }
}

impl Watch {
    pub fn guard<T>(
        &self,
        path: &str,
        request: impl FnOnce() -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        match self.refusal(path) {
            Some(cause) => Err(cause.into()),
            None => self.time(path, request),
        }
    }

    pub fn blocked(&self) -> &[String] {
        &self.blocked
    }

    /// Like `guard`, for a lookup: that goes to no device, so only its own past can refuse it.
    pub fn time<T>(
        &self,
        path: &str,
        request: impl FnOnce() -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        if self.blocked.iter().any(|blocked| blocked == path) {
            return Err(Cause::TimedOut.into());
        }
        {
            let mut progress = lock(&self.progress);
            if progress.abandoned {
                return Err(Cause::Skipped.into());
            }
            path.clone_into(&mut progress.path);
            progress.since = Some(Instant::now());
        }
        let result = request();
        lock(&self.progress).since = None;
        result
    }

    /// After one timeout a device keeps the files that the kernel answers from memory, so that it
    /// is still listed. After a second it keeps none.
    fn refusal(&self, path: &str) -> Option<Cause> {
        if self.blocked.is_empty() {
            return None;
        }
        if self.blocked.iter().any(|blocked| blocked == path) {
            return Some(Cause::TimedOut);
        }
        let rule = Access::of(path)?;
        let device = device_of(path);
        let strikes = self
            .blocked
            .iter()
            .filter(|blocked| device.is_some() && device_of(blocked) == device)
            .count();
        let same_name = self
            .blocked
            .iter()
            .filter(|blocked| super::file_name(blocked) == super::file_name(path));
        let skip =
            strikes >= 2 || rule.may_block() && (strikes == 1 || same_name.count() >= STUCK_DRIVER);
        skip.then_some(Cause::Skipped)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn watch(blocked: &[&str]) -> Watch {
        Watch {
            blocked: blocked.iter().map(|path| path.to_string()).collect(),
            progress: Mutex::default(),
        }
    }

    #[test]
    fn a_device_loses_its_live_files_after_one_timeout_and_all_after_two() {
        let once = watch(&["/0000:01:00.0/config"]);
        assert_eq!(once.refusal("/0000:01:00.0/config"), Some(Cause::TimedOut));
        assert_eq!(once.refusal("/0000:01:00.0/gpu_metrics"), Some(Cause::Skipped));
        assert_eq!(once.refusal("/0000:01:00.0/vendor"), None);
        assert_eq!(once.refusal("/0000:02:00.0/config"), None);

        let twice = watch(&["/0000:01:00.0/config", "/0000:01:00.0/class"]);
        assert_eq!(twice.refusal("/0000:01:00.0/vendor"), Some(Cause::Skipped));
        assert_eq!(twice.refusal("/0000:02:00.0/vendor"), None);
    }

    #[test]
    fn a_file_that_blocks_on_three_devices_is_not_tried_on_a_fourth() {
        let blocked = ["/0000:01:00.0/config", "/0000:02:00.0/config", "/0000:03:00.0/config"];
        assert_eq!(watch(&blocked[..2]).refusal("/0000:04:00.0/config"), None);
        assert_eq!(watch(&blocked).refusal("/0000:04:00.0/config"), Some(Cause::Skipped));
        assert_eq!(watch(&blocked).refusal("/0000:04:00.0/gpu_metrics"), None);
    }

    #[test]
    fn a_lookup_is_timed_and_is_not_repeated_once_it_has_blocked() {
        let watch = watch(&["/stale"]);
        let is_timed = || Ok(lock(&watch.progress).since.is_some());
        assert_eq!(watch.time("/fresh", is_timed), Ok(true));
        assert_eq!(watch.time("/stale", is_timed), Err(Cause::TimedOut.into()));
    }

    #[test]
    fn a_scan_that_was_left_behind_reads_nothing_more() {
        let watch = watch(&[]);
        assert_eq!(watch.guard("/a", || Ok(1)), Ok(1));
        lock(&watch.progress).abandoned = true;
        assert_eq!(watch.guard("/a", || Ok(1)), Err(Cause::Skipped.into()));
    }
}
