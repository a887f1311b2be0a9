//! Reading lines or frames from a blocking stream, and printing them.

use std::io::{self, ErrorKind, Read};
use std::time::Duration;

use strandline::net::{Codec, Decoded};

use crate::cli::terminal::{Output, printable};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest line or frame, either way.
pub const LONGEST: usize = 16 << 20;

pub fn print(frame: &[u8]) -> io::Result<()> {
    Output::Stdout.try_write(&(printable(&String::from_utf8_lossy(frame)) + "\n"))
}

/// Calls `on_frame` for each frame that `codec` finds in `source`, to its end.
pub fn each_frame(
    mut source: impl Read,
    mut codec: impl Codec,
    mut on_frame: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let invalid = |why: &str| io::Error::new(ErrorKind::InvalidData, why);
    let (mut pending, mut chunk) = (Vec::new(), [0; 16 << 10]);
    while let read @ 1.. = source.read(&mut chunk)? {
        pending.extend_from_slice(&chunk[..read]);
        let mut used = 0;
        while used < pending.len() {
            used += match codec.decode(&pending[used..]) {
                Decoded::Frame { frame, consumed } => on_frame(frame).map(|()| consumed)?,
                Decoded::Heartbeat { consumed } => consumed,
                Decoded::Incomplete => break,
                _ => return Err(invalid("a line or frame is longer than 16 MiB")),
            };
        }
        pending.drain(..used);
    }
    if pending.is_empty() {
        return Ok(());
    }
    match codec.decode_last(&pending) {
        Some(frame) => on_frame(frame),
        // All that a line can lack is its end. This is a lone BOM or CR, so nothing is lost.
        None if pending.trim_ascii() == "\u{feff}".as_bytes() || pending == b"\r" => Ok(()),
        None => Err(invalid("it ended in the middle of a frame")),
    }
}
