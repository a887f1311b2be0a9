//! A session's one output queue: its own bytes, shared buffers and reserved places (chapter 14).
//!
//! ```text
//! socket <- [own][shared][own] [place][sent after it] [place][sent after it]
//!           ready              waiting for deferred replies
//! ```
//!
//! A session is paused only for what its own input has caused: replies that its peer has not taken. A
//! peer that also reads can therefore always end the pause. Output that nobody asked for pauses
//! nothing, and is limited by the high watermark.
//!
//! Invariant: `len` is every byte that waits here, ready or not.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::mem;

use super::output::Output;
use super::send_queue::SendQueue;
use super::shared_frames::SharedFrames;
use crate::io::Promise;
use crate::net::machine::Backlog;
use crate::sync::Arc;

/// What a place is taken to cost, besides its bytes.
const OVERHEAD: usize = 128;

/// The backlogs at which an endpoint's sessions are paused and cut off.
pub(crate) struct Marks {
    pub pause: usize,
    pub high: usize,
    pub high_frames: usize,
}

/// A session's queue, or the outbox in which other threads leave frames for it.
#[derive(Default)]
pub(crate) struct Outgoing {
    ready: SendQueue,
    /// How many bytes have been written, which is the position of the first that is ready.
    written: usize,
    /// The shared buffers that are ready, each with the position at which it ends.
    shared: VecDeque<(usize, Arc<SharedFrames>)>,
    shared_len: usize,
    /// How many of the ready bytes count as replies to the session's own input.
    pub replies: usize,

    places: VecDeque<Place>,
    /// The number of the first place.
    first_place: u64,
    /// The sums of the places' sizes.
    waiting: Size,

    /// Kept when the socket has taken all that is ready, and broken if that is dropped.
    pub drains: Vec<Promise<()>>,
}

struct Place {
    /// `None` until the reply comes. It is empty if the place was given up.
    reply: Option<Vec<u8>>,
    /// What the session has sent between this place and the next.
    behind: Vec<u8>,
    size: Size,
}

#[derive(Clone, Copy, Default)]
struct Size {
    bytes: usize,
    frames: usize,
    /// What it is charged besides its bytes: for itself, and for the request that it answers.
    extra: usize,
}

impl Outgoing {
    pub fn push(&mut self, bytes: &[u8], frames: usize) {
        self.ready.push(bytes, frames);
    }

    /// Copies `output`, which is `frames` frames, less the first `skip` bytes.
    pub fn push_output(&mut self, output: &Output, input: &[u8], frames: usize, mut skip: usize) {
        let mut frames = frames - (frames * skip).checked_div(output.len()).unwrap_or(0);
        for piece in output.pieces(input) {
            match piece.get(skip..) {
                None | Some([]) => skip -= piece.len(),
                Some(rest) => {
                    self.push(rest, frames);
                    (skip, frames) = (0, 0);
                }
            }
        }
    }

    /// Queues `frames` for the session at `address`, without copying them.
    pub fn push_shared(&mut self, frames: Arc<SharedFrames>, address: usize) {
        self.ready.push_shared(frames.bytes.clone(), frames.frames);
        self.replies += frames.replies_to(address);
        self.shared_len += frames.bytes.len();
        self.shared.push_back((self.written + self.ready.len(), frames));
    }

    /// Queues all of `outbox`, of which nothing has been written, behind what is ready.
    pub fn append(&mut self, outbox: Self) {
        let start = self.written + self.ready.len();
        self.shared.extend(outbox.shared.into_iter().map(|(end, frames)| (start + end, frames)));
        self.shared_len += outbox.shared_len;
        self.replies += outbox.replies;
        self.ready.append(outbox.ready);
    }

    /// Writes what is ready, as far as `socket` takes it, and returns how much that was.
    ///
    /// All that the peer takes counts as paying for its replies, wherever they stand.
    pub fn flush(&mut self, socket: &mut impl Write) -> io::Result<usize> {
        let taken = self.ready.flush(socket)?;
        self.written += taken;
        self.replies = self.replies.saturating_sub(taken).min(self.ready.len());
        while let Some((end, frames)) = self.shared.front()
            && *end <= self.written
        {
            self.shared_len -= frames.bytes.len();
            self.shared.pop_front();
        }
        Ok(taken)
    }

    /// Reserves a place for the reply to a request of `request_len` bytes, and returns its number.
    pub fn reserve(&mut self, request_len: usize) -> u64 {
        let size = Size { extra: OVERHEAD + request_len, ..Size::default() };
        self.waiting.extra += size.extra;
        self.places.push_back(Place { reply: None, behind: Vec::new(), size });
        self.first_place + self.places.len() as u64 - 1
    }

    /// Puts one encoded `frame` behind the last place.
    pub fn push_behind(&mut self, frame: &[u8]) {
        let last = self.places.len() - 1;
        self.places[last].behind.extend_from_slice(frame);
        self.count(last, frame);
    }

    /// Puts the encoded `reply` in the place that has `number`.
    pub fn fill(&mut self, number: u64, reply: Vec<u8>) {
        let index = (number - self.first_place) as usize;
        self.count(index, &reply);
        let place = &mut self.places[index];
        self.waiting.extra -= mem::replace(&mut place.size.extra, OVERHEAD) - OVERHEAD;
        place.reply = Some(reply);
    }

    fn count(&mut self, index: usize, frame: &[u8]) {
        for size in [&mut self.places[index].size, &mut self.waiting] {
            size.bytes += frame.len();
            size.frames += usize::from(!frame.is_empty());
        }
    }

    /// Takes out the first place if it has been filled: the reply and what is behind it, and how many
    /// frames that is. They have yet to pass through the transport.
    pub fn pop_filled(&mut self) -> Option<([Vec<u8>; 2], usize)> {
        let reply = self.places.front_mut()?.reply.take()?;
        let Place { behind, size, .. } = self.places.pop_front()?;
        self.first_place += 1;
        self.waiting.bytes -= size.bytes;
        self.waiting.frames -= size.frames;
        self.waiting.extra -= size.extra;
        Some(([reply, behind], size.frames))
    }

    pub fn places(&self) -> usize {
        self.places.len()
    }

    pub fn is_reserved(&self) -> bool {
        !self.places.is_empty()
    }

    pub fn len(&self) -> usize {
        self.ready.len() + self.waiting.bytes
    }

    pub fn ready_len(&self) -> usize {
        self.ready.len()
    }

    pub fn frames(&self) -> usize {
        self.ready.frames() + self.waiting.frames
    }

    // ANCHOR: limits
    /// Where the bytes that the socket has refused stand against the pause mark.
    pub fn backlog(&self, marks: &Marks) -> Backlog {
        match self.ready.len() {
            0 => Backlog::Empty,
            _ if self.replies > marks.pause => Backlog::Pausing,
            len if len > marks.pause => Backlog::Long,
            _ => Backlog::Short,
        }
    }

    /// Whether the session must be cut off as a slow consumer.
    pub fn is_over_watermark(&self, marks: &Marks) -> bool {
        self.len() > marks.high || self.frames() > marks.high_frames
    }
    // ANCHOR_END: limits

    /// Whether the places, with their requests and what is behind them, are over the pause mark.
    pub fn has_too_many_places(&self, marks: &Marks) -> bool {
        self.waiting.bytes + self.waiting.extra > marks.pause
    }

    /// How many of an outbox's bytes are not shared.
    pub fn own_len(&self) -> usize {
        self.len() - self.shared_len
    }

    /// Roughly the memory that this keeps alive, shared buffers left out.
    pub fn own_footprint(&self) -> usize {
        let list = self.shared.capacity() * size_of::<(usize, Arc<SharedFrames>)>();
        let places = self.waiting.bytes + self.waiting.extra;
        self.ready.footprint().saturating_sub(self.shared_len) + list + places
    }
}
