//! The contract of `SendQueue`, in the steps of chapter 14's exercise.

use std::io::{self, ErrorKind, IoSlice, Write};
use std::sync::Arc;

use super::SendQueue;
use crate::contract::{generate, promise, promise_eq};

/// Answers each write from a script: take so many bytes, or fail. Then it takes everything.
#[derive(Default)]
struct Socket {
    script: Vec<Result<usize, ErrorKind>>,
    taken: Vec<u8>,
    /// The address and length of each slice of each write.
    offers: Vec<Vec<(usize, usize)>>,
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
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        assert!(slices.len() <= 1024, "a real socket refuses {} slices", slices.len());
        assert!(self.offers.len() < 5000, "flush keeps writing");
        self.offers.push(slices.iter().map(|slice| (slice.as_ptr().addr(), slice.len())).collect());
        let room = if self.script.is_empty() { usize::MAX } else { self.script.remove(0)? };
        let before = self.taken.len();
        for slice in slices {
            let left = room - (self.taken.len() - before);
            self.taken.extend_from_slice(&slice[..slice.len().min(left)]);
        }
        Ok(self.taken.len() - before)
    }

    fn flush(&mut self) -> io::Result<()> {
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

    /// The queue lets go of the buffer once all of it is written.
    #[test]
    fn a_shared_buffer_is_written_from_where_it_lies_and_then_let_go() {
        let (buffer, mut queue, mut socket) = (shared("news"), SendQueue::new(), Socket::default());
        queue.push_shared(buffer.clone(), 1);
        queue.flush(&mut socket).unwrap();
        assert_eq!(socket.offers, [[(buffer.as_ptr().addr(), 4)]]);
        assert_eq!(Arc::strong_count(&buffer), 1);
    }

    /// If the last chunk is a copy too, and shorter than 64 KiB, they are added to it.
    #[test]
    fn small_copies_are_packed_into_slices_of_about_64_kib() {
        let (mut queue, mut socket) = (SendQueue::new(), Socket::default());
        (0..2000).for_each(|_| queue.push(&[7; 100], 1));
        queue.flush(&mut socket).unwrap();
        assert_eq!(socket.slice_counts(), [4]);
    }

    /// Each write is one `write_vectored` of all that is queued, up to 1,024 slices.
    #[test]
    fn more_slices_than_one_write_takes_need_several() {
        let (mut queue, mut socket) = (SendQueue::new(), Socket::default());
        (0..2500).for_each(|_| queue.push_shared(shared("x"), 1));
        assert_eq!(queue.flush(&mut socket).unwrap(), 2500);
        assert_eq!(socket.slice_counts(), [1024, 1024, 452]);
    }
}

mod full_sockets {
    use super::*;

    const PUSHES: &str = "Queues a copy of `bytes`, which hold `frames` frames. Queues `bytes`, which \
        hold `frames` frames, without copying them. Empty `bytes` are ignored.";
    const WRITES: &str = "Writes until the queue is empty or `socket` is full, and returns how many \
        bytes it took.";
    const STOPS: &str = "The socket is full when it says `WouldBlock` or takes less than it was \
        offered; it is then not asked again, and the rest stays queued where it lies, with no byte moved.";

    #[test]
    fn generated_pushes_come_out_once_and_in_order_however_the_writes_are_cut() {
        generate(300, |case| {
            let (mut queue, mut socket, mut pushed) =
                (SendQueue::new(), Socket::default(), Vec::new());
            while case.more(12) {
                if case.one_in(3) {
                    let (room, waiting) = (case.below(12), pushed.len() - socket.taken.len());
                    case.note(format_args!("flush to a socket with room for {room}"));
                    socket.script =
                        vec![if room == 0 { Err(ErrorKind::WouldBlock) } else { Ok(room) }];
                    socket.offers.clear();
                    promise_eq!(queue.flush(&mut socket).unwrap(), room.min(waiting), WRITES);
                    promise!(socket.offers.len() <= 1, STOPS);
                } else {
                    let (start, is_shared) = (pushed.len(), case.one_in(2));
                    pushed.extend((start..start + case.below(6)).map(|at| at as u8));
                    case.note(format_args!("push {:?}, shared: {is_shared}", &pushed[start..]));
                    match is_shared {
                        true => queue.push_shared(pushed[start..].into(), 1),
                        false => queue.push(&pushed[start..], 1),
                    }
                }
                promise!(pushed.starts_with(&socket.taken), WRITES);
                promise_eq!(queue.len(), pushed.len() - socket.taken.len(), PUSHES);
                promise_eq!(queue.frames() == 0, queue.is_empty(), PUSHES);
            }
        });
    }

    /// Flushes a model, which has the unwritten length of each chunk and whether it is a copy. Returns
    /// the outcome, and how many slices each write has.
    fn flush_model(
        chunks: &mut Vec<(usize, bool)>,
        script: &[Result<usize, ErrorKind>],
    ) -> (Result<usize, ErrorKind>, Vec<usize>) {
        let (mut total, mut counts) = (0, Vec::new());
        while !chunks.is_empty() {
            let (answer, count) = (script.get(counts.len()), chunks.len().min(1024));
            counts.push(count);
            let mut room = match answer.copied().unwrap_or(Ok(usize::MAX)) {
                Ok(room) => room,
                Err(ErrorKind::Interrupted) => continue,
                Err(ErrorKind::WouldBlock) => break,
                Err(kind) => return (Err(kind), counts),
            };
            for (left, _) in &mut chunks[..count] {
                let taken = room.min(*left);
                (*left, room, total) = (*left - taken, room - taken, total + taken);
            }
            let is_full = chunks[count - 1].0 > 0;
            chunks.retain(|chunk| chunk.0 > 0);
            if is_full {
                break;
            }
        }
        (Ok(total), counts)
    }

    #[test]
    fn generated_answers_to_each_write_are_met_as_a_list_of_chunks_says() {
        use ErrorKind::{BrokenPipe, Interrupted, WouldBlock};
        const PACKS: &str =
            "If the last chunk is a copy too, and shorter than 64 KiB, they are added to it.";
        let answers =
            [Ok(usize::MAX), Ok(1), Ok(4), Err(WouldBlock), Err(Interrupted), Err(BrokenPipe)];
        generate(300, |case| {
            let (mut queue, mut chunks) = (SendQueue::new(), Vec::new());
            while case.more(10) {
                if case.one_in(2) {
                    case.note("push 3 bytes");
                    queue.push(b"abc", 1);
                    match chunks.last_mut() {
                        Some((left, true)) => *left += 3,
                        _ => chunks.push((3, true)),
                    }
                } else if case.one_in(3) {
                    let count = case.pick(&[1, 1024, 1030]);
                    case.note(format_args!("push {count} shared buffers of 2 bytes"));
                    (0..count).for_each(|_| queue.push_shared(shared("de"), 1));
                    chunks.extend(std::iter::repeat_n((2, false), count));
                } else {
                    let script = case.list(3, |case| case.pick(&answers));
                    case.note(format_args!("flush to a socket that answers {script:?}"));
                    let (outcome, counts) = flush_model(&mut chunks, &script);
                    let mut socket = Socket::scripted(script);
                    let flushed = queue.flush(&mut socket).map_err(|error| error.kind());
                    promise_eq!(
                        flushed,
                        outcome,
                        &format!("{WRITES} Any other error is returned.")
                    );
                    promise_eq!(socket.slice_counts(), counts, &format!("{PACKS} {STOPS}"));
                    if outcome.is_err() {
                        return;
                    }
                }
            }
        });
    }

    #[test]
    fn a_write_cut_at_any_two_places_is_resumed() {
        for (first, second) in (0..9).flat_map(|a| (0..9 - a).map(move |b| (a, b))) {
            let (mut queue, mut socket) =
                (three_frames(), Socket::scripted([Ok(first), Ok(second)]));
            assert_eq!(
                queue.flush(&mut socket).unwrap(),
                first,
                "a short write means a full socket"
            );
            let resumed = queue.flush(&mut socket).unwrap();
            assert_eq!(resumed, second, "the socket was asked again after a short write");
            queue.push(b"jk", 1);
            assert_eq!(queue.len(), 11 - first - second);
            queue.flush(&mut socket).unwrap();
            assert_eq!(socket.taken.escape_ascii().to_string(), "abcdefghijk", "{first}, {second}");
        }
    }

    #[test]
    fn a_cut_write_is_resumed_in_place_and_no_byte_is_moved() {
        // Moving the rest up after each write would copy a long backlog again and again.
        let (mut queue, mut socket) = (three_frames(), Socket::scripted([Ok(1), Ok(3)]));
        (0..3).for_each(|_| drop(queue.flush(&mut socket)));
        let address = |write: usize, slice: usize| socket.offers[write][slice].0;
        assert!(address(1, 0) == address(0, 0) + 1, "the rest of a copied chunk has moved");
        assert!(address(2, 0) == address(0, 1) + 1, "the rest of a shared buffer has moved");
    }

    #[test]
    fn frames_that_were_packed_together_all_leave_the_count() {
        let mut queue = SendQueue::new();
        queue.push(b"ab", 2);
        queue.push(b"cde", 3);
        queue.push_shared(shared("f"), 1);
        queue.flush(&mut Socket::scripted([Ok(5)])).unwrap();
        assert_eq!(queue.frames(), 1);
    }

    #[test]
    fn frames_count_until_their_last_byte_is_written() {
        let left = (0..9).map(|taken| {
            let mut queue = three_frames();
            queue.flush(&mut Socket::scripted([Ok(taken)])).unwrap();
            queue.frames()
        });
        assert_eq!(left.collect::<Vec<_>>(), [3, 3, 3, 2, 2, 2, 2, 1, 1]);
    }

    /// An `Interrupted` write is repeated.
    #[test]
    fn would_block_is_no_error_and_interrupted_is_tried_again() {
        let mut socket =
            Socket::scripted([Err(ErrorKind::WouldBlock), Err(ErrorKind::Interrupted)]);
        let mut queue = three_frames();
        assert_eq!((queue.flush(&mut socket).unwrap(), queue.len()), (0, 9));
        assert_eq!((queue.flush(&mut socket).unwrap(), queue.len()), (9, 0));
    }

    #[test]
    fn what_was_written_before_the_socket_filled_is_reported() {
        let mut queue = SendQueue::new();
        (0..1500).for_each(|_| queue.push_shared(shared("x"), 1));
        let mut socket = Socket::scripted([Ok(1024), Err(ErrorKind::WouldBlock)]);
        assert_eq!((queue.flush(&mut socket).unwrap(), queue.len()), (1024, 476));
    }

    /// Any other error is returned.
    #[test]
    fn any_other_error_is_returned() {
        let outcome = three_frames().flush(&mut Socket::scripted([Err(ErrorKind::BrokenPipe)]));
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::BrokenPipe);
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
