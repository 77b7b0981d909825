//! One collector for each view of sysfs. Each states what its source says, and leaves it to the
//! join to decide between sources.

pub(crate) mod sysfs;
