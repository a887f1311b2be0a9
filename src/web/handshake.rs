//! The opening handshake, by which an HTTP connection becomes a WebSocket (chapter 21).
//!
//! Both ends are functions from a head to a verdict, and touch no socket.

use super::role::unpredictable;
use super::routes::{Answered, Routes};
use super::{base64, sha1::sha1};
use crate::http::{Head, Request, Response, field_line};
use crate::io::IoContext;
use crate::sync::Arc;

/// The application's own say on a request: the 101 that it is given, or a refusal.
pub type RequestCheck = Arc<dyn Fn(&Request, Response, &IoContext) -> Answered + Send + Sync>;

/// What a server accepts and serves.
#[derive(Clone, Default)]
pub struct ServerRules {
    pub routes: Routes,
    pub check: Option<RequestCheck>,
    /// The port is for routes alone.
    pub refuses_upgrades: bool,
}

/// What a client asks for.
#[derive(Clone, Default)]
pub struct ClientRequest {
    pub host: String,
    pub target: String,
    /// Whole lines, each with its CRLF.
    pub fields: String,
}

/// A handshake that succeeded, with the index of the subprotocol that it chose, if any.
pub type Agreed = Option<u8>;

impl ServerRules {
    /// The `101` that accepts `request`, or else what a route or a refusal answers.
    pub fn answer(
        &self,
        request: &Request,
        protocols: impl FnOnce() -> Vec<String>,
        is_on_loopback: bool,
        context: &IoContext,
    ) -> Answered {
        if is_on_loopback && !self.routes.origins.allow_host(request) {
            let advice = "This server does not go by that name. Behind a proxy, allow its origin.";
            return Answered::Now(Response::text(403, advice));
        }
        if self.refuses_upgrades || !request.head().lists("Upgrade", "websocket") {
            return match self.routes.is_empty() && !self.refuses_upgrades {
                true => Answered::Now(upgrade_required("This address is for WebSockets.")),
                false => self.routes.answer(request, context),
            };
        }
        match (self.accept(request, &protocols()), &self.check) {
            (Ok(acceptance), Some(check)) => check(request, acceptance, context),
            (Ok(response) | Err(response), _) => Answered::Now(response),
        }
    }

    fn accept(&self, request: &Request, protocols: &[String]) -> Result<Response, Response> {
        let key = well_formed_key(request)?;
        if !self.routes.origins.allow_page(request) {
            return Err(Response::text(403, "A page from that origin may not connect here."));
        }
        let chosen = choose_protocol(request, protocols).map(usize::from);
        Ok(Response::switching(format!(
            "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: {}\r\n{}",
            accept_value(key),
            protocol_line(chosen.map_or(&[], |index| &protocols[index..=index])),
        )))
    }
}

/// The first of a server's `protocols` that `request` offers.
pub fn choose_protocol(request: &Request, protocols: &[String]) -> Agreed {
    let is_offered =
        |ours: &String| request.head().items("Sec-WebSocket-Protocol").any(|p| p == ours);
    protocols.iter().position(is_offered).map(|index| index as u8)
}

/// The request's key, if the request has all that RFC 6455 demands.
fn well_formed_key(request: &Request) -> Result<&str, Response> {
    let (head, lacks) =
        (request.head(), |what| Response::text(400, &format!("A WebSocket needs {what}.")));
    if request.method() != "GET" || !head.is_http_1_1() {
        return Err(lacks("a GET in HTTP/1.1"));
    }
    if !head.lists("Connection", "upgrade") {
        return Err(lacks("the header Connection: Upgrade"));
    }
    if head.only("Sec-WebSocket-Version") != Some("13") {
        return Err(upgrade_required("This server speaks version 13 of WebSocket."));
    }
    let key = head.only("Sec-WebSocket-Key").filter(|key| base64::is_of_16_bytes(key));
    key.ok_or_else(|| lacks("one Sec-WebSocket-Key, of 16 bytes in Base64"))
}

fn upgrade_required(message: &str) -> Response {
    let response = Response::text(426, message).header("Upgrade", "websocket");
    response.header("Sec-WebSocket-Version", "13").header("Connection", "Upgrade")
}

impl ClientRequest {
    /// The request's text, and the key in it.
    pub fn write(&self, protocols: &[String]) -> (String, String) {
        let key = base64::encode([(); 2].map(|()| unpredictable().to_ne_bytes()).as_flattened());
        let request = format!(
            "GET {} HTTP/1.1\r\n\
             {}\
             Upgrade: websocket\r\n\
             Connection: Upgrade\r\n\
             Sec-WebSocket-Key: {key}\r\n\
             Sec-WebSocket-Version: 13\r\n\
             {}{}\r\n",
            encode_target(&self.target),
            field_line("Host", &self.host),
            protocol_line(protocols),
            self.fields,
        );
        (request, key)
    }
}

/// Judges the server's answer to a request that had `key` and offered `protocols`.
pub fn check_answer(answer: &Head, key: &str, protocols: &[String]) -> Result<Agreed, String> {
    let status = answer.first_line().split_once(' ').map_or("", |(_, status)| status);
    if status.split(' ').next() != Some("101") {
        return Err(format!("the server refused the WebSocket with {status:?}"));
    }
    if !answer.lists("Upgrade", "websocket")
        || !answer.lists("Connection", "upgrade")
        || answer.only("Sec-WebSocket-Accept") != Some(&accept_value(key))
    {
        return Err("the server's answer does not accept this WebSocket's key".to_owned());
    }
    if answer.items("Sec-WebSocket-Extensions").any(|extension| !extension.is_empty()) {
        return Err("the server chose a WebSocket extension that was not offered".to_owned());
    }
    let mut chosen = answer.items("Sec-WebSocket-Protocol");
    let Some(name) = chosen.next() else { return Ok(None) };
    match protocols.iter().position(|offered| offered == name) {
        Some(index) if chosen.next().is_none() => Ok(Some(index as u8)),
        _ => Err("the server chose a subprotocol that was not offered".to_owned()),
    }
}

// ANCHOR: accept
/// The answer to `key`. A server that does not know WebSocket cannot give it by accident.
fn accept_value(key: &str) -> String {
    base64::encode(&sha1(format!("{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11").as_bytes()))
}
// ANCHOR_END: accept

fn protocol_line(protocols: &[String]) -> String {
    match protocols {
        [] => String::new(),
        _ => field_line("Sec-WebSocket-Protocol", &protocols.join(", ")),
    }
}

/// Starts `target` with a `/`, and percent-encodes the bytes that a request line cannot hold.
fn encode_target(target: &str) -> String {
    let mut encoded = String::from("/");
    for byte in target.strip_prefix('/').unwrap_or(target).bytes() {
        match byte {
            b'!'..=b'~' if byte != b'#' => encoded.push(char::from(byte)),
            _ => encoded += &format!("%{byte:02X}"),
        }
    }
    encoded
}
