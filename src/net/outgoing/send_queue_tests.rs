//! The contract of `SendQueue`, in the steps of chapter 14's exercise.

use std::io::{self, ErrorKind, IoSlice, Write};
use std::sync::Arc;

use super::SendQueue;
use crate::contract::{broken, generate, promise, promise_eq};

const GATHERS: &str =
    "Each write is one `write_vectored` of all that is queued, up to 1,024 slices.";
const STOPS: &str = "The socket is full when it says `WouldBlock` or takes less than it was \
    offered; it is then not asked again, and the rest stays queued where it lies, with no byte moved.";

/// What each of a socket's errors says, beside its kind.
const CAUSE: &str = "the script says so";

/// Answers each write from a script: take so many bytes, or fail. Then it takes everything.
#[derive(Default)]
struct Socket {
    script: Vec<Result<usize, ErrorKind>>,
    taken: Vec<u8>,
    /// The address and length of each slice of each write.
    offers: Vec<Vec<(usize, usize)>>,
    is_full: bool,
}

impl Socket {
    fn scripted(script: impl Into<Vec<Result<usize, ErrorKind>>>) -> Self {
        Self { script: script.into(), ..Self::default() }
    }

    fn slice_counts(&self) -> Vec<usize> {
        self.offers.iter().map(Vec::len).collect()
    }
}

impl Write for Socket {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        panic!("{}", broken(GATHERS))
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        assert!(slices.len() <= 1024, "a real socket refuses {} slices", slices.len());
        assert!(self.offers.len() < 5000, "flush keeps writing");
        self.offers.push(slices.iter().map(|slice| (slice.as_ptr().addr(), slice.len())).collect());
        let answer = if self.script.is_empty() { Ok(usize::MAX) } else { self.script.remove(0) };
        let offered = slices.iter().map(|slice| slice.len()).sum();
        self.is_full =
            answer.map_or_else(|kind| kind == ErrorKind::WouldBlock, |room| room < offered);
        let room = answer.map_err(|kind| io::Error::new(kind, CAUSE))?;
        let before = self.taken.len();
        for slice in slices {
            let left = room - (self.taken.len() - before);
            self.taken.extend_from_slice(&slice[..slice.len().min(left)]);
        }
        Ok(self.taken.len() - before)
    }

    fn flush(&mut self) -> io::Result<()> {
        promise!(!self.is_full, STOPS);
        Ok(())
    }
}

fn shared(text: &str) -> Arc<[u8]> {
    text.as_bytes().into()
}

/// Three chunks, of which the middle one is shared.
fn three_frames() -> SendQueue {
    let mut queue = SendQueue::new();
    queue.push(b"abc", 1);
    queue.push_shared(shared("defg"), 1);
    queue.push(b"hi", 1);
    queue
}

mod pushing {
    use super::*;

    #[test]
    fn bytes_and_frames_are_counted() {
        let mut queue = three_frames();
        queue.push(b"jkl", 3);
        assert_eq!((queue.len(), queue.frames(), queue.is_empty()), (12, 6, false));
    }

    #[test]
    fn empty_pushes_are_ignored() {
        let mut queue = SendQueue::new();
        queue.push(b"", 1);
        queue.push_shared(shared(""), 1);
        assert_eq!((queue.len(), queue.frames(), queue.is_empty()), (0, 0, true));
    }

    #[test]
    fn a_shared_buffer_is_held_and_not_copied() {
        let (buffer, mut queue) = (shared("news"), SendQueue::new());
        queue.push_shared(buffer.clone(), 1);
        queue.push(b"more", 1);
        assert_eq!(Arc::strong_count(&buffer), 2);
    }
}

mod gathering {
    use super::*;

    #[test]
    fn everything_leaves_in_one_write_and_in_order() {
        let (mut queue, mut socket) = (three_frames(), Socket::default());
        assert_eq!(queue.flush(&mut socket).unwrap(), 9);
        assert_eq!((socket.slice_counts(), &*socket.taken), (vec![3], &b"abcdefghi"[..]));
        assert_eq!((queue.len(), queue.frames()), (0, 0));
        assert_eq!(queue.flush(&mut socket).unwrap(), 0);
        assert_eq!(socket.offers.len(), 1, "an empty queue makes no system call");
    }
}

mod full_sockets {
    use super::ErrorKind::*;
    use super::*;

    const PUSHES: &str = "Queues a copy of `bytes`, which hold `frames` frames. Queues `bytes`, which \
        hold `frames` frames, without copying them. Empty `bytes` are ignored.";
    const PACKS: &str =
        "If the last chunk is a copy too, and shorter than 64 KiB, they are added to it.";
    const LETS_GO: &str = "The queue lets go of the buffer once all of it is written.";
    const WRITES: &str = "Writes until the queue is empty or `socket` is full, and returns how many \
        bytes it took. An `Interrupted` write is repeated. Any other error is returned.";

    /// What one slice of a write is to be made from.
    #[derive(Default)]
    struct Chunk {
        len: usize,
        written: usize,
        frames: usize,
        is_shared: bool,
        /// Where its unwritten bytes lie, if that is known. A copy may move when it grows.
        address: Option<usize>,
    }

    /// Checks each write that `socket` was offered, takes off `chunks` what `script` says it took, and
    /// returns what the flush should have.
    fn follow_flush(
        chunks: &mut Vec<Chunk>,
        script: &[Result<usize, ErrorKind>],
        socket: &Socket,
    ) -> Result<usize, ErrorKind> {
        let (mut outcome, mut offers, mut script) = (Ok(0), socket.offers.iter(), script.iter());
        let mut goes_on = true;
        while goes_on && !chunks.is_empty() {
            let offer = offers.next().unwrap_or_else(|| panic!("{}", broken(WRITES)));
            let lengths = Vec::from_iter(offer.iter().map(|slice| slice.1));
            let right = Vec::from_iter(chunks.iter().take(1024).map(|it| it.len - it.written));
            promise_eq!(lengths.len(), right.len(), &format!("{PACKS} {GATHERS}"));
            promise_eq!(lengths, right, &format!("{PACKS} {GATHERS}"));
            let answer = script.next().copied().unwrap_or(Ok(usize::MAX));
            let (mut room, offered) = (answer.unwrap_or(0), lengths.iter().sum());
            outcome = match answer {
                Ok(_) | Err(Interrupted | WouldBlock) => outcome.map(|sum| sum + room.min(offered)),
                Err(kind) => Err(kind),
            };
            goes_on = room >= offered || answer == Err(Interrupted);
            for (chunk, &(address, len)) in chunks.iter_mut().zip(offer) {
                promise!(chunk.address.is_none_or(|known| known == address), STOPS);
                let taken = room.min(len);
                (chunk.written, chunk.address) = (chunk.written + taken, Some(address + taken));
                room -= taken;
            }
            chunks.retain(|chunk| chunk.written < chunk.len);
        }
        promise!(offers.next().is_none(), STOPS);
        outcome
    }

    #[test]
    fn generated_pushes_come_out_once_and_in_order_whatever_the_socket_answers() {
        let pool = Vec::from_iter(0..251).repeat(5000);
        let failures = [
            BrokenPipe,
            ConnectionReset,
            ConnectionAborted,
            ConnectionRefused,
            NotConnected,
            HostUnreachable,
            NetworkDown,
            TimedOut,
            WriteZero,
            OutOfMemory,
            InvalidInput,
            Other,
        ];
        generate(600, |case| {
            let (mut queue, mut chunks) = (SendQueue::new(), Vec::<Chunk>::new());
            let (mut waiting, mut buffers) = (Vec::new(), Vec::new());
            while case.more(10) {
                let sizes = [3, 1, 0, 65_533, 65_535, 65_536, 1_100_000];
                let choices = if case.one_in(4) { &sizes[..] } else { &sizes[..3] };
                let (len, frames) = (case.pick(choices), case.pick(&[1, 3, 0]));
                let bytes = &pool[case.below(251)..][..len];
                match case.below(4) {
                    0 | 1 => {
                        case.note(format_args!("push({len} bytes, {frames})"));
                        queue.push(bytes, frames);
                        waiting.extend_from_slice(bytes);
                        match chunks.last_mut() {
                            _ if len == 0 => {}
                            Some(last) if !last.is_shared && last.len < 65_536 => {
                                (last.len, last.frames) = (last.len + len, last.frames + frames);
                                last.address = None;
                            }
                            _ => chunks.push(Chunk { len, frames, ..Chunk::default() }),
                        }
                    }
                    2 => {
                        // Now and then enough for dozens of writes, or for many megabytes in one.
                        let times = match len {
                            ..4 if case.one_in(30) => 34_000,
                            ..4 if case.one_in(6) => case.pick(&[1024, 2050]),
                            4.. if case.one_in(6) => 16,
                            _ => case.pick(&[1, 2]),
                        };
                        case.note(format_args!(
                            "push_shared({len} bytes, {frames}), {times} times"
                        ));
                        let buffer = Arc::<[u8]>::from(bytes);
                        let address = Some(buffer.as_ptr().addr());
                        for _ in 0..times {
                            queue.push_shared(buffer.clone(), frames);
                            waiting.extend_from_slice(bytes);
                            let chunk = Chunk { len, written: 0, frames, is_shared: true, address };
                            chunks.extend((len > 0).then_some(chunk));
                        }
                        buffers.push(buffer);
                    }
                    _ => {
                        let mut script = vec![Err(Interrupted); case.pick(&[0, 0, 0, 20])];
                        script.extend(case.list(3, |case| match case.one_in(3) {
                            true if case.one_in(3) => Err(case.pick(&[WouldBlock, Interrupted])),
                            true => Err(case.pick(&failures)),
                            false => Ok(case.pick(&[usize::MAX, 0, 1, 3, 4, 1024, 65_536])),
                        }));
                        case.note(format_args!("flush to a socket that answers {script:?}"));
                        let mut socket = Socket::scripted(script.clone());
                        let flushed = queue.flush(&mut socket).map_err(|error| {
                            promise_eq!(error.to_string(), CAUSE, WRITES);
                            error.kind()
                        });
                        let right = follow_flush(&mut chunks, &script, &socket);
                        promise_eq!(flushed, right, WRITES);
                        promise!(waiting.starts_with(&socket.taken), WRITES);
                        waiting.drain(..socket.taken.len());
                    }
                }
                let frames = chunks.iter().map(|it| it.frames - it.frames * it.written / it.len);
                promise_eq!((queue.len(), queue.frames()), (waiting.len(), frames.sum()), PUSHES);
                let held: usize = buffers.iter().map(|it| Arc::strong_count(it) - 1).sum();
                promise_eq!(held, chunks.iter().filter(|it| it.is_shared).count(), LETS_GO);
            }
        });
    }

    #[test]
    fn appending_a_half_written_queue_adds_only_its_rest() {
        let (mut queue, mut other, mut socket) =
            (three_frames(), three_frames(), Socket::default());
        other.flush(&mut Socket::scripted([Ok(4)])).unwrap();
        queue.append(other);
        assert_eq!((queue.len(), queue.frames()), (14, 5));
        queue.flush(&mut socket).unwrap();
        assert_eq!(socket.taken, b"abcdefghiefghi");
    }
}
