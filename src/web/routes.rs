//! Routes: which function answers which request (chapter 21).

use std::fmt;

use super::origin::Origins;
use crate::http::{Request, Response, is_token, percent_decode};
use crate::io::{Answer, IoContext};
use crate::sync::Arc;

/// A response, or the promise of one.
pub(crate) enum Answered {
    Now(Response),
    Later(Answer<Response>),
}

type Answerer = dyn Fn(&Request, &IoContext) -> Answered + Send + Sync;

#[derive(Clone)]
struct Route {
    method: String,
    path: String,
    answer: Arc<Answerer>,
}

/// A method and a path lead to a function from a [`Request`] to a [`Response`].
///
/// Serve them on a port of their own with [`serve_http`](crate::net::NetworkService::serve_http), or
/// on a WebSocket's with [`WebSocket::routes`](super::WebSocket::routes).
///
/// ```
/// use strandline::net::NetworkService;
/// use strandline::web::{Response, Routes};
///
/// let routes = Routes::new()
///     .route("GET", "/hello/*", |request| Response::text(200, &request.decoded_path()[7..]))
///     .route_async("POST", "/echo", async |request| {
///         Response::new(200, "application/octet-stream", request.body())
///     });
/// let service = NetworkService::builder().start()?;
/// service.serve_http("127.0.0.1:0", routes)?;
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// A connection's requests are answered one at a time, in order. A route that panics answers 500. A
/// page of another origin gets 403 for all methods but `GET`, `HEAD` and `OPTIONS`.
#[derive(Clone, Default)]
#[must_use]
pub struct Routes {
    routes: Vec<Route>,
    pub(super) origins: Origins,
    max_body: Option<usize>,
    /// Every response ends its connection, a refusal too.
    pub(super) answers_once: bool,
}

impl Routes {
    /// No routes, so every request gets 404.
    pub fn new() -> Self {
        Self::default()
    }

    /// Has `answer` answer `method` for `path`, whatever the query. It runs on a worker, so it should
    /// not block.
    ///
    /// A `*` at the end of `path` stands for any rest. The longest path that matches is taken, and of
    /// two alike the later. A route for `GET` answers `HEAD` too.
    ///
    /// # Panics
    ///
    /// If `method` is not one word.
    pub fn route(
        self,
        method: &str,
        path: &str,
        answer: impl Fn(&Request) -> Response + Send + Sync + 'static,
    ) -> Self {
        self.add(method, path, move |request, _| Answered::Now(answer(request)))
    }

    /// The longest body of a request. A longer one gets 413. The default is 1 MiB.
    pub fn max_body(self, bytes: usize) -> Self {
        Self { max_body: Some(bytes), ..self }
    }

    /// Lets in pages from `origin`, such as `https://example.org`, as well as the server's own, and lets
    /// them read the answers. With
    /// `*`, any page that a user visits can use the server, and may bring that user's cookies.
    ///
    /// A listener on loopback refuses a browser that calls it by any name but `localhost` or an address. So behind a
    /// proxy, name the site's own origin here.
    pub fn allow_origin(mut self, origin: &str) -> Self {
        self.origins.0.push(origin.to_owned());
        self
    }

    pub(crate) fn add(
        mut self,
        method: &str,
        path: &str,
        answer: impl Fn(&Request, &IoContext) -> Answered + Send + Sync + 'static,
    ) -> Self {
        assert!(is_token(method), "{method:?} cannot be an HTTP method");
        let (method, path) = (method.to_ascii_uppercase(), percent_decode(path));
        let path = format!("/{}", path.strip_prefix('/').unwrap_or(&path));
        self.routes.push(Route { method, path, answer: Arc::new(answer) });
        self
    }

    pub(super) fn extend(&mut self, more: Self) {
        self.routes.extend(more.routes);
        self.origins.0.extend(more.origins.0);
        self.max_body = more.max_body.or(self.max_body);
        self.answers_once |= more.answers_once;
    }

    pub(super) fn is_empty(&self) -> bool {
        self.routes.is_empty()
    }

    pub(super) fn body_limit(&self) -> usize {
        self.max_body.unwrap_or(1 << 20)
    }

    pub(super) fn answer(&self, request: &Request, context: &IoContext) -> Answered {
        let (method, path) = (request.method(), request.decoded_path());
        if !matches!(method, "GET" | "HEAD" | "OPTIONS") && !self.origins.allow_page(request) {
            return Answered::Now(Response::text(403, "A page from that origin may not do that."));
        }
        // Before it sends anything unusual to another origin, a browser asks whether it may.
        if method == "OPTIONS"
            && let Some(asked) = request.header("Access-Control-Request-Method")
        {
            let headers = request.header("Access-Control-Request-Headers").unwrap_or_default();
            let leave = Response::text(204, "").header("Access-Control-Allow-Methods", asked);
            return Answered::Now(leave.header("Access-Control-Allow-Headers", headers));
        }
        let for_path = || self.routes.iter().filter(|route| route.takes_path(&path));
        match for_path().filter(|route| route.takes(method)).max_by_key(|route| route.rank()) {
            Some(route) => (route.answer)(request, context),
            None => Answered::Now(refusal(for_path().map(|route| &route.method[..]).collect())),
        }
    }
}

impl Route {
    fn takes_path(&self, path: &str) -> bool {
        self.path.strip_suffix('*').map_or(self.path == path, |start| path.starts_with(start))
    }

    fn takes(&self, method: &str) -> bool {
        self.method == method || (&self.method[..], method) == ("GET", "HEAD")
    }

    fn rank(&self) -> (bool, usize, bool) {
        (!self.path.ends_with('*'), self.path.len(), self.method == "HEAD")
    }
}

/// The answer to a request that no route takes, where its path has routes for `methods`.
fn refusal(mut methods: Vec<&str>) -> Response {
    if methods.is_empty() {
        return Response::text(404, "There is no such page.");
    }
    methods.extend(methods.contains(&"GET").then_some("HEAD"));
    methods.sort_unstable();
    methods.dedup();
    let allowed = methods.join(", ");
    Response::text(405, &format!("This path takes {allowed}.")).header("Allow", &allowed)
}

impl fmt::Debug for Routes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.routes.iter().map(|it| (&it.method, &it.path))).finish()
    }
}
