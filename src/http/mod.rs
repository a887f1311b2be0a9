//! HTTP/1.1's messages, as RFC 9110 and RFC 9112 have them (chapter 21).
//!
//! Nothing here touches a socket.

mod head;

mod response;

mod body;

mod request;

mod reader;

#[cfg(test)]
mod reader_tests;
#[cfg(test)]
mod response_tests;

pub(crate) use head::{Head, HeadReader, field_line, is_token};
pub(crate) use reader::{Progress, RequestReader};
pub use request::Request;
pub(crate) use request::percent_decode;
pub use response::Response;
