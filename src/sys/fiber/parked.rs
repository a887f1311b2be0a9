//! Fibers that work anywhere: whoever does not have the turn is parked.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle, Thread};

#[derive(Default)]
pub(super) struct Context {
    /// Release and acquire pass on, with the turn, all that was done in the last one.
    has_turn: AtomicBool,
    thread: OnceLock<Thread>,
    handle: Mutex<Option<JoinHandle<()>>>,
    /// The thread that has given it the turn, if that has nothing left to do but end.
    reaper: Mutex<Option<JoinHandle<()>>>,
}

impl Context {
    pub fn host() -> Arc<Self> {
        Arc::new(Self { thread: thread::current().into(), ..Self::default() })
    }

    pub fn spawn(
        &self,
        builder: thread::Builder,
        body: Box<dyn FnOnce(Arc<Self>) + Send>,
        successor: Box<dyn FnOnce() -> Arc<Self> + Send>,
    ) -> io::Result<(Arc<Self>, Thread)> {
        let context = Arc::new(Self::default());
        let me = Arc::clone(&context);
        let handle = builder.spawn(move || {
            me.await_turn();
            body(Arc::clone(&me));
            // Only a join can tell when the thread-locals are gone, so another thread waits for it.
            let mut slot = me.handle.lock().unwrap();
            let (handle, me) = (slot.take().expect("it is set before any turn"), Arc::clone(&me));
            *slot = Some(thread::spawn(move || {
                let _ = handle.join();
                let next = successor();
                *next.reaper.lock().unwrap() = me.handle.lock().unwrap().take();
                next.give_turn();
            }));
        })?;
        let thread = context.thread.get_or_init(|| handle.thread().clone()).clone();
        *context.handle.lock().unwrap() = Some(handle);
        Ok((context, thread))
    }

    pub fn switch_to(&self, next: &Self) {
        next.give_turn();
        self.await_turn();
    }

    fn give_turn(&self) {
        self.has_turn.store(true, Release);
        self.thread.wait().unpark();
    }

    fn await_turn(&self) {
        while !self.has_turn.swap(false, Acquire) {
            thread::park();
        }
        // So no thread outlives a run that has ended.
        let _ = self.reaper.lock().unwrap().take().map(JoinHandle::join);
    }
}
