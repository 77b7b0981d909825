//! The rule itself: an OK rests on evidence, and damage changes no verdict.
