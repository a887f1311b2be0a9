//! The buffers that a thread lends to each session in turn (chapter 15).
//!
//! A thread runs one turn at a time, so one set of buffers serves all its sessions. That is why an
//! idle session costs a few hundred bytes, and why a steady echo allocates nothing.

use std::cell::{Cell, RefCell};
use std::mem;

use super::input::FRONT;
use super::stats::Tally;
use crate::net::outgoing::Output;
use crate::sync::Arc;
use crate::sys::simulated::is_simulated;

/// The most that one turn reads.
const READ_SIZE: usize = 512 << 10;
/// A simulated socket holds less, and a simulation starts its workers thousands of times.
const SIMULATED_READ_SIZE: usize = 64 << 10;

thread_local! {
    static BUFFERS: Cell<Option<Box<Buffers>>> = const { Cell::new(None) };
    /// The address of the session whose output is in `ON_LOAN`, or zero. It is only compared.
    static BORROWER: Cell<usize> = const { Cell::new(0) };
    /// A turn's output and its count of frames, while handles may add to them.
    static ON_LOAN: RefCell<(Output, usize)> = const { RefCell::new((Output::new(), 0)) };
}

pub(crate) struct Buffers {
    /// Space for a session's leftovers, then space to read into.
    pub(super) input: Box<[u8]>,
    /// What a transport makes of the input.
    pub(super) plain: Vec<u8>,
    pub(super) unwritten: Unwritten,
}

/// What one turn has sent and not yet written.
pub(super) struct Unwritten {
    /// What the codec has encoded.
    pub output: Output,
    pub frames: usize,
    /// Where a transport writes. It is empty between calls.
    pub wire: Output,
    /// A frame is being answered, and the answer starts at this place in `output`.
    pub is_answering: bool,
    answer_start: usize,
    /// How many bytes of replies have been sent since the last write.
    pub replies: usize,
    /// `on_open` is running, and what it sends goes ahead of the outbox.
    pub is_greeting: bool,
    /// Where the thread counts frames, if it is one of the service's workers.
    pub tally: Option<Arc<Tally>>,
}

impl Buffers {
    #[cold]
    fn new(tally: Option<Arc<Tally>>) -> Box<Self> {
        let unwritten = Unwritten {
            output: Output::new(),
            frames: 0,
            wire: Output::new(),
            is_answering: false,
            answer_start: 0,
            replies: 0,
            is_greeting: false,
            tally,
        };
        let room = if is_simulated() { SIMULATED_READ_SIZE } else { READ_SIZE };
        Box::new(Self { input: vec![0; FRONT + room].into(), plain: vec![], unwritten })
    }

    /// Makes this thread's buffers.
    pub fn install(tally: Arc<Tally>) {
        BUFFERS.set(Some(Self::new(Some(tally))));
    }

    /// Takes this thread's buffers. A thread that a user has added to a context gets some here.
    #[inline(always)]
    pub(super) fn take() -> Box<Self> {
        BUFFERS.take().unwrap_or_else(|| Self::new(None))
    }

    #[inline(always)]
    pub(super) fn put_back(self: Box<Self>) {
        BUFFERS.replace(Some(self));
    }
}

impl Unwritten {
    #[inline]
    pub fn begin_answer(&mut self) {
        (self.is_answering, self.answer_start) = (true, self.output.len());
    }

    pub fn end_answer(&mut self) {
        self.count_answer();
        self.is_answering = false;
    }

    /// Counts the answer so far among the replies. It goes on at the start of an emptied `output`.
    pub fn count_answer(&mut self) {
        if self.is_answering {
            self.replies += self.output.len() - mem::take(&mut self.answer_start);
        }
    }

    /// Makes what a transport has written the output, which is empty. Its answer has been counted.
    pub fn take_wire(&mut self) {
        mem::swap(self.output.bytes(), self.wire.bytes());
        self.answer_start = self.output.len();
    }

    /// Forgets the output, none of which has to wait.
    #[inline]
    pub fn clear(&mut self) {
        self.output.clear();
        (self.answer_start, self.replies) = (0, 0);
    }

    /// Lets `add` append `frames` frames that are no part of the answer.
    #[inline]
    pub fn add_unasked(&mut self, frames: usize, add: impl FnOnce(&mut Vec<u8>)) {
        let before = self.output.len();
        add(self.output.bytes());
        self.frames += frames;
        self.answer_start += self.output.len() - before;
    }

    /// Runs `code`, during which [`with_loan`] finds the output under the session's `address`.
    pub fn lend<R>(&mut self, address: usize, code: impl FnOnce() -> R) -> R {
        /// Takes the output back, also in a panic.
        struct Loan<'a>(&'a mut Unwritten);

        impl Drop for Loan<'_> {
            fn drop(&mut self) {
                self.0.swap_with_loan(0);
            }
        }

        self.swap_with_loan(address);
        let _loan = Loan(self);
        code()
    }

    fn swap_with_loan(&mut self, borrower: usize) {
        BORROWER.set(borrower);
        ON_LOAN.with_borrow_mut(|(output, frames)| {
            mem::swap(output, &mut self.output);
            mem::swap(frames, &mut self.frames);
        });
    }
}

/// Calls `add` with the output and its count of frames, if the session at `address` has lent them.
#[inline]
pub(super) fn with_loan<R>(
    address: usize,
    add: impl FnOnce(&mut Output, &mut usize) -> R,
) -> Option<R> {
    if BORROWER.get() != address {
        return None;
    }
    // They are in use only if a codec sends from within `encode`.
    ON_LOAN.with(|loan| {
        let (output, frames) = &mut *loan.try_borrow_mut().ok()?;
        Some(add(output, frames))
    })
}
