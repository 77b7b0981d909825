//! What a capture must not keep.
