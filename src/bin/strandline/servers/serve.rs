//! `strandline serve`: the servers that come with the engine.

use std::path::Path;

use strandline::net::{Handler, LengthPrefixed, NetworkService};
use strandline::task::AsyncHandler;
use strandline::web::WebSocket;

use super::arena::{Arena, MAX_LINE};
use super::frames::{Echo, Fanout, echo};
use super::server::{Server, client_limit};
use super::{flags, relayed};
use crate::cli::{Arguments, Command, Error, Flag, Result, url, values};

const MAX_FRAME: usize = 1 << 20;
const HIGH_WATERMARK: usize = 16 << 20;

pub const SERVE: Command = Command {
    name: "serve",
    operands: "echo|fanout|arena",
    summary: "Run a server until Ctrl-C",
    details: "  \
  echo    returns each frame to its sender
  fanout  sends each frame to every client, its sender too
  arena   a small game that keeps its scores; play it with `strandline connect 9000`

A frame is a big-endian u32 length and that many bytes; the arena speaks lines.
With --websocket a frame is a WebSocket message, and keeps its type, text or binary.
Ctrl-C or SIGTERM stops the server gracefully, and a second one stops it at once.",
    flags: &[
        flags::LISTEN,
        flags::THREADS,
        flags::TOPOLOGY,
        Flag::value(
            "--idle-timeout",
            "D",
            "Close silent clients (default 30s, arena 10m; 0: never)",
        ),
        flags::DRAIN_TIMEOUT,
        Flag::value("--max-frame", "SIZE", "The longest frame (default 1MiB, arena 4KiB)"),
        flags::MAX_CONNECTIONS,
        flags::MAX_BUFFERED,
        flags::METRICS,
        flags::LOG,
        Flag::value("--data", "DIR", "The arena's folder (default ./arena-data)"),
        Flag::switch("--async", "Run echo with a task for each client, in place of a handler"),
        Flag::switch("--websocket", "Have echo or fanout speak WebSocket"),
        flags::ALLOW_ORIGIN,
        Flag::value("--nats", "URL,...", "Join fanout with the other servers on this NATS broker"),
        flags::PROXY_PROTOCOL,
    ],
    run,
};

fn run(arguments: &Arguments) -> Result {
    if arguments.has("--allow-origin") && !arguments.has("--websocket") {
        return Err(Error::usage("--allow-origin is for a server with --websocket"));
    }
    match arguments.operand(0).unwrap_or_default().to_lowercase().as_str() {
        "echo" | "arena" if arguments.has("--nats") => Err(Error::usage("--nats is for fanout")),
        "echo" if arguments.has("--async") => serve_frames(arguments, || AsyncHandler::new(echo)),
        _ if arguments.has("--async") => Err(Error::usage("--async is for the echo server")),
        "echo" => serve_frames(arguments, || Echo),
        "fanout" => serve_frames(arguments, || Fanout),
        "arena" => serve_arena(arguments),
        other => Err(Error::usage(format!("there is no server {other:?}"))
            .advise("Choose echo, fanout or arena.")),
    }
}

fn serve_frames<H: Handler>(arguments: &Arguments, make_handler: fn() -> H) -> Result {
    if arguments.has("--data") {
        return Err(Error::usage("--data is for the arena: this server stores nothing"));
    }
    let max_frame = arguments.value("--max-frame", values::size_up_to(u32::MAX as usize))?;
    let max_frame = max_frame.unwrap_or(MAX_FRAME);
    // One reply of the greatest size must not make its receiver a slow consumer.
    let watermark = HIGH_WATERMARK.max(max_frame.saturating_mul(2));
    let builder = NetworkService::builder().high_watermark(watermark);
    let origins = arguments.value("--allow-origin", url::origins)?.unwrap_or_default();
    let client_limit = if arguments.has("--nats") { client_limit(arguments)? } else { usize::MAX };
    let server = Server::start(arguments, builder, client_limit)?;
    let frames = LengthPrefixed::new(max_frame);
    let messages = WebSocket::server().typed().max_message(max_frame);
    let messages = origins.iter().fold(messages, |codec, origin| codec.allow_origin(origin));
    match (server.connect_to_nats()?, arguments.has("--websocket")) {
        (None, false) => server.run(frames, make_handler),
        (None, true) => server.run(messages, make_handler),
        (Some(nats), false) => relayed::serve(server, &nats, "frames", frames),
        (Some(nats), true) => relayed::serve(server, &nats, "websocket", messages),
    }
}

fn serve_arena(arguments: &Arguments) -> Result {
    if arguments.has("--websocket") {
        return Err(Error::usage("--websocket is for echo and fanout: the arena speaks lines"));
    }
    let max_line = arguments.value("--max-frame", values::size_up_to(MAX_FRAME))?;
    let data = arguments.text("--data").unwrap_or("arena-data");
    let server = Server::start(arguments, Arena::service(), client_limit(arguments)?)?;
    let max_line = max_line.unwrap_or(MAX_LINE);
    let arena = Arena::open(&server.service, Path::new(data), max_line, &server.logger())?;
    server.run(arena.lines(), move || arena.handler())
}
