//! What every command shares: reading its arguments, writing to the user, and failing.

pub mod arguments;
mod error;
pub mod terminal;
mod text;
pub mod url;
pub mod values;

#[cfg(test)]
mod arguments_tests;
#[cfg(test)]
mod terminal_tests;
#[cfg(test)]
mod url_tests;
#[cfg(test)]
mod values_tests;

use std::process::ExitCode;
use std::thread;

use strandline::sys::limits;

pub use arguments::{Arguments, Command, Flag};
pub use error::{Error, Result};

/// Prints the error, if there is one, and gives the status to exit with.
pub fn exit_code(outcome: Result) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    terminal::print_error(&error);
    ExitCode::from(error.status())
}

/// The value of `--threads`, or one for each core.
pub fn worker_threads(arguments: &Arguments) -> Result<usize> {
    const MOST: usize = 1024;
    let cores = thread::available_parallelism().map_or(4, usize::from);
    Ok(arguments.value("--threads", values::count_up_to(MOST))?.unwrap_or(cores.min(MOST)))
}

/// Raises the soft limit on open files as far as it goes, and returns it. It is quickest while the
/// process has one thread.
pub fn raise_open_file_limit() -> Result<u64> {
    limits::raise_open_files().map_err(|error| Error::cannot("raise the open-file limit", &error))
}
