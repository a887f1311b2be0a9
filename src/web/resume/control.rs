//! The messages in which the two ends speak of the session itself (chapter 22).
//!
//! Each is a text message that starts with U+0000, and goes on with words and numbers.

use std::fmt;
use std::time::Duration;

use crate::web::frame::Opcode;
use crate::web::role::Role;

/// The subprotocol, which carries the version. With `+` and an application's own, it stands for both.
pub const PROTOCOL: &str = "strandline.resume.v1";
/// The close code that refuses a token, or says that the session is lost.
pub const REFUSED: u16 = 3410;
/// The close code that ends a connection and not its session. A browser has no way to send none.
pub const MOVING: u16 = 3411;
/// No control message is longer.
pub const MAX_LEN: u32 = 128;

/// The secret that proves a session to be the client's. It has no `Debug`, so it gets into no log.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Token(pub [u8; 16]);

impl Token {
    pub fn new() -> Self {
        Self(crate::sys::random_bytes())
    }

    fn to_hex(self) -> String {
        format!("{:032x}", u128::from_be_bytes(self.0))
    }

    fn parse(digits: &str) -> Option<Self> {
        let number = u128::from_str_radix(digits, 16).ok().filter(|_| digits.len() == 32)?;
        Some(Self(number.to_be_bytes()))
    }
}

/// Thirty-two hexadecimal digits from the system's random source, for a login's cookie, say. In a
/// simulation they are unique, and the same when the run is repeated.
///
/// ```
/// use strandline::web::random_token;
///
/// assert_ne!(random_token(), random_token());
/// ```
pub fn random_token() -> String {
    Token::new().to_hex()
}

// ANCHOR: control
/// A number is how many messages the sender has received in the whole session.
#[derive(Clone, Copy)]
pub enum Control {
    /// A client's first words. With the token, it can ask again if it never hears the answer.
    Start(Token),
    Resume(Token, u64),
    /// The server's answer to either, with the next token and the grace period.
    Welcome(Token, u64, Duration),
    Ack(u64),
    /// An `Ack` that asks for one in return.
    Ask(u64),
    /// The next message is the application's, although it starts with U+0000.
    Data,
    /// The next message is the application's, and is neither counted nor kept.
    Newest,
}
// ANCHOR_END: control

impl Control {
    /// Whether a message, given with its opcode in front, claims to be one.
    pub fn is_claimed_by(typed: &[u8]) -> bool {
        typed.starts_with(&[Opcode::Text as u8, 0])
    }

    pub fn parse(typed: &[u8]) -> Option<Self> {
        let text = str::from_utf8(typed.strip_prefix(&[Opcode::Text as u8, 0])?).ok()?;
        Some(match text.splitn(5, ' ').collect::<Vec<_>>()[..] {
            ["start", token] => Self::Start(Token::parse(token)?),
            ["resume", token, count] => Self::Resume(Token::parse(token)?, count.parse().ok()?),
            ["welcome", token, count, grace] => {
                let grace = Duration::from_millis(grace.parse().ok()?);
                Self::Welcome(Token::parse(token)?, count.parse().ok()?, grace)
            }
            ["ack", count] => Self::Ack(count.parse().ok()?),
            ["ask", count] => Self::Ask(count.parse().ok()?),
            ["data"] => Self::Data,
            ["newest"] => Self::Newest,
            _ => return None,
        })
    }

    /// Appends it to `wire` as a whole frame.
    pub fn write(self, role: Role, wire: &mut Vec<u8>) {
        let text = format!("\0{self}");
        role.write_frame(Opcode::Text, text.as_bytes(), |bytes| wire.extend_from_slice(bytes));
    }
}

impl fmt::Display for Control {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hex = Token::to_hex;
        match *self {
            Self::Start(token) => write!(f, "start {}", hex(token)),
            Self::Resume(token, count) => write!(f, "resume {} {count}", hex(token)),
            Self::Welcome(token, count, grace) => {
                write!(f, "welcome {} {count} {}", hex(token), grace.as_millis() as u32)
            }
            Self::Ack(count) => write!(f, "ack {count}"),
            Self::Ask(count) => write!(f, "ask {count}"),
            Self::Data => f.write_str("data"),
            Self::Newest => f.write_str("newest"),
        }
    }
}
