//! Outer a job to the session whose input caused it (chapter 16).
//!
//! A post returns at once, so a client could feed a queue faster than it drains. Each posted job
//! therefore carries a permit, which is charged to the session whose turn it is until the job has
//! run. A session that has too much charged to it is not read.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use crate::sync::Arc;

/// What queueing anything is taken to cost, besides its bytes.
const OVERHEAD: usize = 128;
/// What a job posts is charged to the same session, but only this many times in a row. A job that
/// posts itself for ever would otherwise keep its session from ever finishing.
const MOST_HOPS: u8 = 8;

thread_local! {
    static CAUSE: Cause = const {
        let (account, hops) = (Cell::new(ManuallyDrop::new(None)), Cell::new(0));
        Cause { account, hops, frame: Cell::new(NO_FRAME), has_charged: Cell::new(false) }
    };
}

/// What has led to the code that a thread is running.
struct Cause {
    /// Whom it works for. That is nobody again before the thread ends, so this needs no destructor,
    /// which would cost a test at each use.
    account: Cell<ManuallyDrop<Option<Arc<dyn Account>>>>,
    /// How many jobs have posted each other on the way.
    hops: Cell<u8>,
    /// The length of the frame, or `NO_FRAME`.
    frame: Cell<usize>,
    has_charged: Cell<bool>,
}

const NO_FRAME: usize = usize::MAX;

/// Somebody whom permits can be charged to.
pub(crate) trait Account: Send + Sync {
    fn charge(&self, cost: usize);
    fn refund(self: Arc<Self>, cost: usize);
}

/// A charge that is refunded on drop. Never drop one under a mailbox's or a context's lock: it may
/// wake its session.
pub(crate) struct Permit {
    account: Option<Arc<dyn Account>>,
    hops: u8,
    frame: usize,
    cost: usize,
}

impl Permit {
    /// Begins a session's turn. The permits that this thread issues are charged to `account`.
    #[inline(always)]
    pub fn begin_turn(account: Arc<dyn Account>) {
        drop(swap_account(Some(account)));
        CAUSE.with(|cause| cause.has_charged.set(false));
    }

    #[inline(always)]
    pub fn end_turn() {
        CAUSE.with(|cause| cause.frame.set(NO_FRAME));
        drop(swap_account(None));
    }

    /// Notes that the rest of this turn answers a frame of `len` bytes.
    #[inline]
    pub fn answering(len: usize) {
        CAUSE.with(|cause| cause.frame.set(len));
    }

    /// Whether this thread has charged anybody since its turn began.
    #[inline]
    pub fn has_charged() -> bool {
        CAUSE.with(|cause| cause.has_charged.get())
    }

    /// The address of the account whose frame led to the code that is running. It is for comparing.
    pub fn answers_to() -> Option<usize> {
        (frame() != NO_FRAME).then(|| with_account(address_of))?
    }

    /// Whether a frame of the account at `address` has led to this permit.
    pub fn is_answer_to(&self, address: usize) -> bool {
        self.frame != NO_FRAME && self.account.as_ref().map(address_of) == Some(address)
    }

    /// A permit for a job whose closure takes `bytes`. What it has on the heap cannot be seen, so it
    /// is taken to hold a copy of the frame. Outside a session's turn it is charged to nobody.
    pub fn issue(bytes: usize) -> Self {
        Self::issue_exactly(bytes + Self::frame_len())
    }

    /// The length of the frame that led to the code that is running, or zero.
    pub fn frame_len() -> usize {
        Some(frame()).filter(|&len| len != NO_FRAME).unwrap_or(0)
    }

    /// A permit for work that is known to hold `bytes`.
    pub fn issue_exactly(bytes: usize) -> Self {
        let (account, cost) = (current(), bytes + OVERHEAD);
        if let Some(account) = &account {
            account.charge(cost);
            CAUSE.with(|cause| cause.has_charged.set(true));
        }
        Self { account, hops: CAUSE.with(|cause| cause.hops.get()), frame: frame(), cost }
    }

    pub fn is_charged(&self) -> bool {
        self.account.is_some()
    }

    /// Runs the job that this permit was issued for. What it posts is charged to the same account, or
    /// if it has none, to the session in whose turn it runs.
    pub fn run(self, job: impl FnOnce()) {
        let _outer = match self.account.clone().or_else(current) {
            Some(account) if self.hops < MOST_HOPS => {
                Outer::replace(Some(account), self.hops + 1, self.frame)
            }
            _ => Outer::replace(None, self.hops, NO_FRAME),
        };
        job();
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some(account) = self.account.take() {
            account.refund(self.cost);
        }
    }
}

fn address_of(account: &Arc<dyn Account>) -> usize {
    Arc::as_ptr(account).addr()
}

#[inline]
fn swap_account(account: Option<Arc<dyn Account>>) -> Option<Arc<dyn Account>> {
    ManuallyDrop::into_inner(CAUSE.with(|cause| cause.account.replace(ManuallyDrop::new(account))))
}

fn with_account<R>(look: impl FnOnce(&Arc<dyn Account>) -> R) -> Option<R> {
    let account = swap_account(None);
    let seen = account.as_ref().map(look);
    swap_account(account);
    seen
}

fn frame() -> usize {
    CAUSE.with(|cause| cause.frame.get())
}

fn current() -> Option<Arc<dyn Account>> {
    with_account(Arc::clone)
}

/// What the thread's account, hops and frame were before. They are put back on drop, also in a panic.
struct Outer(Option<Arc<dyn Account>>, u8, usize);

impl Outer {
    fn replace(account: Option<Arc<dyn Account>>, hops: u8, frame: usize) -> Self {
        let (hops, frame) =
            CAUSE.with(|cause| (cause.hops.replace(hops), cause.frame.replace(frame)));
        Self(swap_account(account), hops, frame)
    }
}

impl Drop for Outer {
    fn drop(&mut self) {
        CAUSE.with(|cause| (cause.hops.set(self.1), cause.frame.set(self.2)));
        drop(swap_account(self.0.take()));
    }
}
