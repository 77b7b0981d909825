//! PyTorch's libraries, by their names.

/// Every build has it.
pub(super) const CPU_LIBRARY: &str = "libtorch_cpu.so";

/// Whether it holds the kernels of PyTorch's operators. Some 1.x builds keep them in `_cu`.
pub(super) fn has_the_kernels(name: &str) -> bool {
    ["libtorch_cuda.so", "libtorch_cuda_cu.so", "libtorch_hip.so"].contains(&name)
}

pub(super) fn is_for_a_gpu(name: &str) -> bool {
    has_the_kernels(name) || name == "libtorch_xpu.so"
}

/// Whether it is one of CUDA's libraries that hardly any job does without.
pub(super) fn is_needed(name: &str) -> bool {
    ["libcublas.so", "libcublasLt.so", "libnccl.so"].iter().any(|start| name.starts_with(start))
}
