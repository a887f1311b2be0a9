//! Keeps operations alive while the kernel works on them (chapter 11).
//!
//! A completion port is given the address of an operation, uses that memory for as long as it likes,
//! and then hands the address back in a packet. Neither cancelling nor closing the socket shortens
//! the loan: they only make the packet come sooner.
//!
//! Invariant: from `start` until its packet has been seen, an operation is neither moved nor dropped.
//!
//! Only Windows needs this table, but it makes no system call, so it is tested everywhere.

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

// ANCHOR: entry
struct Entry<T> {
    /// Boxed, so that it stays where it is when the map rearranges itself.
    operation: Box<T>,
    state: State,
}
// ANCHOR_END: entry

// ANCHOR: state
enum State {
    /// The kernel has it, and its owner is to get this event when it is back.
    Running(Event),
    /// The kernel has it, and its owner has gone.
    Abandoned,
    /// It is back, and its owner has yet to take it.
    Finished,
}
// ANCHOR_END: state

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
    // ANCHOR: start
    pub fn start(
        &self,
        operation: T,
        event: Event,
        begin: impl FnOnce(*mut T) -> io::Result<()>,
    ) -> io::Result<Ticket> {
        let entry = Entry { operation: Box::new(operation), state: State::Running(event) };
        let address = (&raw const *entry.operation).addr();
        let mut entries = self.entries.lock().unwrap();
        let pointer = &raw mut *entries.entry(address).or_insert(entry).operation;
        drop(entries);
        if let Err(error) = begin(pointer) {
            let _refused = self.entries.lock().unwrap().remove(&address);
            return Err(error);
        }
        Ok(Ticket(address))
    }
    // ANCHOR_END: start

    /// Notes that the packet for `address` has come, and returns the event that it was started with.
    /// The operation stays in the table until its owner takes it.
    ///
    /// An abandoned operation is dropped now and has no event. Nor has an unknown address.
    // ANCHOR: complete
    pub fn complete(&self, address: usize) -> Option<Event> {
        let mut entries = self.entries.lock().unwrap();
        match mem::replace(&mut entries.get_mut(&address)?.state, State::Finished) {
            State::Running(event) => Some(event),
            State::Finished => None,
            State::Abandoned => {
                let _abandoned = entries.remove(&address);
                drop(entries);
                None
            }
        }
    }
    // ANCHOR_END: complete

    /// Hands over the operation if its packet has come, and otherwise gives the ticket back.
    // ANCHOR: take
    pub fn take(&self, ticket: Ticket) -> Result<Box<T>, Ticket> {
        let mut entries = self.entries.lock().unwrap();
        match entries[&ticket.0].state {
            State::Finished => entries.remove(&ticket.0).map(|entry| entry.operation).ok_or(ticket),
            State::Running(_) | State::Abandoned => Err(ticket),
        }
    }
    // ANCHOR_END: take

    /// Gives up an operation, without waiting. It is dropped as soon as that is safe: now if its
    /// packet has come, and otherwise when it does.
    // ANCHOR: abandon
    pub fn abandon(&self, ticket: Ticket) {
        let mut entries = self.entries.lock().unwrap();
        let entry = entries.get_mut(&ticket.0).expect("a ticket's operation is in the table");
        if let State::Finished = mem::replace(&mut entry.state, State::Abandoned) {
            let _finished = entries.remove(&ticket.0);
            drop(entries);
        }
    }
    // ANCHOR_END: abandon

    /// Empties the table, once every ticket has been given back.
    ///
    /// For as long as the kernel has an operation, and no longer, this calls `next_packet` for the
    /// address in the next packet. That need not be an operation's. `None` means that
    /// the caller is tired of waiting. Whatever the kernel still has then is leaked, which is safe
    /// where freeing is not.
    // ANCHOR: drain
    pub fn drain(&self, mut next_packet: impl FnMut() -> Option<usize>) {
        while self.count() > 0
            && let Some(address) = next_packet()
        {
            self.complete(address);
        }
        let unreturned = mem::take(&mut *self.entries.lock().unwrap());
        unreturned.into_values().for_each(mem::forget);
    }
    // ANCHOR_END: drain
}
