//! NCCL's variables and files, and the job in view.
