//! The codec that programs name, and its options (chapter 21).
//!
//! Invariant: a server's frame depends on the message alone, so one serves all its receivers.

use std::fmt;
use std::time::Duration;

use super::frame::Opcode;
use super::handshake::ClientRequest;
use super::message::split_type;
use super::record::first_record;
use super::resume::SCRIPT;
use super::role::Role;
use super::routes::{Answered, Routes};
use super::state::{Options, WebSocketTransport};
use crate::http::{Request, Response, field_line};
use crate::io::IoContext;
use crate::net::{Codec, Decoded, Output, Transport};
use crate::sync::Arc;

const DEFAULT_MAX_MESSAGE: u32 = 1 << 20;

/// WebSocket messages as frames: a [`Codec`] that brings its own [`Transport`].
///
/// A handler gets the payload of each message, text or binary. What it sends goes out as text if it
/// is UTF-8 and as binary if not, unless [`binary`](Self::binary) or [`typed`](Self::typed) is set.
/// [`WebSession`](super::WebSession) has the request and the close codes. Since a session gets its
/// transport when it starts, this is no codec to [switch](crate::net::Session::switch_codec) to.
///
/// ```
/// use strandline::net::{Handler, NetworkService, Session};
/// use strandline::web::WebSocket;
///
/// struct Print;
///
/// impl Handler for Print {
///     fn on_frame(&mut self, _session: &mut Session, message: &[u8]) {
///         println!("{}", message.escape_ascii());
///     }
/// }
///
/// let service = NetworkService::builder().start()?;
/// let codec = WebSocket::server().page("/", "text/html", "<h1>Hello</h1>");
/// let address = service.listen("127.0.0.1:0", codec, || Print)?.local_addr();
///
/// let codec = WebSocket::client(&address.to_string(), "/chat?room=a");
/// service.connector(codec).connect(address, Print)?.send("hello").unwrap();
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct WebSocket {
    options: Arc<Options>,
    types: Types,
}

/// How an outgoing message gets its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Types {
    TextIfUtf8,
    Binary,
    FirstByte,
}

impl WebSocket {
    /// For a listener. It accepts any path, from programs and from pages of its own origin.
    pub fn server() -> Self {
        Self::new(Role::Server, ClientRequest::default())
    }

    /// For a connector. For `ws://example.org:9000/chat?room=a`, `host` is `example.org:9000` and
    /// `target` is `/chat?room=a`.
    pub fn client(host: &str, target: &str) -> Self {
        let (host, target) = (host.to_owned(), target.to_owned());
        Self::new(Role::Client, ClientRequest { host, target, fields: String::new() })
    }

    fn new(role: Role, request: ClientRequest) -> Self {
        let (rules, protocols, grace, is_newest_only, tokens) = Default::default();
        let max_message = DEFAULT_MAX_MESSAGE;
        let options =
            Options { role, max_message, protocols, rules, request, grace, is_newest_only, tokens };
        Self { options: Arc::new(options), types: Types::TextIfUtf8 }
    }

    /// For a port that has `routes` and no WebSockets.
    pub(super) fn never(routes: Routes) -> Self {
        Self::server().routes(routes).with(|options| options.rules.refuses_upgrades = true)
    }

    /// Sends every message as binary.
    pub fn binary(self) -> Self {
        Self { types: Types::Binary, ..self }
    }

    /// Makes each frame, received or sent, start with a byte that gives its type.
    /// [`Message`](super::Message) reads and makes such frames; sending any other is a panic.
    pub fn typed(self) -> Self {
        Self { types: Types::FirstByte, ..self }
    }

    /// The longest message to receive, with all its fragments. A longer one closes the session with
    /// code 1009. The default is 1 MiB, and the most is `u32::MAX`.
    pub fn max_message(self, bytes: usize) -> Self {
        self.with(|options| options.max_message = bytes.try_into().unwrap_or(u32::MAX))
    }

    /// Adds a subprotocol. A client offers all of its own. A server chooses the first of its own that
    /// is offered, and goes on without one if none is.
    pub fn protocol(self, name: &str) -> Self {
        self.with(|options| options.protocols.push(name.to_owned()))
    }

    /// Lets a session outlive its connection for `grace`, if both ends ask for that. Each end then gets
    /// the other's messages once and in order, or else is told that the session is
    /// [lost](crate::net::CloseReason::Lost). What the peer has not confirmed is kept, up to twice the
    /// high watermark.
    ///
    /// A connector comes back by itself, for as long as the server's `grace`. For pages, a server
    /// answers `/resume.js` with a module whose `ResumableSocket` stands in for a browser's `WebSocket`.
    pub fn resumable(self, grace: Duration) -> Self {
        let script = Response::new(200, "text/javascript; charset=utf-8", SCRIPT);
        let codec = self.with(|options| options.grace = Some(grace));
        codec.routes(Routes::new().route("GET", "/resume.js", move |_| script.clone()))
    }

    /// Names the messages that are of no use once there is a newer one, such as positions. A
    /// [resumable](Self::resumable) session never sends those again, and drops them while its peer is
    /// away. `test` is given the payload of each message that is sent.
    pub fn newest_only(self, test: fn(&[u8]) -> bool) -> Self {
        self.with(|options| options.is_newest_only = Some(test))
    }

    /// For a server: adds `routes`, which answer the requests that do not ask for a WebSocket.
    pub fn routes(self, routes: Routes) -> Self {
        self.with(|options| options.rules.routes.extend(routes))
    }

    /// For a server: adds a route that answers `GET` and `HEAD` for `path` with `body`.
    pub fn page(self, path: &str, content_type: &str, body: impl AsRef<[u8]>) -> Self {
        let page = Response::new(200, content_type, body.as_ref());
        self.routes(Routes::new().route("GET", path, move |_| page.clone()))
    }

    /// For a server: see [`Routes::allow_origin`], which holds for the WebSocket and the routes alike.
    pub fn allow_origin(self, origin: &str) -> Self {
        self.routes(Routes::new().allow_origin(origin))
    }

    /// For a server: has `check` accept or refuse each valid request for a WebSocket. It runs on a
    /// worker, so it should not block. A browser does not show the refusal to its page; for that,
    /// use [`close_with`](super::WebSession::close_with).
    pub fn on_request(
        self,
        check: impl Fn(&Request) -> Result<(), Response> + Send + Sync + 'static,
    ) -> Self {
        self.check(move |request, acceptance, _| {
            Answered::Now(check(request).err().unwrap_or(acceptance))
        })
    }

    pub(crate) fn check(
        self,
        check: impl Fn(&Request, Response, &IoContext) -> Answered + Send + Sync + 'static,
    ) -> Self {
        self.with(|options| options.rules.check = Some(Arc::new(check)))
    }

    /// For a client: adds a header to its request. Control characters in `value` become spaces.
    ///
    /// # Panics
    ///
    /// If `name` is not a header's name.
    pub fn header(self, name: &str, value: &str) -> Self {
        self.with(|options| options.request.fields += &field_line(name, value))
    }

    fn with(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(Arc::make_mut(&mut self.options));
        self
    }
}

impl Codec for WebSocket {
    /// The input is what the transport has made of the peer's frames, not the frames themselves.
    #[inline]
    fn decode<'a>(&'a mut self, input: &'a [u8]) -> Decoded<'a> {
        let Some((typed, consumed)) = first_record(input) else { return Decoded::Incomplete };
        let frame = if self.types == Types::FirstByte { typed } else { &typed[1..] };
        Decoded::Frame { frame, consumed }
    }

    #[inline]
    fn encode(&self, frame: &[u8], output: &mut Output) {
        let (opcode, payload) = match self.types {
            Types::TextIfUtf8 if str::from_utf8(frame).is_ok() => (Opcode::Text, frame),
            Types::TextIfUtf8 | Types::Binary => (Opcode::Binary, frame),
            Types::FirstByte => {
                split_type(frame).expect("a typed frame is made by Message::to_frame")
            }
        };
        self.options.role.write_frame(opcode, payload, |bytes| output.put(bytes));
    }

    fn ping(&self, output: &mut Output) {
        self.options.role.write_frame(Opcode::Ping, &[], |bytes| output.put(bytes));
    }

    fn is_ping_answered(&self) -> bool {
        true
    }

    fn transport(&self) -> Option<Box<dyn Transport>> {
        Some(Box::new(WebSocketTransport::new(self.options.clone())))
    }
}

impl fmt::Debug for WebSocket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("WebSocket");
        out.field("role", &self.options.role).field("types", &self.types).finish_non_exhaustive()
    }
}
