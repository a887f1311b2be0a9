//! `strandline connect`: a client for people. Lines in, lines out.
//!
//! A terminal can only be read and written by blocking, so this is three plain threads and a
//! blocking socket, with the engine's codecs. Each thread waits for the next, so a large file piped
//! in, or a slow pager reading the output, takes no memory.

mod lines;
mod websocket;

use std::io::{self, ErrorKind, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use strandline::net::{Codec, LengthPrefixed, Lines};

use crate::cli::terminal::Output;
use crate::cli::{Arguments, Command, Error, Flag, Result, url};
use lines::{CONNECT_TIMEOUT, LONGEST, each_frame, print};

const PING_INTERVAL: Duration = Duration::from_secs(10);

pub const CONNECT: Command = Command {
    name: "connect",
    operands: "ADDR|URL",
    summary: "Talk to a server: lines in, lines out",
    details: "\
ADDR is HOST:PORT, or a bare port on this machine. Each line typed is sent, and each that
arrives is printed. After 10 s with nothing to send it sends an empty one, as a ping.
At the end of the input it waits for the remaining replies and the server's close.

With a URL, such as ws://localhost:9000/chat?name=Ada, each line is a WebSocket message.
A line that gets no reply is waited for until the server has been silent for 3 s.",
    flags: &[Flag::switch("--frames", "Send each line as a frame, for `serve echo` and `fanout`")],
    run,
};

fn run(arguments: &Arguments) -> Result {
    let url::Destination { addresses, websocket } =
        arguments.operand_value(0, "ADDR", url::destination)?;
    if let Some(codec) = websocket {
        if arguments.has("--frames") {
            return Err(Error::usage("--frames is not for a ws:// URL, whose lines are messages"));
        }
        return websocket::converse(&addresses, codec);
    }
    let mut attempts = addresses.iter().map(dial);
    let first = attempts.next().expect("there is at least one address");
    let stream = first.or_else(|error| attempts.find_map(io::Result::ok).ok_or(error));
    let stream = stream
        .map_err(|error| Error::cannot(format_args!("connect to {}", addresses[0]), &error))?;
    if arguments.has("--frames") {
        converse(stream, LengthPrefixed::new(LONGEST), "If it speaks lines, leave out --frames.")
    } else {
        converse(stream, Lines::new(LONGEST).keep_empty(), "If it speaks frames, add --frames.")
    }
}

fn dial(address: &SocketAddr) -> io::Result<TcpStream> {
    let stream = TcpStream::connect_timeout(address, CONNECT_TIMEOUT)?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

fn converse(stream: TcpStream, codec: impl Codec, if_misunderstood: &str) -> Result {
    let (typed, to_send) = mpsc::sync_channel(64);
    let (failed, input_failure) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let queue = |line: &[u8]| typed.send(line.to_vec()).map_err(io::Error::other);
        // The failure is left before `typed` is dropped, which is what leads to the close.
        if let Err(error) = each_frame(io::stdin(), Lines::new(LONGEST).keep_empty(), queue) {
            let _ = failed.send(error);
        }
    })?;
    let (writer, encoder) = (stream.try_clone()?, codec.clone());
    thread::Builder::new().spawn(move || {
        // A write fails only on a broken connection, which the reading side reports.
        let _ = send_all(writer, &encoder, &to_send);
        to_send.iter().for_each(drop);
    })?;

    let mut heard = false;
    let outcome = each_frame(stream, codec, |frame| {
        heard = true;
        print(frame)
    });
    match outcome {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            return Err(Error::cannot("understand the server", &error).advise(if_misunderstood));
        }
        Err(error) => return Err(Error::cannot("go on", &error)),
        Ok(()) if heard => {}
        Ok(()) => Output::Stderr
            .line(format_args!("The server closed without sending anything. {if_misunderstood}")),
    }
    input_failure.try_recv().map_or(Ok(()), |error| Err(Error::cannot("read the input", &error)))
}

/// Sends each line, pings in the gaps, and after the last one says that no more will come.
fn send_all(
    mut stream: TcpStream,
    codec: &impl Codec,
    lines: &Receiver<Vec<u8>>,
) -> io::Result<()> {
    loop {
        match lines.recv_timeout(PING_INTERVAL) {
            Ok(line) => stream.write_all(&codec.encoded(&line))?,
            Err(RecvTimeoutError::Timeout) => stream.write_all(&codec.encoded(b""))?,
            Err(RecvTimeoutError::Disconnected) => return stream.shutdown(Shutdown::Write),
        }
    }
}
