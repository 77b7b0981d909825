keywords! {
    /// What a caller can do about a [`Warning`](crate::Warning) or an [`Error`](crate::Error). Their
    /// messages name no flag or setting, so that each program can name its own.
    ///
    /// ```
    /// let machine = gputopo::Machine::from_reader(&b"available: 1 nodes (0)\nnode 0 cpus: 0\n"[..]);
    /// if let Err(error) = machine.and_then(|machine| machine.topology()) {
    ///     match error.remedy() {
    ///         Some(gputopo::Remedy::ImportIntoMachine) => eprintln!("{error} (try --extra FILE)"),
    ///         _ => eprintln!("{error}"),
    ///     }
    /// }
    /// ```
    pub Remedy {
        /// Give the saved output that the message names to [`Machine::import`](crate::Machine::import).
        Import = "import",
        /// The same, or let the machine [wake](crate::Machine::wake) its devices.
        ImportOrWake = "import-or-wake",
        /// The input is not enough to be the machine. Open a fuller one, and import this into it.
        ImportIntoMachine = "import-into-machine",
        /// Capture the machine again, with its processes.
        CaptureProcesses = "capture-processes",
        /// Name the link layer in the plan's [`Options`](crate::plan::Options).
        ChooseLinkLayer = "choose-link-layer",
        /// Ask each of the input's [`hosts`](crate::Machine::hosts) by itself.
        SplitHosts = "split-hosts",
    }
}
