//! Which pages may use a server (chapter 21).
//!
//! A browser lets any page send requests anywhere, with the user's cookies and from inside the user's
//! network. Only a browser can be made to do that, so other clients are not held to these rules.

use std::net::IpAddr;

use crate::http::{Request, Response};

/// The origins that a server has named, besides its own.
#[derive(Clone, Default)]
pub struct Origins(pub Vec<String>);

impl Origins {
    // ANCHOR: origin
    /// Whether the page that made `request` is the server's own, or is of a named origin.
    pub fn allow_page(&self, request: &Request) -> bool {
        let host = request.header("Host").unwrap_or_default();
        request.head().values("Origin").all(|origin| {
            let is_named = |named: &String| named == "*" || is_same_origin(named, origin);
            is_origin_of(origin, host) || self.0.iter().any(is_named)
        })
    }
    // ANCHOR_END: origin

    /// Lets the page that made `request` read `response`, if its origin is named. That is CORS.
    pub fn share(&self, request: &Request, response: Response) -> Response {
        let Some(origin) = self.0.first().and_then(|_| request.header("Origin")) else {
            return response;
        };
        let response = response.header("Vary", "Origin");
        if self.0.iter().any(|named| is_same_origin(named, origin)) {
            let response = response.header("Access-Control-Allow-Credentials", "true");
            response.header("Access-Control-Allow-Origin", origin)
        } else if self.0.iter().any(|named| named == "*") {
            response.header("Access-Control-Allow-Origin", "*")
        } else {
            response
        }
    }

    /// Whether a server on loopback may take `request` as meant for it. Whoever owns a name can point
    /// it at 127.0.0.1, and then their page passes for the server's own. That is DNS rebinding.
    pub fn allow_host(&self, request: &Request) -> bool {
        let host = request.header("Host").unwrap_or_default();
        // A page that is named may call the server by any name, as it does through a proxy.
        let origin = request.header("Origin").unwrap_or_default();
        let is_named = |named: &String| {
            named == "*" || is_origin_of(named, host) || is_same_origin(named, origin)
        };
        !is_from_browser(request) || is_local(host) || self.0.iter().any(is_named)
    }
}

/// Whether `host` is an address or `localhost`, which no name server has a say in.
fn is_local(host: &str) -> bool {
    let name = host.split(':').next().unwrap_or_default().trim_end_matches('.');
    let is_localhost =
        name.rsplit('.').next().is_some_and(|it| it.eq_ignore_ascii_case("localhost"));
    is_localhost || host.starts_with('[') || name.parse::<IpAddr>().is_ok()
}

/// A script can leave out some of these, but not all of them.
fn is_from_browser(request: &Request) -> bool {
    ["Origin", "Referer", "Accept-Language"].iter().any(|name| request.header(name).is_some())
        || request.header("User-Agent").is_some_and(|agent| agent.starts_with("Mozilla/"))
}

/// Whether `origin` names `host`, under either scheme: a proxy in front may have removed TLS.
fn is_origin_of(origin: &str, host: &str) -> bool {
    ["http", "https"].iter().any(|scheme| is_same_origin(origin, &format!("{scheme}://{host}")))
}

/// Letter case, a last `/` and the scheme's usual port make no difference.
fn is_same_origin(one: &str, other: &str) -> bool {
    let normal = |origin: &str| {
        let origin = origin.trim().trim_end_matches('/').to_ascii_lowercase();
        let usual_port = if origin.starts_with("https:") { ":443" } else { ":80" };
        origin.strip_suffix(usual_port).unwrap_or(&origin).to_owned()
    };
    normal(one) == normal(other)
}
