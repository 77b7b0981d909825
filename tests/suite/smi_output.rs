//! nvidia-smi's failures and damaged output, and running it.
