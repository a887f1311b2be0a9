//! Where sessions come from: a listener accepts them, and a connector dials them (chapter 17).

mod on_connect;

mod attempt;
mod connector;
mod listener;

pub use connector::Connector;
pub use listener::Listener;
