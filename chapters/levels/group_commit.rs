//! Chapter 9: after a sync, `last` has moved on.

use strandline::explore::Mutex;
use strandline::explore::atomic::{AtomicU32, Ordering::SeqCst};

use crate::page::Level;
use crate::play::{Body, run, schedules, share};

pub const LEVEL: Level = Level {
    role: "the scheduler",
    title: "Durable too soon",
    goal: "A has staged record 1, and now syncs for everybody. B stages record 2, and \
           acknowledges it if it is durable. Get it acknowledged while it is not on the disk.",
    cure: "The leader declares durable only what it took before the sync began.",
    broken: || schedules(|| scenario(lead)),
    mended: || schedules(|| scenario(mended_lead)),
};

#[derive(Debug)]
struct Records {
    last: u32,
    durable: u32,
}

struct Wal {
    state: Mutex<Records>,
    on_disk: AtomicU32,
}

fn lead(wal: &Wal) {
    let batch = wal.state.lock().unwrap().last;
    wal.on_disk.store(batch, SeqCst); // The sync.
    let mut state = wal.state.lock().unwrap();
    state.durable = state.last;
}

fn mended_lead(wal: &Wal) {
    let batch = wal.state.lock().unwrap().last;
    wal.on_disk.store(batch, SeqCst); // The sync.
    let mut state = wal.state.lock().unwrap();
    state.durable = batch;
}

fn append(wal: &Wal) {
    wal.state.lock().unwrap().last = 2;
    if wal.state.lock().unwrap().durable == 2 {
        let is_safe = wal.on_disk.load(SeqCst) == 2;
        assert!(is_safe, "record 2 is only in memory");
    }
}

fn scenario(lead: Body<Wal>) {
    let state = Mutex::new(Records { last: 1, durable: 0 });
    let wal = share!(Wal { state, on_disk: AtomicU32::new(0) }; state, on_disk);
    run(&wal, &[("thread A", lead), ("thread B", append)]);
}
