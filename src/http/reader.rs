//! From bytes to whole requests (chapter 21).

use super::body::BodyReader;
use super::head::{BadHead, Head, HeadReader, is_token, split_words};
use super::request::Request;
use super::response::Response;

/// Gathers one request after another, from as many reads as each takes.
#[derive(Default)]
pub struct RequestReader {
    head: HeadReader,
    body: Option<(Head, BodyReader)>,
    is_for_head: bool,
}

pub enum Progress {
    NeedsMore,
    /// The client waits to be told `100 Continue` before it sends the body.
    NeedsContinue,
    Whole(Request),
}

impl RequestReader {
    /// Takes bytes from the start of `input`, up to a request's end at most. The error is the answer
    /// that the client is owed, after which the connection must close.
    pub fn read(&mut self, input: &mut &[u8], max_body: usize) -> Result<Progress, Response> {
        let (head, mut body) = match self.body.take() {
            Some(begun) => begun,
            None => {
                self.is_for_head = false;
                let read = self.head.read(input, is_request_line).map_err(refusal)?;
                let Some((head, taken)) = read else {
                    *input = &[];
                    return Ok(Progress::NeedsMore);
                };
                *input = &input[taken..];
                self.is_for_head = head.word(0) == "HEAD";
                let is_http_1_1 = head.is_http_1_1();
                check_host(&head, is_http_1_1)?;
                let body = BodyReader::new(&head, is_http_1_1, max_body)?;
                if !body.is_whole() && is_http_1_1 && head.lists("Expect", "100-continue") {
                    self.body = Some((head, body));
                    return Ok(Progress::NeedsContinue);
                }
                (head, body)
            }
        };
        body.read(input)?;
        if body.is_whole() {
            return Ok(Progress::Whole(Request::new(head, body.bytes)));
        }
        self.body = Some((head, body));
        Ok(Progress::NeedsMore)
    }

    /// Whether it holds a part of a request.
    pub fn has_begun(&self) -> bool {
        self.head.has_begun() || self.body.is_some()
    }

    /// Whether the latest request is known to be a `HEAD`, to which even a refusal has no body.
    pub fn is_for_head(&self) -> bool {
        self.is_for_head
    }

    /// How much of a body has come.
    pub fn body_len(&self) -> usize {
        self.body.as_ref().map_or(0, |(_, body)| body.bytes.len())
    }

    /// The memory that it holds.
    pub fn buffered(&self) -> usize {
        let begun = self.body.as_ref().map(|(head, body)| head.len() + body.bytes.capacity());
        self.head.buffered() + begun.unwrap_or(0)
    }
}

fn refusal(why: BadHead) -> Response {
    match why {
        BadHead::TooLong => Response::text(431, "A request's head may have 16 KiB at most."),
        BadHead::Malformed => Response::text(400, "That is not an HTTP/1.1 request."),
    }
}

fn is_request_line(line: &[u8]) -> bool {
    let mut words = split_words(line);
    let [Some(method), _, Some(version), None] = [(); 4].map(|()| words.next()) else {
        return false;
    };
    is_token(method) && matches!(version.strip_prefix(b"HTTP/1."), Some([b'0'..=b'9']))
}

fn check_host(head: &Head, is_required: bool) -> Result<(), Response> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b".:-[]_~%".contains(&byte);
    let mut hosts = head.values("Host");
    match (hosts.next(), hosts.next()) {
        (Some(host), None) if host.bytes().all(is_allowed) => Ok(()),
        (None, _) if !is_required => Ok(()),
        _ => Err(Response::text(400, "A request needs one valid Host header.")),
    }
}
