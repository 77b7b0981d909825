//! How each runtime reads the items of its mask. Only a plain `0,1` means the same to all.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    /// The driver is closed, so this follows `_parse_visible_devices` in PyTorch.
    Cuda,
    /// `Device::init` in ROCm's `clr`, which reads `CUDA_VISIBLE_DEVICES` in the same way.
    Hip,
    /// `RvdFilter` in ROCr.
    Rocr,
    LevelZero,
}

impl Syntax {
    /// The items of `mask`. They are in lower case, but for HIP, which takes them as they are.
    pub fn items(self, mask: &str) -> Vec<String> {
        if self != Self::Hip {
            return mask.split(',').map(|item| item.trim().to_ascii_lowercase()).collect();
        }
        let unquoted = || mask.trim_matches(' ').strip_prefix('"')?.strip_suffix('"');
        unquoted().unwrap_or(mask).split(',').map(String::from).collect()
    }

    /// The index that one of those items stands for.
    pub fn index(self, item: &str) -> Option<usize> {
        match self {
            // Whatever follows the digits is ignored.
            Self::Cuda => {
                let unsigned = item.strip_prefix('+').unwrap_or(item);
                unsigned.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
            }
            Self::Hip => item.parse().ok().filter(|index: &usize| index.to_string() == item),
            // C's `strtol`, which takes the base from the prefix.
            Self::Rocr => {
                let unsigned = item.strip_prefix('+').unwrap_or(item);
                let (digits, base) = match unsigned.strip_prefix("0x") {
                    Some(digits) => (digits, 16),
                    None if unsigned.starts_with('0') => (unsigned, 8),
                    None => (unsigned, 10),
                };
                usize::from_str_radix(digits, base).ok().filter(|_| !digits.starts_with('+'))
            }
            Self::LevelZero => item.parse().ok(),
        }
    }
}
