//! The command line of `strandline play`, and the link that it prints (chapter 22).

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;

use strandline::sys;

use super::game::{Game, MAX_MESSAGE};
use super::ship::SLOTS;
use crate::cli::terminal::Colour;
use crate::cli::{Arguments, Command, Flag, Result, url, values};
use crate::servers::flags;
use crate::servers::server::{Server, client_limit};

const BOTS: usize = 5;
/// A lecture hall may share one address.
const PER_ADDRESS: usize = 256;

pub const PLAY: Command = Command {
    name: "play",
    operands: "",
    summary: "Run a game that you and your friends play in a browser",
    details: "\
It prints the link to open. Add ?room=NAME to that for a room of your own; a room holds 32 players.
With --listen 0.0.0.0:9000, others on your network can join. Scores are kept for each room.",
    flags: &[
        flags::LISTEN,
        Flag::value("--data", "DIR", "Where the scores are kept (default ./play-data)"),
        Flag::value("--bots", "N", "Bots in each room, from 0 to 31 (default 5)"),
        flags::THREADS,
        flags::TOPOLOGY,
        Flag::value("--idle-timeout", "D", "Close silent clients (default 30s; 0: never)"),
        flags::DRAIN_TIMEOUT,
        Flag::value("--max-frame", "SIZE", "The longest message from a client (default 4KiB)"),
        flags::MAX_CONNECTIONS,
        Flag::value(
            "--max-per-address",
            "N",
            "Players from one address (default 256; on loopback: any)",
        ),
        flags::MAX_BUFFERED,
        flags::METRICS,
        flags::LOG,
        flags::ALLOW_ORIGIN,
        Flag::value("--nats", "URL,...", "Share scores and chat through this NATS broker"),
        flags::PROXY_PROTOCOL,
    ],
    run,
};

fn run(arguments: &Arguments) -> Result {
    let bots = arguments.value("--bots", bot_count)?.unwrap_or(BOTS);
    let max_message = arguments.value("--max-frame", values::size_up_to(1 << 20))?;
    let origins = arguments.value("--allow-origin", url::origins)?.unwrap_or_default();
    let data = Path::new(arguments.text("--data").unwrap_or("play-data"));
    let per_address = arguments.value("--max-per-address", values::count)?;
    let mut server = Server::start(arguments, Game::service(), client_limit(arguments)?)?;
    // On loopback all clients have one address, unless a proxy tells their own.
    let has_proxy = arguments.has("--proxy-protocol");
    let knows_addresses = has_proxy || !server.listen.ip().is_loopback();
    let per_address = per_address.unwrap_or(if knows_addresses { PER_ADDRESS } else { 0 });
    server.sessions = server.sessions.max_per_address(per_address);
    server.advice = Some(if has_proxy { behind_proxy } else { invitation });
    let nats = server.connect_to_nats()?;
    let game = Game::open(&server.service, data, bots, nats.as_ref(), &server.logger())?;
    let codec = Game::codec().max_message(max_message.unwrap_or(MAX_MESSAGE));
    let codec = origins.iter().fold(codec, |codec, origin| codec.allow_origin(origin));
    server.run(codec, move || game.handler())
}

fn bot_count(text: &str) -> values::Parsed<usize> {
    let count = text.trim().parse().ok().filter(|&count| count < SLOTS);
    count.ok_or_else(|| format!("expected a number from 0 to {}", SLOTS - 1))
}

fn behind_proxy(_: SocketAddr) -> String {
    "\nTo play, open your proxy's address, and name it with --allow-origin.\n".to_owned()
}

/// Which link to open, and how others can join a server that listens on `address`.
fn invitation(address: SocketAddr) -> String {
    let port = address.port();
    let link = |ip| Colour::Bold.paint(format!("http://{}/", SocketAddr::new(ip, port)));
    let own = match address.ip() {
        ip if !ip.is_unspecified() => ip,
        ip if ip.is_ipv4() => Ipv4Addr::LOCALHOST.into(),
        _ => Ipv6Addr::LOCALHOST.into(),
    };
    let others = if address.ip().is_loopback() {
        format!("To let in others on your network, start it with --listen 0.0.0.0:{port}")
    } else if address.ip().is_unspecified() {
        let links: Vec<_> = sys::own_addresses().into_iter().map(|ip| link(ip.into())).collect();
        match links[..] {
            [] => format!("Others can open port {port} of this machine, once it is on a network."),
            _ => format!("Others on your network can open {}", links.join(" or ")),
        }
    } else {
        "Others on your network can open the same link.".to_owned()
    };
    format!("\nTo play, open {}\n{others}\nCtrl-C stops the server.\n", link(own))
}
