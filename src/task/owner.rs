//! The owner of a context's tasks, and which owner is current on this thread (chapter 23).
//!
//! Invariant: a task is in its owner's table until its future has been dropped. So no waker is ever
//! the last to hold a future, and a wake-up never runs a destructor.

use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::PanicHook;
use crate::io::{IoContext, Tenant, WeakContext};
use crate::sync::{Arc, Mutex};

thread_local! {
    static CURRENT: RefCell<Option<Arc<Owner>>> = const { RefCell::new(None) };
}

/// A task, as its owner and its context see it.
pub(super) trait Owned: Send + Sync {
    /// Polls it once.
    fn run(self: Arc<Self>);
    /// Drops its future, or has the poll that is under way drop it.
    fn end(&self);
}

pub(super) struct Owner {
    /// Weak, because the context holds its owner.
    pub context: WeakContext,
    pub panics: PanicHook,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    tasks: BTreeMap<u64, Arc<dyn Owned>>,
    next_id: u64,
    /// The context has ended, and tasks are dropped as they come.
    is_evicted: bool,
    /// Some thread is in the loop that drops them.
    is_draining: bool,
}

impl Owner {
    pub fn of(context: &IoContext) -> Arc<Self> {
        context.tenant(|| {
            let (context, panics) = (context.downgrade(), context.panic_hook().clone());
            Arc::new(Self { context, panics, table: Mutex::default() })
        })
    }

    /// The owner of the task that this thread is polling or dropping.
    pub fn current() -> Option<Arc<Self>> {
        CURRENT.with_borrow(Option::clone)
    }

    #[track_caller]
    pub fn expect_current() -> Arc<Self> {
        Self::current()
            .expect("this works only in a task: start one with IoContext::spawn or task::block_on")
    }

    /// Runs a user's `code` where `sleep` and `spawn` can find this owner.
    #[inline]
    pub fn enter<R>(self: &Arc<Self>, code: impl FnOnce() -> R) -> R {
        /// The owner that was current before. It is put back on drop, also in a panic.
        struct Outer(Option<Arc<Owner>>);
        impl Drop for Outer {
            #[inline]
            fn drop(&mut self) {
                drop(CURRENT.replace(self.0.take()));
            }
        }
        let _outer = Outer(CURRENT.replace(Some(Arc::clone(self))));
        code()
    }

    /// Keeps the task that `make` makes of a new id, and counts it as the context's work.
    pub fn adopt<T: Owned + 'static>(self: &Arc<Self>, make: impl FnOnce(u64) -> T) -> Arc<T> {
        self.context.upgrade().inspect(IoContext::add_guard);
        let mut table = self.table.lock().unwrap();
        let (id, is_evicted) = (table.next_id, table.is_evicted);
        let task = Arc::new(make(id));
        table.next_id += 1;
        table.tasks.insert(id, task.clone());
        drop(table);
        if is_evicted {
            Arc::clone(self).evict();
        }
        task
    }

    /// Forgets a task whose future has been dropped.
    pub fn release(&self, id: u64) {
        self.table.lock().unwrap().tasks.remove(&id);
        self.context.upgrade().inspect(IoContext::remove_guard);
    }
}

impl Tenant for Owner {
    // ANCHOR: evict
    fn evict(self: Arc<Self>) {
        let mut table = self.table.lock().unwrap();
        table.is_evicted = true;
        // A destructor may spawn a task. That is left for the loop, so the stack does not grow.
        if std::mem::replace(&mut table.is_draining, true) {
            return;
        }
        while let Some((_, task)) = table.tasks.pop_first() {
            drop(table);
            task.end();
            table = self.table.lock().unwrap();
        }
        table.is_draining = false;
    }
    // ANCHOR_END: evict
}
