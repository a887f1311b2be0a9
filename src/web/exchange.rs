//! The requests and responses of one connection, up to one that makes it a WebSocket (chapter 21).
//!
//! Invariant: a request is not looked at until the whole response before it has been written. So
//! responses leave in order, and a client that does not read them costs one piece of memory.

use super::routes::{Answered, Routes};
use crate::http::{Progress, Request, RequestReader, Response};
use crate::io::IoContext;
use crate::net::{CloseReason, TransportIo};
use crate::sync::{Arc, Mutex};

/// The most of a response that waits in the session's queue.
const PIECE: usize = 64 << 10;
/// Each time that this much more of a body has come, the client's time starts afresh.
const BODY_STEP: usize = 4 << 10;

#[derive(Default)]
pub struct Exchange {
    /// What has been received, and how much of it has been used.
    input: Vec<u8>,
    used: usize,
    reader: RequestReader,
    stage: Stage,
}

#[derive(Default)]
enum Stage {
    #[default]
    Reading,
    /// The route's answer will be put in the slot.
    Waiting(Request, Arc<Mutex<Option<Response>>>),
    /// So many bytes of the body have been written.
    Writing(Response, usize),
    Upgraded(Request),
}

impl Exchange {
    pub fn receive(&mut self, bytes: &[u8]) {
        self.input.extend_from_slice(bytes);
    }

    /// Goes on until it needs the peer or a route, or has written a piece. If a request is answered
    /// with 101, returns it, and the bytes that came after it.
    pub fn proceed(
        &mut self,
        io: &mut TransportIo,
        routes: &Routes,
        answer: impl Fn(&Request, &IoContext) -> Answered,
    ) -> Option<(Request, Vec<u8>)> {
        let piece = PIECE.min(io.session().high_watermark().div_ceil(2));
        while io.output().len() < piece && !io.ended {
            self.stage = match std::mem::take(&mut self.stage) {
                Stage::Reading => self.read(io, routes, &answer)?,
                Stage::Waiting(request, slot) => {
                    let response = slot.lock().unwrap().take();
                    let Some(mut response) = response else {
                        self.stage = Stage::Waiting(request, slot);
                        break;
                    };
                    response.is_last |= self.input.is_empty() && io.session().is_stopping();
                    begin(response, request, routes, io)
                }
                Stage::Writing(response, sent) => write(response, sent, piece, io),
                Stage::Upgraded(request) => {
                    return Some((request, self.input.split_off(self.used)));
                }
            };
        }
        io.is_busy = !io.ended;
        None
    }

    /// The stage that the next request leads to, or `None` if it has not come yet.
    fn read(
        &mut self,
        io: &mut TransportIo,
        routes: &Routes,
        answer: impl Fn(&Request, &IoContext) -> Answered,
    ) -> Option<Stage> {
        if self.input.is_empty() {
            return None;
        }
        let (mut rest, steps) = (&self.input[self.used..], self.reader.body_len() / BODY_STEP);
        let progress = self.reader.read(&mut rest, routes.body_limit());
        self.used = self.input.len() - rest.len();
        if rest.is_empty() {
            (self.input, self.used) = (Vec::new(), 0);
        }
        let request = match progress {
            Ok(Progress::Whole(request)) => request,
            Ok(Progress::NeedsContinue) => {
                io.write(b"HTTP/1.1 100 Continue\r\n\r\n");
                return Some(Stage::Reading);
            }
            Ok(Progress::NeedsMore) => {
                io.alive |= self.reader.body_len() / BODY_STEP > steps;
                return None;
            }
            Err(refusal) => {
                self.end_with(refusal, io);
                self.reader = RequestReader::default();
                return None;
            }
        };
        let session = io.session();
        Some(match session.catch(|| answer(&request, session.context())) {
            None => begin(failure(), request, routes, io),
            Some(Answered::Now(response)) => begin(response, request, routes, io),
            Some(Answered::Later(response)) => {
                let slot = Arc::new(Mutex::new(None));
                let guards = (io.hold(), session.begin_errand());
                let stage = Stage::Waiting(request, slot.clone());
                response.then(move |response| {
                    *slot.lock().unwrap() = Some(response.unwrap_or_else(failure));
                    drop(guards);
                });
                stage
            }
        })
    }

    /// The connection is closing. A browser opens spare ones, on which it has asked nothing.
    pub fn close(&self, reason: CloseReason, io: &mut TransportIo) {
        let (is_waiting, has_begun) =
            (matches!(self.stage, Stage::Waiting(..)), self.reader.has_begun());
        if is_waiting || has_begun && reason == CloseReason::Stopped {
            self.end_with(Response::text(503, "The server is stopping."), io);
        } else if has_begun {
            self.end_with(Response::text(408, "The request was not finished."), io);
        }
    }

    fn end_with(&self, mut response: Response, io: &mut TransportIo) {
        response.is_last = true;
        response.write_head(io.output());
        if !self.reader.is_for_head() {
            io.write(&response.body);
        }
        io.end_input();
    }

    /// The memory that it holds. A body that is shared, as a page's is, is not this connection's.
    pub fn buffered(&self) -> usize {
        let body = match &self.stage {
            Stage::Waiting(request, _) => request.body().len(),
            Stage::Writing(response, _) if std::sync::Arc::strong_count(&response.body) == 1 => {
                response.body.len()
            }
            _ => 0,
        };
        self.input.capacity() + self.reader.buffered() + body
    }
}

fn failure() -> Response {
    Response::text(500, "The server could not answer.")
}

/// Writes the head of the `response` to `request`.
fn begin(response: Response, request: Request, routes: &Routes, io: &mut TransportIo) -> Stage {
    if response.status() == 101 {
        response.write_head(io.output());
        return Stage::Upgraded(request);
    }
    let (head, mut response) = (request.head(), routes.origins.share(&request, response));
    // What follows a request for a WebSocket may be frames.
    response.is_last |= routes.answers_once
        || !head.is_http_1_1()
        || head.lists("Connection", "close")
        || head.lists("Upgrade", "websocket");
    response.write_head(io.output());
    io.close_reason = Some(CloseReason::Served);
    let sent = if request.method() == "HEAD" { response.body.len() } else { 0 };
    Stage::Writing(response, sent)
}

/// Writes up to `piece` more bytes of the body.
fn write(response: Response, sent: usize, piece: usize, io: &mut TransportIo) -> Stage {
    let end = response.body.len().min(sent + piece.saturating_sub(io.output().len()));
    io.write(&response.body[sent..end]);
    if end < response.body.len() {
        return Stage::Writing(response, end);
    }
    (io.alive, io.ended) = (true, response.is_last);
    Stage::Reading
}
