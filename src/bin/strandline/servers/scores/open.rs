//! Ties the life of the store to that of a service (chapter 18).

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use strandline::PanicHook;
use strandline::net::NetworkService;
use strandline::observe::Logger;
use strandline::store::{DbTaskOptions, StoreError};

use super::score_store::ScoreStore;
use crate::cli::terminal::printable;
use crate::cli::{Error, Result};

/// The least that the last snapshot is given, however little is left of the drain timeout.
const FLUSH_TIME: Duration = Duration::from_secs(1);

/// Opens the store in `data`, so that its failure stops `service`, and that service's stop flushes it.
pub fn open_store(
    service: &NetworkService,
    data: &Path,
    logger: &Logger,
) -> Result<Arc<ScoreStore>> {
    let stop = service.stop_handle();
    let options =
        DbTaskOptions::new().panic_hook(log_panics(logger)).on_failure(move |_| stop.stop());
    let store = ScoreStore::open(data, options, logger.clone(), service.metrics());
    let store = Arc::new(store.map_err(advise)?);
    let flushed = Arc::clone(&store);
    service.flush_on_stop(move |left| Ok(flushed.stop(left.max(FLUSH_TIME))?))?;
    Ok(store)
}

pub fn log_panics(logger: &Logger) -> PanicHook {
    let logger = logger.clone();
    PanicHook::new(move |message| logger.error(format_args!("an arena job panicked: {message}")))
}

fn advise(error: StoreError) -> Error {
    let advice = match error {
        StoreError::InUse { .. } => "Stop the other server, or choose another folder with --data.",
        StoreError::Io { .. } => "Choose a folder that you can write to with --data.",
        _ => "Restore the folder from a copy, or start afresh in another with --data.",
    };
    Error::failure(printable(&error.to_string())).advise(advice)
}
