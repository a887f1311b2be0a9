//! Bytes that wait for a socket to take them (chapter 14).
//!
//! A session has two of these, a double buffer. Other threads push into the *outbox*, under a lock.
//! The session swaps that out whole and adds it to its *backlog*, which it writes with no lock held.
//!
//! Invariant: every byte pushed is written exactly once and in order, however the socket cuts the
//! writes.

use std::collections::VecDeque;
use std::io::{self, IoSlice, Write};
use std::sync::Arc;

/// The most slices that one gathered write may have. Linux and macOS refuse more.
const MOST_SLICES: usize = 1024;
/// Small pushes are packed into chunks of about this size, so that they make few slices, and so that
/// memory is freed as the socket takes it.
const CHUNK_SIZE: usize = 64 << 10;

/// A queue of outgoing bytes that leaves in gathered writes.
///
/// ```
/// use std::sync::Arc;
///
/// let news: Arc<[u8]> = Arc::from(&b"for everyone\n"[..]);
/// let mut queue = strandline::net::SendQueue::new();
/// queue.push(b"for you\n", 1);
/// queue.push_shared(news.clone(), 1);
///
/// let mut socket = Vec::new();
/// queue.flush(&mut socket)?;
/// assert_eq!(socket, b"for you\nfor everyone\n");
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct SendQueue {
    // ANCHOR: fields
    /// None of them is empty.
    chunks: VecDeque<Chunk>,
    /// How much of the first chunk has been written. Less than its length.
    offset: usize,
    /// The bytes in `chunks`, less `offset`.
    len: usize,
    /// The frames in `chunks`.
    frames: usize,
    // ANCHOR_END: fields
}

// ANCHOR: chunk
#[derive(Debug)]
struct Chunk {
    bytes: Bytes,
    frames: usize,
}

#[derive(Debug)]
enum Bytes {
    Own(Vec<u8>),
    Shared(Arc<[u8]>),
}
// ANCHOR_END: chunk

impl Chunk {
    fn as_slice(&self) -> &[u8] {
        match &self.bytes {
            Bytes::Own(bytes) => bytes,
            Bytes::Shared(bytes) => bytes,
        }
    }
}

impl SendQueue {
    /// An empty queue. It allocates nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    // ANCHOR: push
    /// Queues a copy of `bytes`, which hold `frames` frames. If the last chunk is a copy too, and
    /// shorter than 64 KiB, they are added to it. Empty `bytes` are ignored.
    pub fn push(&mut self, bytes: &[u8], frames: usize) {
        match self.chunks.back_mut() {
            _ if bytes.is_empty() => {}
            Some(Chunk { bytes: Bytes::Own(last), frames: in_last }) if last.len() < CHUNK_SIZE => {
                last.extend_from_slice(bytes);
                *in_last += frames;
                self.len += bytes.len();
                self.frames += frames;
            }
            _ => self.push_chunk(Chunk { bytes: Bytes::Own(bytes.to_vec()), frames }),
        }
    }
    // ANCHOR_END: push

    // ANCHOR: push_shared
    /// Queues `bytes`, which hold `frames` frames, without copying them. The queue lets go of the
    /// buffer once all of it is written. Empty `bytes` are ignored.
    pub fn push_shared(&mut self, bytes: Arc<[u8]>, frames: usize) {
        if !bytes.is_empty() {
            self.push_chunk(Chunk { bytes: Bytes::Shared(bytes), frames });
        }
    }
    // ANCHOR_END: push_shared

    /// Puts a chunk that is not empty at the back, and counts it.
    fn push_chunk(&mut self, chunk: Chunk) {
        self.len += chunk.as_slice().len();
        self.frames += chunk.frames;
        self.chunks.push_back(chunk);
    }

    /// Queues what is left in `other`, behind what is here.
    pub fn append(&mut self, mut other: Self) {
        if other.offset > 0 {
            let frames = other.frames();
            let first = other.chunks.pop_front().expect("an offset is into a chunk");
            self.push(&first.as_slice()[other.offset..], frames - (other.frames - first.frames));
        }
        other.chunks.into_iter().for_each(|chunk| self.push_chunk(chunk));
    }

    // ANCHOR: flush
    /// Writes until the queue is empty or `socket` is full, and returns how many bytes it took.
    ///
    /// Each write is one `write_vectored` of all that is queued, up to 1,024 slices. The socket is
    /// full when it says `WouldBlock` or takes less than it was offered; it is then not asked again,
    /// and the rest stays queued where it lies, with no byte moved. An `Interrupted` write is
    /// repeated. Any other error is returned.
    pub fn flush(&mut self, socket: &mut impl Write) -> io::Result<usize> {
        let mut total = 0;
        while !self.is_empty() {
            let slices = self.gather();
            let offered: usize = slices.iter().map(|slice| slice.len()).sum();
            let taken = match socket.write_vectored(&slices) {
                Ok(taken) => taken,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            };
            self.advance(taken);
            total += taken;
            if taken < offered {
                break;
            }
        }
        Ok(total)
    }
    // ANCHOR_END: flush

    // ANCHOR: gather
    /// The unwritten bytes, a slice to a chunk, in `MOST_SLICES` slices at most.
    fn gather(&self) -> Vec<IoSlice<'_>> {
        let mut skip = self.offset;
        let chunks = self.chunks.iter().take(MOST_SLICES);
        chunks.map(|chunk| IoSlice::new(&chunk.as_slice()[std::mem::take(&mut skip)..])).collect()
    }
    // ANCHOR_END: gather

    // ANCHOR: advance
    /// Forgets the first `taken` unwritten bytes, and frees the chunks that are used up.
    fn advance(&mut self, taken: usize) {
        self.len -= taken;
        self.offset += taken;
        while let Some(first) = self.chunks.front()
            && first.as_slice().len() <= self.offset
        {
            self.offset -= first.as_slice().len();
            self.frames -= first.frames;
            self.chunks.pop_front();
        }
    }
    // ANCHOR_END: advance

    /// How many bytes are still to be written.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether everything has been written.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// How many frames are not yet wholly written. Frames in one slice count as equally long.
    pub fn frames(&self) -> usize {
        let Some(first) = self.chunks.front() else { return 0 };
        let written = first.frames as u64 * self.offset as u64 / first.as_slice().len() as u64;
        self.frames - written as usize
    }

    /// Roughly the memory that the queue keeps alive, with shared buffers counted in full.
    pub(super) fn footprint(&self) -> usize {
        self.len + self.offset + self.chunks.capacity() * size_of::<Chunk>()
    }
}
