//! What a close frame says, and the faults that lead to one (chapter 21).

use std::fmt;

pub const NORMAL: u16 = 1000;
pub const GOING_AWAY: u16 = 1001;
pub const PROTOCOL_ERROR: u16 = 1002;
/// Never on the wire: it stands for a close frame that had no code.
pub const NO_CODE: u16 = 1005;
pub const INVALID_TEXT: u16 = 1007;
pub const TOO_BIG: u16 = 1009;
pub const INTERNAL_ERROR: u16 = 1011;
pub const TRY_LATER: u16 = 1013;

/// A control frame holds 125 bytes, and the code takes two.
const MAX_REASON: usize = 123;

/// Why a WebSocket was closed, as its close frame says.
///
/// ```
/// use strandline::web::Close;
///
/// /// A browser says 1001 when the user leaves the page.
/// fn has_left_the_page(close: &Close) -> bool {
///     close.code() == 1001
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Close {
    code: u16,
    reason: String,
}

impl Close {
    /// The code, or 1005 if the frame had none.
    pub fn code(&self) -> u16 {
        self.code
    }

    /// The reason, which may be empty. It is the peer's own text.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// Keeps as many whole characters of `reason` as fit in a frame.
    pub(super) fn new(code: u16, reason: &str) -> Self {
        let fits = (0..=MAX_REASON).rev().find_map(|len| reason.get(..len));
        Self { code, reason: fits.unwrap_or_default().to_owned() }
    }

    pub(super) fn parse(payload: &[u8]) -> Result<Self, Violation> {
        let (code, reason) = match payload {
            [] => return Ok(Self::new(NO_CODE, "")),
            [_] => return Err(Violation::protocol("a close code has two bytes")),
            [high, low, reason @ ..] => (u16::from_be_bytes([*high, *low]), reason),
        };
        if !may_be_sent(code) {
            return Err(Violation::protocol("that close code may not be sent"));
        }
        Ok(Self::new(code, str::from_utf8(reason).map_err(|_| Violation::INVALID_TEXT)?))
    }

    pub(super) fn to_payload(&self) -> Vec<u8> {
        match self.code {
            NO_CODE => Vec::new(),
            code => [&code.to_be_bytes(), self.reason.as_bytes()].concat(),
        }
    }
}

/// Whether `code` is registered for use on the wire, or is left to libraries and applications.
pub fn may_be_sent(code: u16) -> bool {
    matches!(code, 1000..=1003 | 1007..=1014 | 3000..=4999)
}

/// A rule that the peer has broken, and the close code that tells it so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Violation {
    pub code: u16,
    pub rule: &'static str,
}

impl Violation {
    pub const INVALID_TEXT: Self = Self { code: INVALID_TEXT, rule: "text must be UTF-8" };
    pub const TOO_BIG: Self = Self { code: TOO_BIG, rule: "the message is over the size limit" };

    /// A breach of the frame format. `rule` goes to the peer, as the close frame's reason.
    pub const fn protocol(rule: &'static str) -> Self {
        Self { code: PROTOCOL_ERROR, rule }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (WebSocket close code {})", self.rule, self.code)
    }
}
