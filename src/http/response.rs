//! An HTTP response (chapter 21).

use std::cell::RefCell;
use std::sync::Arc;
use std::time::SystemTime;

use super::head::field_line;
use crate::observe::date;
use crate::sys::simulated::wall_clock;

thread_local! {
    /// The last second in which this thread wrote a response, and its `Date` line.
    static DATE: RefCell<(u64, String)> = const { RefCell::new((u64::MAX, String::new())) };
}

/// What a route answers, or what refuses a request for a WebSocket. A clone shares its body.
///
/// ```
/// use strandline::web::Response;
///
/// let busy = Response::text(503, "The server is full.").header("Retry-After", "30");
/// assert_eq!(busy.status(), 503);
/// ```
#[derive(Clone, Debug)]
pub struct Response {
    status: u16,
    /// Whole lines, each with its CRLF. The first gives the type.
    fields: String,
    says_how_to_cache: bool,
    /// The connection ends after it.
    pub(crate) is_last: bool,
    pub(crate) body: Arc<Vec<u8>>,
}

impl Response {
    /// An answer with any kind of body. With the status 204, 205 or 304, the body is left out.
    ///
    /// # Panics
    ///
    /// If `status` is not from 200 to 599.
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        assert!((200..600).contains(&status), "{status} is not the status of a final response");
        let body = if matches!(status, 204 | 205 | 304) { Vec::new() } else { body.into() };
        let (fields, body) = (field_line("Content-Type", content_type), Arc::new(body));
        Self { status, fields, says_how_to_cache: false, is_last: false, body }
    }

    /// Like [`new`](Self::new), with `message` as a line of plain text.
    pub fn text(status: u16, message: &str) -> Self {
        Self::new(status, "text/plain; charset=utf-8", [message, "\n"].concat())
    }

    /// Adds a header. Control characters in `value` become spaces. `Connection: close` ends the
    /// connection. `Content-Length`, `Transfer-Encoding` and `Date` are the server's, and are ignored.
    ///
    /// # Panics
    ///
    /// If `name` is not a header's name.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        let is = |other: &str| name.eq_ignore_ascii_case(other);
        self.says_how_to_cache |= is("Cache-Control");
        if is("Content-Type") {
            self.fields
                .replace_range(..=self.fields.find('\n').unwrap_or(0), &field_line(name, value));
        } else if is("Connection") && value.eq_ignore_ascii_case("close") {
            self.is_last = true;
        } else if !["Content-Length", "Transfer-Encoding", "Date"].into_iter().any(is) {
            self.fields += &field_line(name, value);
        }
        self
    }

    /// Its status code.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// The answer that hands the connection to another protocol.
    pub(crate) fn switching(fields: String) -> Self {
        Self { status: 101, fields, says_how_to_cache: false, is_last: false, body: Arc::default() }
    }

    /// Appends all that goes ahead of the body.
    pub(crate) fn write_head(&self, wire: &mut Vec<u8>) {
        wire.extend_from_slice(b"HTTP/1.1 ");
        write_number(self.status.into(), wire);
        for text in [" ", reason_phrase(self.status), "\r\n", &self.fields] {
            wire.extend_from_slice(text.as_bytes());
        }
        if !matches!(self.status, 101 | 204 | 304) {
            wire.extend_from_slice(b"Content-Length: ");
            write_number(self.body.len(), wire);
            wire.extend_from_slice(b"\r\n");
        }
        if self.status != 101 {
            write_date(wire);
            // Without it, a browser may take text that quotes a user for a page or a script.
            wire.extend_from_slice(b"X-Content-Type-Options: nosniff\r\n");
            if !self.says_how_to_cache {
                wire.extend_from_slice(b"Cache-Control: no-cache\r\n");
            }
        }
        wire.extend_from_slice(if self.is_last { b"Connection: close\r\n\r\n" } else { b"\r\n" });
    }
}

fn write_number(number: usize, wire: &mut Vec<u8>) {
    if number >= 10 {
        write_number(number / 10, wire);
    }
    wire.push(b'0' + (number % 10) as u8);
}

fn write_date(wire: &mut Vec<u8>) {
    let now = wall_clock().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
    DATE.with_borrow_mut(|(second, line)| {
        if *second != now {
            (*second, *line) = (now, date_line(now));
        }
        wire.extend_from_slice(line.as_bytes());
    });
}

pub(super) fn date_line(seconds: u64) -> String {
    let name = |names: &'static str, index: u64| &names[3 * index as usize..][..3];
    let days = seconds / 86_400;
    let (year, month, day) = date(days);
    let weekday = name("ThuFriSatSunMonTueWed", days % 7);
    let month = name("JanFebMarAprMayJunJulAugSepOctNovDec", month - 1);
    let (hour, minute, second) = (seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    format!("Date: {weekday}, {day:02} {month} {year} {hour:02}:{minute:02}:{second:02} GMT\r\n")
}

/// The phrase is for people, and may be empty.
fn reason_phrase(status: u16) -> &'static str {
    match status {
        101 => "Switching Protocols",
        200 => "OK",
        400 => "Bad Request",
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "Not Found",
        405 => "Method Not Allowed",
        408 => "Request Timeout",
        413 => "Content Too Large",
        426 => "Upgrade Required",
        429 => "Too Many Requests",
        431 => "Request Header Fields Too Large",
        500 => "Internal Server Error",
        503 => "Service Unavailable",
        _ => "",
    }
}
