//! The workers, the heartbeat and the stop (chapter 17).

// Each of these modules uses only the ones before it.

mod probe;

mod workers;

mod stop;

mod supervisor;

mod network_service;

mod builder;

pub use builder::{ServiceBuilder, Topology};
pub use network_service::{NetworkService, StopHandle, raise_open_file_limit};
