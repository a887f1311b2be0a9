// Exercise 11: Completion: IOCP (book/src/ch11_completion.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Lend an operation and get it back
//   2. Abandon one
//   3. Drain the table
//
// Grade it:  cargo run -- check 11   (or `watch 11`)
// Stuck?     cargo run -- hint 11
//
// As handed out: c11d052eab3f4401

//! Keeps operations alive while the kernel works on them (chapter 11).
//!
//! A completion port is given the address of an operation, uses that memory for as long as it likes,
//! and then hands the address back in a packet. Neither cancelling nor closing the socket shortens
//! the loan: they only make the packet come sooner.
//!
//! Invariant: from `start` until its packet has been seen, an operation is neither moved nor dropped.
//!
//! Only Windows needs this table, but it makes no system call, so it is tested everywhere.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::collections::BTreeMap;
use std::{io, mem};

use crate::sync::Mutex;
use crate::sys::Event;

/// Owns the operations that have been started and not yet collected. `T` is all that the kernel
/// borrows for one of them, and must not be zero-sized: its address is its name.
///
/// Any thread may call any method. No operation is dropped under the table's lock: its `Drop` may be
/// slow, or use the table.
pub struct InFlight<T> {
    /// By the operation's address.
    entries: Mutex<BTreeMap<usize, Entry<T>>>,
}

struct Entry<T> {
    /// Boxed, so that it stays where it is when the map rearranges itself.
    operation: Box<T>,
    state: State,
}

enum State {
    /// The kernel has it, and its owner is to get this event when it is back.
    Running(Event),
    /// The kernel has it, and its owner has gone.
    Abandoned,
    /// It is back, and its owner has yet to take it.
    Finished,
}

/// The right to one operation. Give it back through [`InFlight::take`] or [`InFlight::abandon`].
#[derive(Debug)]
#[must_use]
pub struct Ticket(usize);

impl<T> Default for InFlight<T> {
    fn default() -> Self {
        const { assert!(size_of::<T>() > 0) };
        Self { entries: Mutex::new(BTreeMap::new()) }
    }
}

impl<T> InFlight<T> {
    /// How many operations the table holds, in any state.
    pub fn count(&self) -> usize {
        self.entries.lock().unwrap().len()
    }

    /// Gives `operation` an address that will not change, and calls `begin` to lend it to the kernel.
    ///
    /// If `begin` succeeds, exactly one packet will come. Another thread may pass that packet to
    /// [`complete`](Self::complete) even before `begin` returns, and must not have to wait for it.
    /// If `begin` fails no packet will come: the operation is dropped and the error returned.
    pub fn start(
        &self,
        operation: T,
        event: Event,
        begin: impl FnOnce(*mut T) -> io::Result<()>,
    ) -> io::Result<Ticket> {
        todo!("step 1: start")
    }

    /// Notes that the packet for `address` has come, and returns the event that it was started with.
    /// The operation stays in the table until its owner takes it.
    ///
    /// An abandoned operation is dropped now and has no event. Nor has an unknown address.
    pub fn complete(&self, address: usize) -> Option<Event> {
        todo!("step 1: complete")
    }

    /// Hands over the operation if its packet has come, and otherwise gives the ticket back.
    pub fn take(&self, ticket: Ticket) -> Result<Box<T>, Ticket> {
        todo!("step 1: take")
    }

    /// Gives up an operation, without waiting. It is dropped as soon as that is safe: now if its
    /// packet has come, and otherwise when it does.
    pub fn abandon(&self, ticket: Ticket) {
        todo!("step 2: abandon")
    }

    /// Empties the table, once every ticket has been given back.
    ///
    /// For as long as the kernel has an operation, and no longer, this calls `next_packet` for the
    /// address in the next packet. That need not be an operation's. `None` means that
    /// the caller is tired of waiting. Whatever the kernel still has then is leaked, which is safe
    /// where freeing is not.
    pub fn drain(&self, mut next_packet: impl FnMut() -> Option<usize>) {
        todo!("step 3: drain")
    }
}
