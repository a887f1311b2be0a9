//! The URLs that the commands take: a WebSocket's, and the origins of pages.

use std::net::SocketAddr;

use strandline::web::WebSocket;

use super::values::{self, Parsed};

/// Where a server is, and how to ask it for a WebSocket if a URL named it.
pub struct Destination {
    /// To be tried in turn. There is at least one.
    pub addresses: Vec<SocketAddr>,
    pub websocket: Option<WebSocket>,
}

/// Reads `ws://HOST[:PORT][/PATH][?QUERY]`, or else an [address](values::addresses).
pub fn destination(text: &str) -> Parsed<Destination> {
    let Some((scheme, rest)) = text.trim_start_matches('\u{feff}').trim().split_once("://") else {
        return Ok(Destination { addresses: values::addresses(text)?, websocket: None });
    };
    match scheme.to_lowercase().as_str() {
        "ws" => {}
        "wss" => return Err("wss:// needs TLS, which strandline does not have".into()),
        _ => return Err("expected an address, or a URL that starts with ws://".into()),
    }
    let rest = rest.split('#').next().unwrap_or_default();
    let (host, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    if host.is_empty() || host.starts_with(':') || host.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err("expected a URL with a host, such as ws://localhost:9000/".into());
    }
    let has_port = host.contains(':') && !host.ends_with(']');
    let addresses = values::addresses(&if has_port { host.into() } else { format!("{host}:80") })?;
    Ok(Destination { addresses, websocket: Some(WebSocket::client(host, target)) })
}

/// Reads one [`destination`], or several addresses with commas between them.
pub fn destinations(text: &str) -> Parsed<Vec<Destination>> {
    match text.split_once("://") {
        None => text.split(',').map(destination).collect(),
        // A URL's query may have commas of its own.
        Some((_, rest)) if !rest.to_lowercase().contains(",ws://") => Ok(vec![destination(text)?]),
        Some(_) => Err("for several servers, give their addresses and --websocket".into()),
    }
}

/// Reads origins, such as `https://example.org` or `*`, with commas between them.
pub fn origins(text: &str) -> Parsed<Vec<String>> {
    let has_no_path = |host: &str| !host.is_empty() && !host.trim_end_matches('/').contains('/');
    let read = |origin: &str| match origin.split_once("://") {
        Some((_, host)) if has_no_path(host) => Ok(origin.to_owned()),
        None if ["*", "null"].contains(&origin) => Ok(origin.to_owned()),
        _ => Err("expected a scheme and a host with no path, such as https://example.org".into()),
    };
    text.trim_start_matches('\u{feff}').split(',').map(str::trim).map(read).collect()
}
