//! The contract of [`InFlight`], against a fake completion port.

use std::collections::BTreeSet;
use std::io;
use std::sync::{Arc, Mutex, Weak};

use super::{Event, InFlight, Ready, Ticket};
use crate::contract::{Case, generate, promise, promise_eq};
use crate::explore::{Explorer, check};
use crate::sync::thread;

/// A table, and a kernel that does no I/O and only keeps accounts of what it has been lent.
#[derive(Default)]
struct FakePort {
    table: InFlight<Operation>,
    accounts: Arc<Mutex<Accounts>>,
}

#[derive(Default)]
struct Accounts {
    /// The operations that the kernel may still write to.
    lent: BTreeSet<u64>,
    dropped: Vec<u64>,
    dropped_while_lent: Vec<u64>,
}

struct Operation {
    id: u64,
    accounts: Arc<Mutex<Accounts>>,
    /// A port whose table this operation uses as it is dropped.
    calls_back: Weak<FakePort>,
}

impl Drop for Operation {
    fn drop(&mut self) {
        if let Some(port) = self.calls_back.upgrade() {
            port.table.count();
        }
        let mut accounts = self.accounts.lock().unwrap();
        accounts.dropped.push(self.id);
        if accounts.lent.contains(&self.id) {
            accounts.dropped_while_lent.push(self.id);
        }
    }
}

/// What the kernel knows of an operation.
#[derive(Clone, Copy)]
struct Loan {
    id: u64,
    address: usize,
}

/// Operations may share a socket, and even an event.
fn event(id: u64) -> Event {
    Event { token: id / 2 % 3, ready: [Ready::WRITABLE, Ready::READABLE][id as usize % 2] }
}

impl FakePort {
    fn operation(&self, id: u64) -> Operation {
        Operation { id, accounts: self.accounts.clone(), calls_back: Weak::new() }
    }

    fn start(&self, id: u64) -> (Ticket, Loan) {
        self.lend(self.operation(id))
    }

    fn lend(&self, operation: Operation) -> (Ticket, Loan) {
        let (id, mut address) = (operation.id, None);
        let ticket = self.table.start(operation, event(id), |pointer| {
            self.accounts.lock().unwrap().lent.insert(id);
            address = Some(pointer.addr());
            Ok(())
        });
        (ticket.unwrap(), Loan { id, address: address.expect("`begin` was never called") })
    }

    /// Ends the loan, and returns the address in its packet.
    fn packet(&self, loan: Loan) -> usize {
        self.accounts.lock().unwrap().lent.remove(&loan.id);
        loan.address
    }

    fn complete(&self, loan: Loan) -> Option<Event> {
        self.table.complete(self.packet(loan))
    }

    /// The operations dropped so far, none of which the kernel may have had at the time.
    #[track_caller]
    fn dropped(&self) -> Vec<u64> {
        let accounts = self.accounts.lock().unwrap();
        let (dropped, too_soon) = (accounts.dropped.clone(), accounts.dropped_while_lent.clone());
        drop(accounts);
        assert!(
            too_soon.is_empty(),
            "freed while the kernel could still write to it: {too_soon:?}"
        );
        dropped
    }
}

fn refuse(_: *mut Operation) -> io::Result<()> {
    Err(io::ErrorKind::ConnectionReset.into())
}

mod lending {
    use super::*;

    #[test]
    fn an_operation_comes_back_only_after_its_packet() {
        let port = FakePort::default();
        let (ticket, loan) = port.start(1);
        let ticket = port.table.take(ticket).err().expect("taken while the kernel had it");
        assert_eq!(port.complete(loan), Some(event(1)));
        assert_eq!((port.table.count(), port.dropped()), (1, vec![]));
        assert_eq!(port.table.take(ticket).unwrap().id, 1);
        assert_eq!((port.table.count(), port.dropped()), (0, vec![1]));
    }

    /// Gives `operation` an address that will not change, and calls `begin` to lend it to the
    /// kernel.
    #[test]
    fn operations_stay_where_the_kernel_was_told_and_may_end_in_any_order() {
        let port = FakePort::default();
        let mut started: Vec<_> = (0..200).map(|id| port.start(id)).collect();
        started.sort_by_key(|(_, loan)| loan.id * 77 % 200);
        for (ticket, loan) in started {
            assert_eq!(port.complete(loan), Some(event(loan.id)));
            let operation = port.table.take(ticket).unwrap();
            assert_eq!((operation.id, (&raw const *operation).addr()), (loan.id, loan.address));
        }
        assert_eq!(port.dropped().len(), 200);
    }

    /// If `begin` fails no packet will come: the operation is dropped and the error returned.
    #[test]
    fn an_operation_that_is_refused_is_dropped_at_once() {
        let port = FakePort::default();
        let error = port.table.start(port.operation(1), event(1), refuse).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::ConnectionReset);
        assert_eq!((port.table.count(), port.dropped()), (0, vec![1]));
    }

    /// Nor has an unknown address.
    #[test]
    fn an_unknown_address_has_no_event() {
        let port = FakePort::default();
        let (_ticket, loan) = port.start(1);
        assert_eq!(port.table.complete(loan.address + 1), None);
        assert_eq!((port.table.count(), port.dropped()), (1, vec![]));
    }

    /// If `begin` succeeds, exactly one packet will come. Another thread may pass that packet to
    /// `complete` even before `begin` returns, and must not have to wait for it.
    #[test]
    fn a_packet_may_be_handled_before_begin_returns() {
        check(|| {
            let port = Arc::new(FakePort::default());
            let ticket = port.table.start(port.operation(1), event(1), |pointer| {
                let (port, address) = (port.clone(), pointer.addr());
                let poller = thread::spawn(move || port.table.complete(address));
                assert_eq!(poller.join().unwrap(), Some(event(1)), "the packet was not recognised");
                Ok(())
            });
            assert_eq!(port.table.take(ticket.unwrap()).unwrap().id, 1);
        });
    }
}

mod abandoning {
    use super::*;

    /// An abandoned operation is dropped now and has no event.
    #[test]
    fn an_abandoned_operation_lives_until_its_packet_and_has_no_event() {
        let port = FakePort::default();
        let (ticket, loan) = port.start(1);
        port.table.abandon(ticket);
        assert_eq!((port.dropped(), port.table.count()), (vec![], 1));
        assert_eq!(port.complete(loan), None);
        assert_eq!((port.dropped(), port.table.count()), (vec![1], 0));
    }

    /// The owner tries to take its operation so many times, and then it may abandon it.
    fn race_with_the_packet(takes: usize, abandons: bool) {
        let port = Arc::new(FakePort::default());
        let mut operation = port.operation(1);
        operation.calls_back = Arc::downgrade(&port);
        let (ticket, loan) = port.lend(operation);
        let theirs = port.clone();
        let poller = thread::spawn(move || theirs.complete(loan));
        let mut ticket = (0..takes).try_fold(ticket, |ticket, _| port.table.take(ticket).err());
        if let Some(ticket) = ticket.take_if(|_| abandons) {
            port.table.abandon(ticket);
        }
        let reported = poller.join().unwrap();
        promise!(
            abandons || reported == Some(event(1)),
            "Notes that the packet for `address` has come, and returns the event that it was started with."
        );
        promise!(
            ticket.is_none_or(|ticket| port.table.take(ticket).is_ok()),
            "Hands over the operation if its packet has come, and otherwise gives the ticket back."
        );
        promise_eq!(
            (port.dropped(), port.table.count()),
            (vec![1], 0),
            "It is dropped as soon as that is safe: now if its packet has come, and otherwise when it does."
        );
    }

    /// No operation is dropped under the table's lock: its `Drop` may be slow, or use the table.
    #[test]
    fn however_the_owner_and_the_packet_race_the_operation_is_dropped_after_both() {
        for takes in 0..3 {
            for abandons in [false, true] {
                check(move || race_with_the_packet(takes, abandons));
            }
        }
    }

    #[test]
    fn no_operation_is_dropped_under_the_lock() {
        check(|| {
            let port = Arc::new(FakePort::default());
            let calling_back = |id| {
                let mut operation = port.operation(id);
                operation.calls_back = Arc::downgrade(&port);
                operation
            };
            port.table.start(calling_back(1), event(1), refuse).unwrap_err();
            let (ticket, loan) = port.lend(calling_back(2));
            port.table.abandon(ticket);
            port.complete(loan);
            let (ticket, loan) = port.lend(calling_back(3));
            port.complete(loan);
            port.table.abandon(ticket);
            assert_eq!(port.dropped(), [1, 2, 3]);
        });
    }
}

mod draining;
