//! The flags that `serve` and `play` describe in the same words.

use crate::cli::Flag;

pub const LISTEN: Flag =
    Flag::value("--listen", "ADDR", "Where to listen (default 127.0.0.1:9000)");
pub const THREADS: Flag = Flag::value("--threads", "N", "Workers (default: one for each core)");
pub const TOPOLOGY: Flag = Flag::value("--topology", "KIND", "per-worker (default) or shared");
pub const DRAIN_TIMEOUT: Flag =
    Flag::value("--drain-timeout", "D", "How long a stop may take (default 5s)");
pub const MAX_CONNECTIONS: Flag =
    Flag::value("--max-connections", "N", "Leave further clients waiting (default: all that fit)");
pub const MAX_BUFFERED: Flag =
    Flag::value("--max-buffered", "SIZE", "For half frames, backlogs and jobs (default 1GiB)");
pub const METRICS: Flag =
    Flag::value("--metrics", "ADDR", "Answer GET /metrics and GET /ready there");
pub const LOG: Flag = Flag::value("--log", "FILE", "Append the log to a file, in place of stderr");
pub const ALLOW_ORIGIN: Flag = Flag::value(
    "--allow-origin",
    "URL,...",
    "Your site, behind a proxy, and others to let in (*: any)",
);
pub const PROXY_PROTOCOL: Flag =
    Flag::switch("--proxy-protocol", "Expect a proxy's PROXY header on every connection");
