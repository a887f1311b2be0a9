//! What a NATS server sends: lines of text, of which a MSG is followed by a payload (chapter 24).

use std::io::{self, ErrorKind};

use crate::json;
use crate::net::{Codec, Decoded, Output};

/// An INFO lists the whole cluster, so it may be long.
const LONGEST_LINE: usize = 64 << 10;
/// No server's `max_payload` can be set higher.
const LONGEST_PAYLOAD: usize = 64 << 20;
/// It leaves room for the rest of a line within 1,024 bytes, the lowest default of any server.
const LONGEST_SUBJECT: usize = 900;

/// A frame is one whole operation, with its line ends.
#[derive(Clone)]
pub(super) struct NatsCodec;

impl Codec for NatsCodec {
    fn decode<'a>(&'a mut self, input: &'a [u8]) -> Decoded<'a> {
        let Some(line) = first_line(input) else {
            return if input.len() < LONGEST_LINE { Decoded::Incomplete } else { Decoded::Invalid };
        };
        let mut consumed = line.len();
        if words(line).next().is_some_and(|name| {
            name.eq_ignore_ascii_case(b"MSG") || name.eq_ignore_ascii_case(b"HMSG")
        }) {
            match words(line).next_back().and_then(number) {
                Some(len) if len <= LONGEST_PAYLOAD as u64 => consumed += len as usize + 2,
                _ => return Decoded::Invalid,
            }
        }
        match input.get(..consumed) {
            Some(frame) if frame.ends_with(b"\r\n") => Decoded::Frame { frame, consumed },
            Some(_) => Decoded::Invalid,
            None => Decoded::Incomplete,
        }
    }

    fn encode(&self, operations: &[u8], output: &mut Output) {
        output.put(operations);
    }

    fn explain(&self, _input: &[u8]) -> String {
        "the input does not follow the NATS protocol".to_owned()
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Operation<'a> {
    Message {
        subject: &'a str,
        /// The subscription that it is for.
        id: u64,
        payload: &'a [u8],
    },
    /// Nobody has subscribed to the request whose reply was to come on `subject`.
    NoResponder {
        subject: &'a str,
        id: u64,
    },
    Info(Info),
    Ping,
    Pong,
    Ok,
    /// The server's words, with any control characters escaped.
    Error(String),
}

/// What a server says about itself.
#[derive(Debug, PartialEq)]
pub(super) struct Info {
    pub max_payload: usize,
    pub tls_required: bool,
    /// `HOST:PORT` of each server in the cluster.
    pub connect_urls: Vec<String>,
}

impl<'a> Operation<'a> {
    /// Reads a frame of [`NatsCodec`]'s.
    pub fn parse(frame: &'a [u8]) -> Option<Self> {
        let line = first_line(frame)?;
        let mut words = words(line);
        let name = words.next()?;
        let is = |known: &str| name.eq_ignore_ascii_case(known.as_bytes());
        let rest = || String::from_utf8_lossy(line.trim_ascii()[name.len()..].trim_ascii());
        if is("MSG") || is("HMSG") {
            // Another client can publish to any bytes, and that must not cost this one its link.
            let subject = str::from_utf8(words.next()?).unwrap_or("\u{fffd}");
            let payload = frame[line.len()..].strip_suffix(b"\r\n")?;
            let id = number(words.next()?)?;
            // An HMSG gives the length of its headers, and then that of the whole.
            let headers = if is("HMSG") { number(words.nth_back(1)?)? } else { 0 };
            Some(match payload.split_at_checked(headers as usize)? {
                (b"NATS/1.0 503\r\n\r\n", b"") => Self::NoResponder { subject, id },
                (_, payload) => Self::Message { subject, id, payload },
            })
        } else if is("INFO") {
            Info::parse(&rest()).map(Self::Info)
        } else if is("-ERR") {
            Some(Self::Error(format!("{:?}", rest().trim_matches('\''))))
        } else {
            let plain = [("PING", Self::Ping), ("PONG", Self::Pong), ("+OK", Self::Ok)];
            plain.into_iter().find_map(|(known, operation)| is(known).then_some(operation))
        }
    }
}

impl Info {
    fn parse(object: &str) -> Option<Self> {
        let field = |name| json::field(object, name);
        let urls = field("connect_urls").and_then(json::elements).unwrap_or_default();
        Some(Self {
            max_payload: field("max_payload")?.parse().ok()?,
            tls_required: field("tls_required") == Some("true"),
            connect_urls: urls.into_iter().filter_map(json::plain_string).map(Into::into).collect(),
        })
    }
}

/// Fails unless `subject` is tokens with dots between them. A space or a line end in one would let it
/// smuggle in operations of its own.
pub(crate) fn check_subject(subject: &str, may_have_wildcards: bool) -> io::Result<()> {
    let mut tokens = subject.as_bytes().split(|&byte| byte == b'.').peekable();
    let mut fault = (subject.len() > LONGEST_SUBJECT).then_some("it has more than 900 bytes");
    while let (None, Some(token)) = (fault, tokens.next()) {
        fault = match token {
            b"" => Some("it has an empty token"),
            b"*" | b">" if !may_have_wildcards => Some("only a subscription may have wildcards"),
            b">" if tokens.peek().is_some() => Some("> must be its last token"),
            _ if token.iter().any(|&byte| byte == b' ' || byte.is_ascii_control()) => {
                Some("it has a space or a control character")
            }
            _ => None,
        };
    }
    let Some(fault) = fault else { return Ok(()) };
    Err(io::Error::new(ErrorKind::InvalidInput, format!("{subject:?} is not a subject: {fault}")))
}

/// With its line end.
fn first_line(input: &[u8]) -> Option<&[u8]> {
    let end = input.iter().take(LONGEST_LINE).position(|&byte| byte == b'\n')?;
    Some(&input[..=end])
}

fn words(line: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    line.split(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\n')).filter(|word| !word.is_empty())
}

fn number(word: &[u8]) -> Option<u64> {
    str::from_utf8(word).ok()?.parse().ok()
}
