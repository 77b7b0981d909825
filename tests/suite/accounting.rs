//! Whether each input was read, partial or unread.
