//! Where a codec writes, and where a turn's replies gather (chapter 14).
//!
//! A large reply is often a piece of what was just read: an echo, or a relayed payload. Such a piece
//! is borrowed instead of copied. The output notes where it lies in the turn's input, and the write
//! picks it up from there.
//!
//! Invariant: an output that has borrowed slices is written or copied before its input goes away.

use std::mem;
use std::ops::Range;

/// Below this size, a copy is cheaper than one more slice for the kernel.
const LEAST_BORROWED: usize = 8 << 10;
/// After this many borrowed slices the rest is copied, so that one gathered write can take it all.
const MOST_BORROWED: usize = 32;
/// The most pieces that an output can be in.
pub(crate) const MOST_PIECES: usize = 2 * MOST_BORROWED + 1;
/// The most memory that an empty output keeps.
const MOST_KEPT: usize = 1 << 20;

/// The bytes that a [`Codec`](crate::net::Codec) has encoded.
///
/// ```
/// use strandline::net::Output;
///
/// fn encode_with_nul(frame: &[u8], output: &mut Output) {
///     output.put(frame);
///     output.put(&[0]);
/// }
/// ```
#[derive(Debug)]
pub struct Output {
    copied: Vec<u8>,
    borrowed: Vec<BorrowedSlice>,
    borrowed_len: usize,
    /// The addresses of the turn's input. They are only compared, never followed.
    input: Range<usize>,
}

#[derive(Debug)]
struct BorrowedSlice {
    /// How many of the copied bytes go before it.
    after: usize,
    in_input: Range<usize>,
}

impl Output {
    /// Appends `bytes`.
    #[inline]
    pub fn put(&mut self, bytes: &[u8]) {
        if bytes.len() >= LEAST_BORROWED && self.input.contains(&bytes.as_ptr().addr()) {
            self.put_borrowed(bytes);
        } else {
            self.copied.extend_from_slice(bytes);
        }
    }

    #[inline(never)]
    fn put_borrowed(&mut self, bytes: &[u8]) {
        if self.borrowed.len() == MOST_BORROWED {
            return self.copied.extend_from_slice(bytes);
        }
        let (after, start) = (self.copied.len(), bytes.as_ptr().addr() - self.input.start);
        self.borrowed.push(BorrowedSlice { after, in_input: start..start + bytes.len() });
        self.borrowed_len += bytes.len();
    }

    /// An output that copies everything.
    pub(crate) const fn new() -> Self {
        Self { copied: Vec::new(), borrowed: Vec::new(), borrowed_len: 0, input: 0..0 }
    }

    /// Lets this output, which has borrowed nothing, borrow from `input`.
    #[inline]
    pub(crate) fn borrow_from(&mut self, input: &[u8]) {
        self.input = input.as_ptr().addr()..input.as_ptr().addr() + input.len();
    }

    /// Calls `write`. If that panics, what it wrote is taken out again: half a frame would make
    /// nonsense of whatever came next.
    #[inline(always)]
    pub(crate) fn put_whole(&mut self, write: impl FnOnce(&mut Self)) {
        struct Undo<'a>(&'a mut Output, usize);

        impl Drop for Undo<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.truncate(self.1);
            }
        }

        let len = self.len();
        let undo = Undo(self, len);
        write(undo.0);
        mem::forget(undo);
    }

    /// Goes back to the length `len`, which it has had.
    #[cold]
    fn truncate(&mut self, len: usize) {
        while let Some(last) = self.borrowed.last()
            && last.after + self.borrowed_len > len
        {
            self.borrowed_len -= last.in_input.len();
            self.borrowed.pop();
        }
        self.copied.truncate(len - self.borrowed_len);
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.copied.len() + self.borrowed_len
    }

    /// Everything, if it is in one piece.
    #[inline]
    pub(crate) fn whole(&self) -> Option<&[u8]> {
        self.borrowed.is_empty().then_some(&self.copied)
    }

    /// Everything, in order. `input` is what was given to [`borrow_from`](Self::borrow_from).
    pub(crate) fn pieces<'a>(&'a self, input: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let last = &self.copied[self.borrowed.last().map_or(0, |slice| slice.after)..];
        let mut from = 0;
        let pairs = self.borrowed.iter().flat_map(move |slice| {
            let copied = &self.copied[mem::replace(&mut from, slice.after)..slice.after];
            [copied, &input[slice.in_input.clone()]]
        });
        pairs.chain([last]).filter(|piece| !piece.is_empty())
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.copied.clear();
        if self.copied.capacity() > MOST_KEPT {
            self.copied.shrink_to(MOST_KEPT);
        }
        self.borrowed.clear();
        self.borrowed_len = 0;
    }

    /// The copied bytes, to be added to. They are all of an output that was never given an input.
    pub(crate) fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.copied
    }
}
