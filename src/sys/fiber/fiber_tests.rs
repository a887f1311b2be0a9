//! Both kinds of fiber keep the same promises.

use std::cell::Cell;
use std::sync::mpsc::{self, Sender};
use std::{panic, thread};

use super::{Fiber, Kind, parked};

struct SaysGoodbye(Sender<String>);

impl Drop for SaysGoodbye {
    fn drop(&mut self) {
        self.0.send("dropped".into()).unwrap();
    }
}

thread_local! {
    static COUNT: Cell<u32> = const { Cell::new(0) };
    static LAST_WORD: Cell<Option<SaysGoodbye>> = const { Cell::new(None) };
}

#[test]
fn a_fiber_runs_only_in_its_turn_and_is_a_thread_of_its_own_to_the_end() {
    for host in [Fiber::host(), Fiber(Kind::Parked(parked::Context::host()))] {
        let (log, logged) = mpsc::channel();
        let (theirs, successor) = (host.clone(), host.clone());
        let body = move |me: Fiber| {
            LAST_WORD.set(Some(SaysGoodbye(log.clone())));
            for _ in 0..2 {
                assert!(panic::catch_unwind(|| panic::resume_unwind(Box::new(()))).is_err());
                let (thread, count) = (thread::current(), COUNT.replace(COUNT.get() + 1));
                log.send(format!("{} {count}", thread.name().unwrap())).unwrap();
                me.switch_to(&theirs);
            }
        };
        let (fiber, _) = host.spawn("ada".into(), body, || successor).unwrap();
        COUNT.set(7);
        for expected in ["ada 0", "ada 1", "dropped"] {
            assert!(logged.try_recv().is_err());
            host.switch_to(&fiber);
            assert_eq!((logged.try_recv().unwrap().as_str(), COUNT.get()), (expected, 7));
        }
    }
}
