//! Kernel logs.
