//! Whether a driver is new enough for a build.
