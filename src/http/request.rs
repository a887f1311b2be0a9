//! An HTTP request: its method, path, query, header fields and body (chapter 21).

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};

use super::head::Head;

/// An HTTP request, for a route or for a WebSocket. A clone is another handle to the same one.
///
/// All of it is the client's own word, and bytes that are not UTF-8 have become U+FFFD.
///
/// ```
/// use strandline::web::Request;
///
/// /// For `ws://example.org/chat?name=Zo%C3%AB`, this is "Zoë".
/// fn name(request: &Request) -> String {
///     request.query("name").unwrap_or_else(|| "guest".to_owned())
/// }
/// ```
#[derive(Clone)]
pub struct Request(Arc<Parts>);

struct Parts {
    head: Head,
    body: Vec<u8>,
    identity: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Request {
    pub(super) fn new(head: Head, body: Vec<u8>) -> Self {
        Self(Arc::new(Parts { head, body, identity: OnceLock::new() }))
    }

    /// The method, such as `GET`.
    pub fn method(&self) -> &str {
        self.head().word(0)
    }

    /// The path as it was sent, such as `/chat`, without the query.
    pub fn path(&self) -> &str {
        let target = self.head().word(1);
        let target =
            &target[..target.bytes().position(|byte| byte == b'?').unwrap_or(target.len())];
        if target.starts_with('/') {
            return target;
        }
        // A client that takes us for a proxy sends the whole URL.
        let Some((_, rest)) = target.split_once("://") else { return target };
        rest.find('/').map_or("/", |at| &rest[at..])
    }

    /// The path with `%20` and its like decoded. Routes are matched against this.
    pub fn decoded_path(&self) -> Cow<'_, str> {
        percent_decode(self.path())
    }

    /// What follows the `?`, as it was sent. It is empty if there is none.
    pub fn query_string(&self) -> &str {
        self.head().word(1).split_once('?').map_or("", |(_, query)| query)
    }

    /// The first value of `name` in the query, with `%20` and `+` decoded as a browser encodes them.
    pub fn query(&self, name: &str) -> Option<String> {
        form_value(self.query_string(), name)
    }

    /// The value of the first header called `name`, in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head().values(name).next()
    }

    /// Each header's name and value, in the order in which they came.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.head().fields()
    }

    /// The value of the cookie called `name`, as it was sent.
    pub fn cookie(&self, name: &str) -> Option<&str> {
        let cookies = self.head().values("Cookie").flat_map(|line| line.split(';'));
        cookies
            .filter_map(|cookie| cookie.trim_ascii().strip_prefix(name)?.strip_prefix('='))
            .next()
    }

    /// The whole body, which is empty if there is none.
    pub fn body(&self) -> &[u8] {
        &self.0.body
    }

    /// Like [`query`](Self::query), for a field of an HTML form that was posted as the body.
    pub fn form(&self, name: &str) -> Option<String> {
        form_value(&String::from_utf8_lossy(self.body()), name)
    }

    /// What [`authorize`](crate::web::WebSocket::authorize) has accepted this request with, if that
    /// is a `T`.
    pub fn identity<T: Any>(&self) -> Option<&T> {
        self.0.identity.get()?.downcast_ref()
    }

    pub(crate) fn set_identity(&self, identity: impl Any + Send + Sync) {
        self.0.identity.get_or_init(|| Box::new(identity));
    }

    pub(crate) fn head(&self) -> &Head {
        &self.0.head
    }

    /// Whether somebody else keeps it too.
    pub(crate) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

/// Only the path is shown, since the query and the headers may hold secrets.
impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").field("path", &self.path()).finish_non_exhaustive()
    }
}

fn form_value(form: &str, name: &str) -> Option<String> {
    let decode = |text: &str| percent_decode(&text.replace('+', " ")).into_owned();
    let mut pairs = form.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    pairs.find(|(key, _)| decode(key) == name).map(|(_, value)| decode(value))
}

/// A `%` that two hexadecimal digits do not follow stands for itself.
pub fn percent_decode(text: &str) -> Cow<'_, str> {
    if !text.as_bytes().contains(&b'%') {
        return text.into();
    }
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let (mut rest, mut bytes) = (text.as_bytes(), Vec::new());
    while let [byte, tail @ ..] = rest {
        rest = tail;
        if let (b'%', [high, low, tail @ ..]) = (byte, rest)
            && let (Some(high), Some(low)) = (digit(high), digit(low))
        {
            bytes.push((high * 16 + low) as u8);
            rest = tail;
        } else {
            bytes.push(*byte);
        }
    }
    String::from_utf8_lossy(&bytes).into_owned().into()
}
