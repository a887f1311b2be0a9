//! A session's socket (chapters 14 and 15).
//!
//! Invariant: readiness is forgotten only when the socket has said "no more", because the poller will
//! not repeat it.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::SocketAddrV4;

use crate::net::outgoing::{MOST_PIECES, Outgoing, Output};
use crate::sys::{self, Ready, Stream};

pub(crate) struct Socket {
    pub stream: Stream,
    /// The peer's address if it is an IPv4 one, which fits here. A reset socket no longer knows it.
    pub(super) peer: SocketAddrV4,
    /// Whether it is writable, and whether it has been hung up on. The machine knows the rest.
    pub(super) ready: Ready,
}

impl Socket {
    /// Reads once. Zero is the end of the stream, and `WouldBlock` means that nothing has come.
    #[inline]
    pub(super) fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        self.stream.read(room).inspect_err(|_| self.ready.remove(Ready::HANG_UP))
    }

    /// Whether a read of `len` bytes has emptied the socket, which saves asking again. One that does not
    /// fill its `room` has, unless the end of the stream was announced with the data: that is said once.
    #[inline]
    pub(super) fn has_emptied(&self, len: usize, room: &[u8]) -> bool {
        len < room.len() && !self.ready.contains(Ready::HANG_UP) && sys::short_read_empties()
    }

    /// Writes `output` from where it lies, and returns how many bytes the socket took.
    #[inline(always)]
    pub(super) fn write(&mut self, output: &Output, input: &[u8]) -> io::Result<usize> {
        let result = match output.whole() {
            _ if !self.ready.contains(Ready::WRITABLE) => Ok(0),
            Some(bytes) => self.stream.write(bytes),
            None => self.write_pieces(output, input),
        };
        let taken = match result {
            Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
            result => result?,
        };
        if taken < output.len() {
            self.ready.remove(Ready::WRITABLE);
        }
        Ok(taken)
    }

    #[inline(never)]
    fn write_pieces(&mut self, output: &Output, input: &[u8]) -> io::Result<usize> {
        let mut slices = [IoSlice::new(&[]); MOST_PIECES];
        let pairs = slices.iter_mut().zip(output.pieces(input));
        let count = pairs.map(|(slice, piece)| *slice = IoSlice::new(piece)).count();
        self.stream.write_vectored(&slices[..count])
    }

    /// Writes what is ready in `queue`, and returns how many bytes the socket took.
    pub(super) fn flush(&mut self, queue: &mut Outgoing) -> io::Result<usize> {
        if !self.ready.contains(Ready::WRITABLE) {
            return Ok(0);
        }
        let taken = queue.flush(&mut self.stream)?;
        if queue.ready_len() > 0 {
            self.ready.remove(Ready::WRITABLE);
        }
        Ok(taken)
    }
}
