//! Reads WebSocket frames out of a stream, for stories and for the blocking client (chapter 20).
//!
//! It shares no code with `web`, which it is there to test.

use super::entry::quote;

pub const CONTINUATION: u8 = 0;
pub const TEXT: u8 = 1;
pub const BINARY: u8 = 2;
pub const CLOSE: u8 = 8;
pub const PING: u8 = 9;
pub const PONG: u8 = 10;

pub struct Frame {
    pub is_last: bool,
    pub opcode: u8,
    /// Unmasked.
    pub payload: Vec<u8>,
}

impl Frame {
    /// Takes a frame off the front of `input`, if all of it is there.
    pub fn take(input: &mut Vec<u8>) -> Option<Self> {
        let (&[first, second], rest) = input.split_first_chunk()?;
        let (length, rest) = match second & 0x7f {
            126 => rest.split_at_checked(2)?,
            127 => rest.split_at_checked(8)?,
            short => (&[short][..], rest),
        };
        let length = length.iter().fold(0, |length, &byte| length << 8 | usize::from(byte));
        let (key, rest) =
            if second & 0x80 == 0 { (&[0; 4], rest) } else { rest.split_first_chunk()? };
        let (payload, rest) = rest.split_at_checked(length)?;
        let payload = masked(payload, key).collect();
        input.drain(..input.len() - rest.len());
        Some(Self { is_last: first & 0x80 != 0, opcode: first & 0x0f, payload })
    }

    /// The code in a close frame.
    pub fn close_code(&self) -> Option<u16> {
        self.payload
            .first_chunk()
            .filter(|_| self.opcode == CLOSE)
            .map(|&it| u16::from_be_bytes(it))
    }

    fn describe(&self, is_full: bool) -> String {
        if let Some(code) = self.close_code() {
            return format!("close {code} {}", quote(&self.payload[2..], is_full));
        }
        let kind = match self.opcode {
            CONTINUATION => "continuation",
            TEXT => "text",
            BINARY => "binary",
            CLOSE => "close",
            PING => "ping",
            PONG => "pong",
            _ => "unknown frame",
        };
        let more = if self.is_last { "" } else { " (more follows)" };
        format!("{kind} {}{more}", quote(&self.payload, is_full))
    }
}

pub fn masked(payload: &[u8], key: &[u8; 4]) -> impl Iterator<Item = u8> {
    payload.iter().zip(key.iter().cycle()).map(|(byte, key)| byte ^ key)
}

/// The length of the HTTP head at the start of `input`, if all of it is there.
pub fn head_length(input: &[u8]) -> Option<usize> {
    input.windows(4).position(|bytes| bytes == b"\r\n\r\n").map(|start| start + 4)
}

/// Follows one direction of a connection, and puts its bytes into words.
#[derive(Default)]
pub struct Decoder {
    /// Half a head, or half a frame.
    pending: Vec<u8>,
    /// `None` until the stream's start has shown it.
    is_websocket: Option<bool>,
}

impl Decoder {
    /// The short and the full description of the stream's next `bytes`.
    pub fn describe(&mut self, bytes: &[u8]) -> [String; 2] {
        let mut plain = bytes.len();
        if self.is_websocket != Some(false) {
            self.pending.extend(bytes);
        }
        if self.is_websocket == Some(true) {
            plain = 0;
        } else if let Some(length) = head_length(&self.pending) {
            plain -= self.pending.len() - length;
            let head = String::from_utf8_lossy(&self.pending[..length]).to_lowercase();
            self.is_websocket = Some(head.replace(' ', "").contains("\nupgrade:websocket"));
            self.pending.drain(..length);
        }
        if self.is_websocket != Some(true) {
            // No head is this long, so stop looking for the end of one.
            if self.is_websocket.is_some() || self.pending.len() > 16 << 10 {
                (self.is_websocket, self.pending) = (Some(false), Vec::new());
            }
            return [false, true].map(|is_full| quote(bytes, is_full));
        }
        let frames: Vec<Frame> = std::iter::from_fn(|| Frame::take(&mut self.pending)).collect();
        let rest = &bytes[bytes.len().saturating_sub(self.pending.len())..];
        [false, true].map(|is_full| {
            let head = (plain > 0).then(|| quote(&bytes[..plain], is_full));
            let frames = frames.iter().map(|frame| frame.describe(is_full));
            let rest =
                (!rest.is_empty()).then(|| format!("part of a frame {}", quote(rest, is_full)));
            head.into_iter().chain(frames).chain(rest).collect::<Vec<_>>().join(", ")
        })
    }
}
