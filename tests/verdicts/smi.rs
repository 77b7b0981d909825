//! nvidia-smi's output.
