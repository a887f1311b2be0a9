//! `GET /metrics` for Prometheus, and `GET /ready` for a load balancer (chapter 17).
//!
//! A connection has one request and one answer. The ordinary close that follows keeps a reset from
//! destroying the answer.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use super::network_service::{NetworkService, StopHandle};
use crate::http::{Request, RequestReader, Response};
use crate::net::codec::Raw;
use crate::net::session::{Handler, Session};
use crate::observe::Metrics;

const MOST_CONNECTIONS: usize = 32;
const TIME_LIMIT: Duration = Duration::from_secs(5);
const DRAIN_LIMIT: Duration = Duration::from_secs(1);
const PROMETHEUS_TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

impl NetworkService {
    /// Answers `GET /metrics` at `address` in Prometheus's text format, and returns what was bound.
    /// `GET /ready` there answers 200, and 503 from the moment a stop is asked for until it ends.
    ///
    /// It has a thread of its own, so it answers while the workers are busy, and its connections
    /// count in no metric or limit. It serves 32 at a time, each for 5 s and 16 KiB of request.
    pub fn serve_metrics(&self, address: impl ToSocketAddrs) -> io::Result<SocketAddr> {
        let service = Self::builder()
            .threads(1)
            .max_connections(MOST_CONNECTIONS)
            .idle_timeout(TIME_LIMIT)
            .drain_timeout(DRAIN_LIMIT)
            .start()?;
        let (metrics, stop) = (self.metrics().clone(), self.stop_handle());
        let make_handler = move || Scrape {
            metrics: metrics.clone(),
            stop: stop.clone(),
            reader: RequestReader::default(),
        };
        let bound = service.listen(address, Raw, make_handler)?.local_addr();
        // Dropping the service waits for its stop.
        let stop_within = move |left| {
            service.supervisor.ask_to_stop(left);
            drop(service);
        };
        self.supervisor.add(|resources| {
            resources.watchers.push(Box::new(stop_within));
            Ok(bound)
        })
    }
}

struct Scrape {
    metrics: Metrics,
    stop: StopHandle,
    reader: RequestReader,
}

impl Scrape {
    fn answer(&self, request: &Request) -> Response {
        if let Err(refusal) = request.require_get_or_head() {
            return refusal;
        }
        match request.path() {
            "/metrics" => Response::new(200, PROMETHEUS_TEXT, self.metrics.prometheus().into()),
            "/ready" if self.stop.is_stopping() => Response::text(503, "stopping"),
            "/ready" => Response::text(200, "ready"),
            _ => Response::text(404, "The only pages are /metrics and /ready."),
        }
    }
}

impl Handler for Scrape {
    fn on_open(&mut self, session: &mut Session) {
        // The idle timeout alone would let a request trickle in for ever.
        session.post_after(TIME_LIMIT, |_: &mut Self, session| session.close());
    }

    fn on_frame(&mut self, session: &mut Session, bytes: &[u8]) {
        session.send(match self.reader.read(bytes) {
            Ok(None) => return,
            Ok(Some((request, _))) => self.answer(&request).to_bytes(request.method()),
            Err(refusal) => refusal.to_bytes("GET"),
        });
        session.close();
    }

    /// `echo GET /metrics | nc` ends its request with a FIN, in place of an empty line.
    fn on_input_end(&mut self, session: &mut Session) {
        self.on_frame(session, b"\n\n");
        session.close();
    }
}
