//! Routes on a port of their own, and the two that report on a service (chapter 21).

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use super::routes::Routes;
use super::websocket::WebSocket;
use crate::http::Response;
use crate::net::{Listener, NetworkService, Nobody, SessionOptions};

const PROMETHEUS_TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

impl NetworkService {
    /// Answers HTTP requests at `address` with `routes`.
    pub fn serve_http(&self, address: impl ToSocketAddrs, routes: Routes) -> io::Result<Listener> {
        self.serve_http_with(address, routes, SessionOptions::default())
    }

    /// Like [`serve_http`](Self::serve_http), with `options`: a transport for TLS, for instance.
    pub fn serve_http_with(
        &self,
        address: impl ToSocketAddrs,
        routes: Routes,
        options: SessionOptions,
    ) -> io::Result<Listener> {
        self.listen_with(address, WebSocket::never(routes), options, || Nobody)
    }

    /// Answers `GET /metrics` at `address` in Prometheus's text format, and returns what was bound.
    /// `GET /ready` there answers 200, and 503 from the moment a stop is asked for until it ends.
    ///
    /// It has a thread of its own, so it answers while the workers are busy, and its connections
    /// count in no metric or limit. It serves 32 at a time, each for one request within 5 s.
    pub fn serve_metrics(&self, address: impl ToSocketAddrs) -> io::Result<SocketAddr> {
        let (metrics, stop) = (self.metrics().clone(), self.stop_handle());
        let mut routes = Routes::new()
            .max_body(0)
            .route("GET", "/*", |_| Response::text(404, "Try /metrics or /ready."))
            .route("GET", "/metrics", move |_| {
                Response::new(200, PROMETHEUS_TEXT, metrics.prometheus())
            })
            .route("GET", "/ready", move |_| match stop.is_stopping() {
                true => Response::text(503, "stopping"),
                false => Response::text(200, "ready"),
            });
        routes.answers_once = true;
        let seconds = Duration::from_secs;
        let builder = Self::builder().threads(1).max_connections(32);
        let watcher = builder.idle_timeout(seconds(5)).drain_timeout(seconds(1)).start()?;
        let options = SessionOptions::default().handshake_timeout(seconds(5));
        let bound = watcher.serve_http_with(address, routes, options)?.local_addr();
        self.stop_last(watcher).map(|()| bound)
    }
}
