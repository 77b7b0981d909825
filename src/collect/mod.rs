//! One collector for each view of sysfs. Each states what its source says, and leaves it to the
//! join to decide between sources.

mod evidence;
pub(crate) mod information;
pub(crate) mod sysfs;

pub(crate) use evidence::*;
