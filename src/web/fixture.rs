//! What the tests of `web` share. It builds frames by hand, so that it does not rely on the code
//! that it tests.

use std::hash::{DefaultHasher, Hasher};

pub const KEY: [u8; 4] = [0x37, 0xfa, 0x21, 0x3d];

// First bytes. A name without `MORE` has FIN set.
pub const TEXT: u8 = 0x81;
pub const BINARY: u8 = 0x82;
pub const TEXT_MORE: u8 = 0x01;
pub const BINARY_MORE: u8 = 0x02;
pub const MORE: u8 = 0x00;
pub const LAST: u8 = 0x80;
pub const CLOSE: u8 = 0x88;
pub const PING: u8 = 0x89;
pub const PONG: u8 = 0x8a;

/// A request with RFC 6455's own sample key, and `extra` lines.
pub fn upgrade(target: &str, extra: &str) -> String {
    format!(
        "GET {target} HTTP/1.1\r\nHost: game.test\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
         Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n{extra}\r\n"
    )
}

/// A frame as a server sends it.
pub fn plain(first: u8, payload: &[u8]) -> Vec<u8> {
    let length = match payload.len() {
        len @ ..126 => vec![len as u8],
        len @ ..65536 => [&[126], &(len as u16).to_be_bytes()[..]].concat(),
        len => [&[127], &(len as u64).to_be_bytes()[..]].concat(),
    };
    [&[first], &length[..], payload].concat()
}

/// A frame as a client sends it.
pub fn masked(first: u8, payload: &[u8]) -> Vec<u8> {
    let mut frame = plain(first, payload);
    frame.truncate(frame.len() - payload.len());
    frame[1] |= 0x80;
    frame.extend(KEY);
    frame.extend(payload.iter().zip(KEY.iter().cycle()).map(|(byte, key)| byte ^ key));
    frame
}

/// A close frame's payload.
pub fn closing(code: u16, reason: &str) -> Vec<u8> {
    [&code.to_be_bytes(), reason.as_bytes()].concat()
}

/// Numbers that are the same in every run.
pub struct Seeded(DefaultHasher);

impl Seeded {
    pub fn new(seed: u64) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write_u64(seed);
        Self(hasher)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.write_u8(0);
        self.0.finish() as usize % bound
    }
}
