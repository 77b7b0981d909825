//! How a fact is known, or why it is not.

keywords! {
    /// How a fact is known. The stronger sorts first.
    pub Basis {
        /// It is in the kernel's files.
        Observed = "observed",
        /// It is in saved vendor output.
        Imported = "imported",
        /// It follows from a documented rule.
        Inferred = "inferred",
    }
}

keywords! {
    /// Why a fact is not known.
    pub Unknown {
        /// No file states it.
        Absent = "absent",
        /// Reading it was not permitted.
        Denied = "denied",
        /// The file exists, and reading it failed.
        Unreadable = "unreadable",
        /// The file is empty or garbled.
        Malformed = "malformed",
        /// Reading it would have woken the device.
        Asleep = "asleep",
        /// Reading it, or another file of the same device, blocked.
        TimedOut = "timed-out",
        /// It was not asked for.
        NotCollected = "not-collected",
    }
}

/// The outcome of reading one value.
pub(crate) type Reading<T> = Result<T, Unknown>;

/// A value with its basis, or the reason that there is none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fact<T> {
    Known(T, Basis),
    Unknown(Unknown),
}

impl<T> Default for Fact<T> {
    fn default() -> Self {
        Self::Unknown(Unknown::NotCollected)
    }
}

impl<T> Fact<T> {
    pub const ABSENT: Self = Self::Unknown(Unknown::Absent);

    pub fn new(reading: Reading<T>, basis: Basis) -> Self {
        match reading {
            Ok(value) => Self::Known(value, basis),
            Err(reason) => Self::Unknown(reason),
        }
    }

    pub fn observed(reading: Reading<T>) -> Self {
        Self::new(reading, Basis::Observed)
    }

    /// A listing that is silent on a fact may simply not have been asked for it.
    pub fn imported(value: Option<T>) -> Self {
        Self::new(value.ok_or(Unknown::NotCollected), Basis::Imported)
    }

    pub fn inferred(value: Option<T>) -> Self {
        Self::new(value.ok_or(Unknown::Absent), Basis::Inferred)
    }

    /// For a value that the kernel's files were searched for.
    pub fn found(value: Option<T>) -> Self {
        Self::observed(value.ok_or(Unknown::Absent))
    }

    /// Takes `theirs` if it is better known, or says more of why neither is known.
    pub fn offer(&mut self, theirs: Self) {
        let is_better = match (self.basis(), theirs.basis()) {
            (Ok(our_basis), Ok(their_basis)) => their_basis < our_basis,
            (Ok(_), Err(_)) | (Err(_), Err(Unknown::NotCollected)) => false,
            (Err(_), Ok(_)) => true,
            (Err(our_reason), Err(_)) => {
                matches!(our_reason, Unknown::NotCollected | Unknown::Absent)
            }
        };
        if is_better {
            *self = theirs;
        }
    }

    pub fn is_known(&self) -> bool {
        self.get().is_some()
    }

    pub fn into_value(self) -> Option<T> {
        match self {
            Self::Known(value, _) => Some(value),
            Self::Unknown(_) => None,
        }
    }

    pub fn get(&self) -> Option<&T> {
        match self {
            Self::Known(value, _) => Some(value),
            Self::Unknown(_) => None,
        }
    }

    pub fn basis(&self) -> Result<Basis, Unknown> {
        match self {
            Self::Known(_, basis) => Ok(*basis),
            Self::Unknown(reason) => Err(*reason),
        }
    }

    pub fn is_unknown_for(&self, reason: Unknown) -> bool {
        self.basis() == Err(reason)
    }
}

impl<T: Copy> Fact<T> {
    pub fn value(&self) -> Option<T> {
        self.get().copied()
    }
}

impl<T> Fact<Vec<T>> {
    /// The list that saved output is adding to.
    #[cfg(feature = "listings")]
    pub fn imported_list(&mut self) -> &mut Vec<T> {
        self.offer(Self::imported(Some(Vec::new())));
        let Self::Known(list, _) = self else { unreachable!("a list was just offered") };
        list
    }

    pub fn slice(&self) -> Option<&[T]> {
        self.get().map(Vec::as_slice)
    }
}

impl Fact<super::Text> {
    pub fn text(&self) -> Option<&str> {
        self.get().map(|text| &**text)
    }
}

/// The first reading that succeeded; else the reason that says more than "absent".
pub(crate) fn either<T>(first: Reading<T>, second: Reading<T>) -> Reading<T> {
    match first {
        Ok(value) => Ok(value),
        Err(Unknown::Absent) => second,
        Err(reason) => second.or(Err(reason)),
    }
}
