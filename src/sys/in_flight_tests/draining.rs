//! Whole lives of operations, to the drain: each is dropped as soon as that is safe, and no sooner.

use super::*;

/// Starts an operation that the kernel refuses. A stray packet then names its old address.
fn start_in_vain(case: &mut Case, port: &FakePort, id: u64) {
    use io::ErrorKind::{ConnectionReset, Interrupted, WouldBlock};
    let (kind, mut address) = (case.pick(&[ConnectionReset, WouldBlock, Interrupted]), 0);
    case.note(format_args!("start {id}, which fails with {kind:?}"));
    let dropped = port.dropped().len();
    let outcome = port.table.start(port.operation(id), event(id), |pointer| {
        address = pointer.addr();
        Err(io::Error::new(kind, "refused"))
    });
    promise!(
        outcome.is_err_and(|error| error.kind() == kind && error.to_string() == "refused")
            && port.dropped()[dropped..] == [id],
        "If `begin` fails no packet will come: the operation is dropped and the error returned."
    );
    promise_eq!(port.table.complete(address), None, "Nor has an unknown address.");
}

/// Drains with the packets in any order, and strays among them. The caller may get tired.
fn drain(case: &mut Case, port: &FakePort, lent: &mut Vec<Loan>) {
    let (mut strays, mut is_tired) = (case.pick(&[0, 1, 0, 2, 0, 3, 0, 1100]), false);
    port.table.drain(|| {
        promise!(
            !lent.is_empty() && !is_tired,
            "For as long as the kernel has an operation, and no longer, this calls \
             `next_packet` for the address in the next packet."
        );
        if strays > 0 {
            strays -= 1;
            return Some(strays % 2);
        }
        (strays, is_tired) = (case.below(2), case.one_in(10));
        case.note(format_args!("the caller is tired of waiting: {is_tired}"));
        (!is_tired).then(|| port.packet(lent.remove(case.below(lent.len()))))
    });
    promise!(is_tired || lent.is_empty(), "That need not be an operation's.");
    // A leak checker takes memory that a static points at to be in use, as this is.
    static KERNEL: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    KERNEL.lock().unwrap().extend(lent.iter().map(|loan| loan.address));
}

/// `None` means that the caller is tired of waiting. Whatever the kernel still has then is
/// leaked, which is safe where freeing is not.
#[test]
fn generated_lives_drop_each_operation_as_soon_as_that_is_safe() {
    generate(2000, |case| {
        // For each operation: its ticket if its owner has it, and its loan if the kernel has that.
        let (mut port, mut all) =
            (FakePort::default(), Vec::<(Option<Ticket>, Option<Loan>)>::new());
        while case.more(12) {
            let id = case.below(all.len() + 1);
            let Some((ticket, loan)) = all.get_mut(id) else {
                if case.one_in(3) {
                    start_in_vain(case, &port, id as u64);
                    all.push((None, None));
                    continue;
                }
                case.note(format_args!("start {id}"));
                let (ticket, loan) = port.start(id as u64);
                all.push((Some(ticket), Some(loan)));
                continue;
            };
            let sentence = match (case.below(3), ticket.take()) {
                (0, Some(own)) => {
                    case.note(format_args!("take {id}"));
                    let taken =
                        port.table.take(own).map(|it| it.id).map_err(|own| *ticket = Some(own));
                    promise_eq!(
                        taken.ok(),
                        loan.is_none().then_some(id as u64),
                        "Hands over the operation if its packet has come, and otherwise gives the ticket back."
                    );
                    "The operation stays in the table until its owner takes it."
                }
                (1, Some(own)) => {
                    case.note(format_args!("abandon {id}"));
                    port.table.abandon(own);
                    "Gives up an operation, without waiting. It is dropped as soon as that is safe: now if its \
                     packet has come, and otherwise when it does."
                }
                (_, own) => {
                    *ticket = own;
                    let Some(loan) = loan.take() else { continue };
                    case.note(format_args!("complete {id}"));
                    promise_eq!(
                        port.complete(loan),
                        ticket.is_some().then(|| event(loan.id)),
                        "Notes that the packet for `address` has come, and returns the event that it was started with."
                    );
                    "An abandoned operation is dropped now and has no event."
                }
            };
            let alive =
                all.iter().filter(|(ticket, loan)| ticket.is_some() || loan.is_some()).count();
            promise_eq!(
                (port.table.count(), port.dropped().len()),
                (alive, all.len() - alive),
                sentence
            );
        }
        all.iter_mut().filter_map(|it| it.0.take()).for_each(|ticket| port.table.abandon(ticket));
        let mut lent: Vec<_> = all.iter().filter_map(|it| it.1).collect();
        case.note("abandon the rest, and drain");
        drain(case, &port, &mut lent);
        let left = std::mem::take(&mut port.table).count();
        promise_eq!(
            (left, port.dropped().len()),
            (0, all.len() - lent.len()),
            "Empties the table, once every ticket has been given back."
        );
    });
}

/// Runs one operation to its `end`, and returns its loan if the kernel still has it.
fn live(port: &Arc<FakePort>, id: u64, end: &str) -> Option<Loan> {
    let mut operation = port.operation(id);
    operation.calls_back = Arc::downgrade(port);
    let (ticket, loan) = port.lend(operation);
    if end == "abandon" {
        port.table.abandon(ticket);
        return Some(loan);
    }
    port.complete(loan);
    if end == "complete and abandon" {
        port.table.abandon(ticket);
    } else {
        promise!(
            port.table.take(ticket).is_ok(),
            "Hands over the operation if its packet has come, and otherwise gives the ticket back."
        );
    }
    None
}

// Every operation uses the table as it is dropped, so a drop under the lock is a deadlock.
#[test]
fn generated_lives_on_two_threads_do_not_disturb_each_other() {
    generate(40, |case| {
        let ends = ["complete and take", "abandon", "complete and abandon"];
        let plans = [(); 2].map(|()| case.list(2, |case| case.pick(&ends)));
        case.note(format_args!("two threads end their operations so: {plans:?}"));
        // Only the search for every schedule preempts a thread that holds the lock.
        Explorer::new().preemptions(16).max_schedules(100).check(move || {
            let port = Arc::new(FakePort::default());
            let owners = [0, 1].map(|owner| {
                let (port, plan) = (port.clone(), plans[owner].clone());
                let lives = (1000 * owner as u64..).zip(plan);
                thread::spawn(move || lives.filter_map(|(id, end)| live(&port, id, end)).collect())
            });
            let mut lent = owners.map(|owner| -> Vec<Loan> { owner.join().unwrap() }).concat();
            port.table.drain(|| {
                let last = lent.pop().expect("it waits, though the kernel has no operation");
                // Meanwhile some other thread collects a packet.
                if let Some(loan) = lent.pop() {
                    port.complete(loan);
                }
                Some(port.packet(last))
            });
            promise_eq!(
                port.dropped().len(),
                plans.concat().len(),
                "Empties the table, once every ticket has been given back."
            );
        });
    });
}
