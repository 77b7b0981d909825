//! Inputs that hold the output of several hosts, and which of those is the machine in question.

use std::mem::take;
use std::sync::Arc;

use super::Machine;
use super::input::{Base, Opened};
use crate::formats::{self, HostOutput, Hosts, Saved};
use crate::model::{Detail, Error, Input, Log, Text};

/// One host or task of an input that holds several. See [`Machine::hosts`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Host {
    /// The name in its label or its log, or `task3` for what `srun -l` and `mpirun` only number.
    pub name: String,
    /// The machine that its lines describe, or why they describe none.
    pub machine: Result<Machine, Error>,
}

/// The inputs of a machine as they were given, where some of them name hosts.
#[derive(Debug, Clone, Default)]
pub(super) struct Given {
    /// What names no host.
    common: Saved,
    hosts: Hosts,
    /// They were imported on purpose, and did not merely lie in a ticket.
    are_wanted: bool,
    /// One of them is the machine.
    is_settled: bool,
    /// Why no question about one machine can be answered.
    refusal: Option<Error>,
}

/// One tool prints the domain, and another does not.
fn is_same_host(a: &str, b: &str) -> bool {
    let is_short_for = |short: &str, long: &str| {
        long.split('.').next().is_some_and(|first| first.eq_ignore_ascii_case(short))
    };
    a.eq_ignore_ascii_case(b) || is_short_for(a, b) || is_short_for(b, a)
}

impl Machine {
    /// The machines in the output of several hosts, such as that of `pdsh` or `srun -l`, or a log
    /// of NCCL. It is empty where the input is of one machine.
    ///
    /// Such an input opens, and then refuses each question that is about one machine. Beside a
    /// machine whose name is among its hosts, it is that host's lines alone.
    ///
    /// ```
    /// let job = gputopo::Machine::open("testdata/listings/nccl-two-hosts.log")?;
    /// assert_eq!(job.topology().unwrap_err().kind(), gputopo::ErrorKind::NoMachine);
    /// for host in job.hosts() {
    ///     assert!(host.name.starts_with("node"));
    ///     assert_eq!(host.machine?.topology()?.gpus().len(), 2);
    /// }
    /// # Ok::<(), gputopo::Error>(())
    /// ```
    pub fn hosts(&self) -> Vec<Host> {
        let Some(given) = self.given.as_ref().filter(|given| given.is_several()) else {
            return Vec::new();
        };
        let mut hosts = Vec::new();
        for (name, output) in &given.hosts {
            let machine = output.read().map(|mut saved| {
                saved.inputs.extend_from_slice(&given.common.inputs);
                Self::new(Opened { base: Base::None, saved })
            });
            hosts.push(Host { name: Text::new(name).to_string(), machine });
        }
        if matches!(self.base, Base::None) && !given.common.is_empty() {
            let machine = Self::new(Opened { base: Base::None, saved: given.common.clone() });
            hosts.push(Host { name: formats::UNLABELLED.into(), machine: Ok(machine) });
        }
        hosts
    }

    /// What NCCL or RCCL did, by the logs among the inputs: one for each host, or only this
    /// machine's where it is among them. Reading them needs the `listings` feature.
    ///
    /// ```
    /// let logs = gputopo::Machine::open("testdata/listings/nccl-two-hosts.log")?.nccl_logs();
    /// assert_eq!(logs[1].host.as_deref(), Some("node2"));
    /// assert_eq!(logs[1].network.as_deref(), Some("IB"));
    /// # Ok::<(), gputopo::Error>(())
    /// ```
    pub fn nccl_logs(&self) -> Vec<Log> {
        let mut accounts = self.saved.accounts();
        for given in self.given.iter().filter(|given| !given.is_settled) {
            let outputs = given.hosts.values().filter_map(|output| output.read().ok());
            accounts.extend(outputs.flat_map(|saved| saved.accounts()));
        }
        accounts
            .into_iter()
            .filter_map(|account| account.nccl_log)
            .map(Arc::unwrap_or_clone)
            .collect()
    }

    /// Whether anything but a job's log is there to show its devices, so that
    /// [`nccl::compare`](crate::nccl::compare) has something to hold the log against.
    pub fn shows_more_than_a_job(&self) -> bool {
        let has_files = match &self.base {
            Base::Tree(_, manifest) => manifest.as_ref().is_none_or(|own| !own.listings_only),
            Base::Dump(_) => true,
            Base::None => false,
        };
        has_files || self.saved.accounts().iter().any(|account| account.outranks_job_log())
    }

    /// Adds saved output that was given on purpose.
    pub(super) fn add(mut self, saved: Saved) -> Result<Self, Error> {
        let mut are_wanted = !saved.hosts.is_empty();
        if let Some(given) = self.given.take().map(Arc::unwrap_or_clone) {
            are_wanted |= given.are_wanted;
            self.saved = given.common;
            self.saved.hosts = given.hosts;
        }
        self.saved.append(saved)?;
        Ok(Self { joined: Arc::default(), ..self }.with_own_host(are_wanted))
    }

    /// Moves the output of the host that is this machine in with the rest.
    pub(super) fn with_own_host(mut self, are_wanted: bool) -> Self {
        if self.saved.hosts.is_empty() {
            return self;
        }
        let hosts = take(&mut self.saved.hosts);
        let mut given = Given { common: self.saved.clone(), hosts, are_wanted, ..Given::default() };
        given.refusal = self.take_own_host(&mut given).err();
        Self { given: Some(Arc::new(given)), joined: Arc::default(), ..self }
    }

    fn take_own_host(&mut self, given: &mut Given) -> Result<(), Error> {
        let names =
            Vec::from_iter(given.hosts.keys().map(String::as_str).filter(|name| !name.is_empty()));
        let mut own = Vec::from_iter(given.hosts.values());
        // A container has a name of its own, so a sole host need not have the machine's.
        if names.len() > 1 {
            let refusal = formats::several_hosts(names.into_iter());
            if matches!(self.base, Base::None) && self.saved.is_empty() {
                return Err(refusal);
            }
            let topology = self.topology_with(Detail::Distances).ok();
            let own_name = topology.as_ref().and_then(|topology| topology.host_name());
            let is_own = |name: &str| own_name.is_some_and(|own| is_same_host(own, name));
            own = given.hosts.iter().filter(|(name, _)| is_own(name)).map(|(_, it)| it).collect();
            if own.is_empty() {
                let is_harmless = given.hosts.values().all(HostOutput::is_only_a_log);
                // A paste that names no host has no better claim to be the machine than they have.
                if !is_harmless && own_name.is_none() && matches!(self.base, Base::None) {
                    return Err(refusal);
                }
                let refusal = refusal.context(match own_name {
                    Some(name) => format!("none of the saved output is of {name}"),
                    None => "the machine has no name to find in the saved output".into(),
                });
                if given.are_wanted {
                    return Err(refusal);
                }
                let input = Input::unread(refusal);
                self.saved.inputs.push(if is_harmless {
                    input.of_kind("log").harmless()
                } else {
                    input
                });
                return Ok(());
            }
        }
        let mut output = HostOutput::default();
        for part in own {
            output.append(part.clone())?;
        }
        self.saved.append(output.read()?)?;
        given.is_settled = true;
        Ok(())
    }

    pub(super) fn require_one_host(&self) -> Result<(), Error> {
        match self.given.as_ref().and_then(|given| given.refusal.clone()) {
            Some(refusal) => Err(self.named(refusal)),
            None => Ok(()),
        }
    }
}

impl Given {
    fn is_several(&self) -> bool {
        self.refusal.is_some() && self.hosts.len() > 1
    }
}
