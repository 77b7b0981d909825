//! NCCL's settings.
