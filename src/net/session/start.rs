//! Making a session's handler and transport, and running its first turn (chapter 15).

use std::io;

use super::core::{Core, Layer};
use super::handler::Handler;
use super::shared::{EndpointShared, Private, Protocol, Session, SessionShared};
use crate::io::Source;
use crate::net::close_reason::CloseReason;
use crate::net::codec::{Codec, Raw};
use crate::net::machine::Event;
use crate::net::transport::stack;
use crate::sync::Arc;
use crate::sys::Ready;

/// The handler of a session that will never open.
pub(crate) struct Nobody;

impl Handler for Nobody {
    fn on_frame(&mut self, _: &mut Session, _: &[u8]) {}
}

/// Runs a session's first turn, with the codec and the handler that `make` gives.
pub(crate) fn start<C: Codec, H: Handler>(
    shared: Arc<SessionShared>,
    mut core: Core,
    make: impl FnOnce() -> (C, H),
) {
    let private: Box<Private<dyn Protocol>> = match shared.service().panics.catch(make) {
        Some((codec, handler)) => {
            Box::new(Private { core, leftovers: None, protocol: (codec, Some(handler)) })
        }
        None => {
            core.machine.handle(Event::Close(CloseReason::Panicked));
            Box::new(Private { core, leftovers: None, protocol: (Raw, None::<Nobody>) })
        }
    };
    run_first_turn(shared, private);
}

fn run_first_turn(shared: Arc<SessionShared>, mut private: Box<Private<dyn Protocol>>) {
    let (core, endpoint) = (&mut private.core, &*shared.endpoint);
    if let Err(error) = core.socket.stream.configure(&endpoint.options.settings.socket) {
        core.fail(error);
    }
    if core.machine.is_shaking_hands() {
        match endpoint.service.panics.catch(|| make_transport(endpoint)) {
            Some(Ok(layer)) => core.transport = layer,
            Some(Err(error)) => core.end_transport(Err(error)),
            None => core.machine.handle(Event::Close(CloseReason::Panicked)),
        }
        core.start_transport(endpoint);
    } else {
        core.take_seat(&endpoint.options);
    }
    // If that asks for a turn to be queued, the one that follows stands in for it.
    shared.mailbox.lock().put_back(private, false);
    shared.on_ready(Ready::NONE);
}

/// All the transports for one session, as one.
fn make_transport(endpoint: &EndpointShared) -> io::Result<Option<Box<Layer>>> {
    let own = endpoint.options.transports.iter().map(|make| make());
    let all = own.collect::<io::Result<Vec<_>>>()?.into_iter();
    let one = all.chain(endpoint.encoder.make_transport()).reduce(stack);
    Ok(one
        .map(|transport| Box::new(Layer { changes_output: transport.changes_output(), transport })))
}
