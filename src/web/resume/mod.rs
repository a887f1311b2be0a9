//! Sessions that outlive their connection (chapter 22).
//!
//! Each end counts the messages that it has received, and keeps those that it has sent until the other
//! has confirmed them. On a new connection the two swap counts, and send again what is missing.
//!
//! Invariant: a message is dropped from one end's ledger only when the other end has counted it.

pub(super) mod control;

pub(super) mod ledger;

pub(super) mod link;

/// The browser's end.
pub(super) const SCRIPT: &str = include_str!("resume.js");
