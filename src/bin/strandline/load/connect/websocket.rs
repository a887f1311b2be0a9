//! `strandline connect ws://…`: each line is one message.
//!
//! The engine runs the connection, since pings must be answered while nobody types. The thread that
//! reads the input waits for the socket to drain, and the worker waits for the output to be printed,
//! so neither a large file nor a slow pager takes memory.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use strandline::net::{CloseReason, Handler, Lines, NetworkService, Session, SessionHandle};
use strandline::web::{WebSession, WebSocket};

use super::lines::{CONNECT_TIMEOUT, LONGEST, each_frame, print};
use crate::cli::terminal::{Output, printable};
use crate::cli::{Error, Result};

/// The input is not read while more than this many bytes of it wait to be sent.
const MOST_UNSENT: usize = 256 << 10;
/// After the input's end, the silence that is taken to mean that no more replies will come: when there
/// have been as many messages as lines, and when there have been fewer.
const SHORT_SILENCE: Duration = Duration::from_millis(250);
const LONG_SILENCE: Duration = Duration::from_secs(3);

pub(super) fn converse(addresses: &[SocketAddr], codec: WebSocket) -> Result {
    let service = NetworkService::builder().threads(1).high_watermark(2 * LONGEST).start()?;
    let ((drained, drains), (ended, ends)) = (mpsc::channel(), mpsc::channel());
    let heard = Arc::new(AtomicUsize::new(0));
    let printer = Printer { drained, ended, heard: heard.clone() };
    let connector = service.connector(codec.max_message(LONGEST)).timeout(CONNECT_TIMEOUT);
    let session = connector.connect(addresses, printer).map_err(|error| {
        Error::cannot(format_args!("open a WebSocket to {}", addresses[0]), &error)
    })?;

    let (failed, input_failure) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        match send_input(&session, &drains) {
            Ok(lines) => await_replies(&session, lines, &heard),
            Err(error) if session.is_open() => _ = failed.send(error),
            // The session has gone, and its handler says why.
            Err(_) => {}
        }
        // This sends the close frame, and goes on receiving until the server's comes.
        let _ = session.shutdown_write();
    })?;
    ends.recv().expect("every handler gets its on_close")?;
    input_failure.try_recv().map_or(Ok(()), |error| Err(Error::cannot("read the input", &error)))
}

/// Returns how many lines there were.
fn send_input(session: &SessionHandle, drains: &Receiver<()>) -> io::Result<usize> {
    let mut lines = 0;
    each_frame(io::stdin(), Lines::new(LONGEST).keep_empty(), |line| {
        lines += 1;
        session.send(line).map_err(io::Error::other)?;
        if session.backlog() > MOST_UNSENT {
            session.post(|session| session.request_drain()).map_err(io::Error::other)?;
            drains.recv().map_err(io::Error::other)?;
        }
        Ok(())
    })?;
    session.drained().wait();
    Ok(lines)
}

/// Most servers answer a close frame at once, and drop the replies that they still owe.
fn await_replies(session: &SessionHandle, lines: usize, heard: &AtomicUsize) {
    let (mut count, mut deadline) = (heard.load(Relaxed), Instant::now() + LONG_SILENCE);
    while Instant::now() < deadline && session.is_open() {
        thread::sleep(SHORT_SILENCE);
        let before = std::mem::replace(&mut count, heard.load(Relaxed));
        match (count > before, before < lines) {
            (false, false) => return,
            (true, true) => deadline = Instant::now() + LONG_SILENCE,
            // A feed never falls silent, so the messages beyond one a line buy no more time.
            _ => {}
        }
    }
}

struct Printer {
    drained: Sender<()>,
    /// The first outcome that is sent here is the command's.
    ended: Sender<Result>,
    /// How many messages have come. A plain counter.
    heard: Arc<AtomicUsize>,
}

impl Handler for Printer {
    fn on_frame(&mut self, session: &mut Session, message: &[u8]) {
        self.heard.fetch_add(1, Relaxed);
        let Err(error) = print(message) else { return };
        let is_unread = error.kind() == ErrorKind::BrokenPipe;
        let _ =
            self.ended.send(if is_unread { Ok(()) } else { Err(Error::cannot("go on", &error)) });
        session.close();
    }

    fn on_drain(&mut self, _session: &mut Session) {
        let _ = self.drained.send(());
    }

    fn on_invalid(&mut self, _session: &mut Session, why: &str) {
        let _ =
            self.ended.send(Err(Error::failure(format!("cannot understand the server: {why}"))));
    }

    fn on_close(&mut self, session: &mut Session, reason: CloseReason) {
        let _ = self.ended.send(match (session.peer_close(), reason) {
            (Some(close), _) => report_close(close.code(), close.reason()),
            (None, CloseReason::PeerClosed) => {
                Err(Error::failure("the connection ended with no close frame (code 1006)"))
            }
            (None, CloseReason::Io(kind)) => Err(Error::cannot("go on", &kind.into())),
            (None, _) => Err(Error::failure(format!("the connection was lost ({reason})"))),
        });
    }
}

/// The codes for a normal end, for a server that is going away, and for no code are no failure.
fn report_close(code: u16, reason: &str) -> Result {
    let colon = if reason.is_empty() { "" } else { ": " };
    let words = format!("server closed with code {code}{colon}{}", printable(reason));
    match code {
        1000 | 1005 if reason.is_empty() => {}
        1000 | 1001 => Output::Stderr.line(format_args!("The {words}")),
        _ => return Err(Error::failure(format!("the {words}"))),
    }
    Ok(())
}
