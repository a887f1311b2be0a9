//! How a command fails: what went wrong, what to do next, and the status to exit with.

use std::fmt::{self, Display};
use std::io::{self, ErrorKind};

use super::text::printable;

/// What a command, or a step of one, comes to.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// Why a command did not succeed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    message: String,
    status: u8,
}

impl Error {
    /// The command line is wrong. Exit status 2.
    pub fn usage(message: impl Display) -> Self {
        Self { message: message.to_string(), status: 2 }
    }

    /// The command was understood, and did not work. Exit status 1.
    pub fn failure(message: impl Display) -> Self {
        Self { message: message.to_string(), status: 1 }
    }

    /// A failure that the command's output has already explained. Exit status 1, and no message.
    pub fn silent() -> Self {
        Self::failure("")
    }

    /// A failure of the system to do `what`, which reads on from "cannot".
    pub fn cannot(what: impl Display, cause: &io::Error) -> Self {
        // Each system words these differently, and they are the ones that users meet.
        let cause: &dyn Display = match cause.kind() {
            ErrorKind::AddrInUse => &"the address is in use",
            ErrorKind::AddrNotAvailable => &"the address is not available on this machine",
            ErrorKind::ConnectionRefused => &"nothing is listening there",
            _ => cause,
        };
        Self::failure(printable(&format!("cannot {what}: {cause}")))
    }

    /// Adds a sentence that says what to do next.
    #[must_use]
    pub fn advise(self, advice: impl Display) -> Self {
        Self { message: format!("{}\n  {advice}", self.message), ..self }
    }

    /// The status to exit with.
    pub fn status(&self) -> u8 {
        self.status
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// For errors that already say what they are about. Give the others to [`Error::cannot`].
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::failure(printable(&error.to_string()))
    }
}
