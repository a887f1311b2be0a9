//! A scripted client, which says what it expects and explains what came instead.
//!
//! Invariant: no call waits for longer than the client's patience without a byte moving.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::thread;
use std::time::Duration;

use super::transcript::{Transcript, WIDTH, entry, shown};
use super::{Checked, Stop};
use crate::cli::terminal::{brief, grouped};

/// Long enough for a server to have read one piece before the next is sent. If it has not, the
/// check is easier, never wrong.
const BETWEEN_PIECES: Duration = Duration::from_millis(15);

/// How long a server must do nothing, where nothing is the right thing to do.
const QUIET: Duration = Duration::from_millis(150);

const LONGEST_LINE: usize = 64 << 10;

pub struct Client {
    name: String,
    stream: TcpStream,
    /// What has arrived and has not been asked for yet.
    unread: Vec<u8>,
    patience: Duration,
    transcript: Transcript,
}

impl Client {
    pub(super) fn connect(
        name: &str,
        address: SocketAddr,
        patience: Duration,
        transcript: Transcript,
    ) -> Checked<Self> {
        let connected = TcpStream::connect_timeout(&address, patience).and_then(|stream| {
            stream.set_nodelay(true)?;
            stream.set_read_timeout(Some(patience))?;
            stream.set_write_timeout(Some(patience))?;
            Ok(stream)
        });
        let stream = connected.map_err(|error| {
            let line = entry(name, "could not", &format!("connect to {address}: {error}"));
            stop_for(&error)(transcript.explain(&[line]))
        })?;
        Ok(Self { name: name.to_owned(), stream, unread: Vec::new(), patience, transcript })
    }

    /// Changes how long this client waits. `patience` is more than zero.
    pub fn set_patience(&mut self, patience: Duration) {
        self.patience = patience;
        let _ = self.stream.set_read_timeout(Some(patience));
    }

    /// Adds something that this client did to the transcript.
    pub fn note(&self, verb: &str, what: &str) {
        self.transcript.note(entry(&self.name, verb, what));
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> Checked {
        let bytes = bytes.as_ref();
        self.stream.write_all(bytes).map_err(|error| self.cannot_send(bytes, &error))?;
        self.note("sent", &shown(bytes));
        Ok(())
    }

    /// Sends each piece in a packet of its own.
    pub fn send_pieces<'a>(&mut self, pieces: impl IntoIterator<Item = &'a [u8]>) -> Checked {
        for piece in pieces {
            self.send(piece)?;
            thread::sleep(BETWEEN_PIECES);
        }
        Ok(())
    }

    /// Sends `block` over and over, reading nothing, until the server stops taking it or `most`
    /// bytes have gone. Returns how many went.
    pub fn flood(&mut self, block: &[u8], most: usize) -> Checked<usize> {
        let mut sent = 0;
        let _ = self.stream.set_write_timeout(Some(QUIET));
        while sent < most {
            match self.stream.write(&block[sent % block.len()..]) {
                Ok(count) => sent += count,
                Err(error) if is_timeout(&error) => break,
                Err(error) => return Err(self.cannot_send(block, &error)),
            }
        }
        let _ = self.stream.set_write_timeout(Some(self.patience));
        self.note("sent", &format!("{} bytes, and read none", grouped(sent as u64)));
        Ok(sent)
    }

    /// The next bytes must be exactly these.
    pub fn expect(&mut self, wanted: impl AsRef<[u8]>) -> Checked {
        let wanted = wanted.as_ref();
        let mut matched = 0;
        loop {
            let have = self.unread.len().min(wanted.len());
            if self.unread[matched..have] != wanted[matched..have] {
                return Err(self.mismatch(wanted, &self.unread));
            }
            matched = have;
            if matched == wanted.len() {
                self.take(matched);
                return Ok(());
            }
            self.fill().map_err(|error| self.cut_short(&shown(wanted), &error))?;
        }
    }

    /// Sends `request`, and expects `reply`.
    pub fn ask(&mut self, request: impl AsRef<[u8]>, reply: impl AsRef<[u8]>) -> Checked {
        self.send(request)?;
        self.expect(reply)
    }

    /// The next line with its end, for which `accept` must hold. `wanted` describes such a line.
    pub fn line(
        &mut self,
        wanted: &str,
        mut accept: impl FnMut(&[u8]) -> bool,
    ) -> Checked<Vec<u8>> {
        loop {
            match self.unread.iter().position(|&byte| byte == b'\n') {
                Some(end) if accept(&self.unread[..=end]) => return Ok(self.take(end + 1)),
                Some(end) => return Err(self.wrong(wanted, &shown(&self.unread[..=end]))),
                None if self.unread.len() > LONGEST_LINE => {
                    return Err(self.wrong(wanted, &shown(&self.unread)));
                }
                None => self.fill().map_err(|error| self.cut_short(wanted, &error))?,
            }
        }
    }

    /// Nothing may arrive for a moment, and the connection must stay open.
    pub fn expect_silence(&mut self) -> Checked {
        let _ = self.stream.set_read_timeout(Some(QUIET));
        let filled = if self.unread.is_empty() { self.fill() } else { Ok(()) };
        let _ = self.stream.set_read_timeout(Some(self.patience));
        match filled {
            Ok(()) => Err(self.wrong("nothing yet", &shown(&self.unread))),
            Err(error) if is_timeout(&error) => Ok(()),
            Err(error) => Err(self.cut_short("nothing yet", &error)),
        }
    }

    /// The server must close the connection, having sent nothing more.
    pub fn expect_end(&mut self) -> Checked {
        self.expect_end_within(0)
    }

    /// The server must close the connection, having sent at most `most` more bytes.
    pub fn expect_end_within(&mut self, most: usize) -> Checked {
        const WANTED: &str = "the server to close the connection";
        while self.unread.len() <= most {
            match self.fill() {
                Ok(()) => {}
                Err(error) if is_timeout(&error) => return Err(self.cut_short(WANTED, &error)),
                Err(_) => return Ok(()),
            }
        }
        Err(self.wrong(WANTED, &shown(&self.unread)))
    }

    /// Sends a FIN, and goes on listening.
    pub fn half_close(&mut self) {
        // If this fails the connection is gone, which the next read reports.
        let _ = self.stream.shutdown(Shutdown::Write);
        self.note("closed", "its sending side");
    }

    pub fn close(self) {
        self.note("closed", "the connection");
    }

    /// Waits for input and closes with it unread, which makes the system send a reset.
    pub fn reset(self) -> Checked {
        self.stream.peek(&mut [0]).map_err(|error| self.cut_short("a reply", &error))?;
        self.note("reset", "the connection");
        Ok(())
    }

    /// A failure that shows what this client expected and received.
    pub fn wrong(&self, expected: &str, received: &str) -> Stop {
        Stop::Wrong(self.explain(expected, received))
    }

    /// As [`wrong`](Self::wrong). Bytes that begin alike are shown from near where they differ.
    pub fn mismatch(&self, expected: &[u8], received: &[u8]) -> Stop {
        let alike = expected.iter().zip(received).take_while(|(a, b)| a == b).count();
        let fits = expected[..alike].escape_ascii().count() < WIDTH - 16;
        let from = if fits { 0 } else { alike - 12 };
        let show = |bytes: &[u8]| match from {
            0 => shown(bytes),
            _ => format!("from byte {}: {}", grouped(from as u64), shown(&bytes[from..])),
        };
        self.wrong(&show(expected), &show(received))
    }

    fn explain(&self, expected: &str, received: &str) -> String {
        let name = &self.name;
        self.transcript
            .explain(&[entry(name, "expected", expected), entry(name, "received", received)])
    }

    fn cut_short(&self, expected: &str, error: &io::Error) -> Stop {
        let ending = match error.kind() {
            _ if is_timeout(error) => format!("nothing for {}", brief(self.patience)),
            ErrorKind::UnexpectedEof => "the end of the connection".to_owned(),
            _ => format!("an error: {error}"),
        };
        let received = match &self.unread[..] {
            [] => ending,
            some => format!("{}, and then {ending}", shown(some)),
        };
        stop_for(error)(self.explain(expected, &received))
    }

    fn cannot_send(&self, bytes: &[u8], error: &io::Error) -> Stop {
        let why = match is_timeout(error) {
            true => format!("the server read nothing for {}", brief(self.patience)),
            false => error.to_string(),
        };
        let line = entry(&self.name, "could not", &format!("send {}: {why}", shown(bytes)));
        stop_for(error)(self.transcript.explain(&[line]))
    }

    /// Reads once. The end of input is an error.
    fn fill(&mut self) -> io::Result<()> {
        let mut buffer = [0; 16 << 10];
        match self.stream.read(&mut buffer) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(count) => self.unread.extend_from_slice(&buffer[..count]),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn take(&mut self, count: usize) -> Vec<u8> {
        let rest = self.unread.split_off(count);
        self.note("received", &shown(&self.unread));
        std::mem::replace(&mut self.unread, rest)
    }
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
}

fn stop_for(error: &io::Error) -> fn(String) -> Stop {
    if is_timeout(error) { Stop::TimedOut } else { Stop::Wrong }
}
