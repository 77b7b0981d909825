//! What each line of a kernel log means, and what cures it.
