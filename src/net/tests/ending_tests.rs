//! Every session ends, whatever state a reset finds it in, and no frame that had come is lost.

use std::time::Duration;

use super::fixture::{HANG, Server, channel, simulated, wire};
use crate::net::{CloseReason, Handler, LengthPrefixed, Session};
use crate::queue::Sender;
use crate::sim::{self, TcpListener};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn a_reset_ends_a_session_in_every_state() {
    const STATES: [&str; 8] =
        ["open", "held", "paced", "paused", "deferred", "backed up", "read only", "closing"];
    simulated(|builder| {
        let ((sender, _holds), (deferrer, _replies)) = (channel(), channel());
        let server = Server::start(builder, move |session, state| match state {
            b"held" => sender.send(session.hold()).unwrap(),
            b"paced" => session.hold_for(10 * HANG),
            b"paused" => session.pause_reading(),
            b"deferred" => deferrer.send(session.defer()).unwrap(),
            b"backed up" => session.send(vec![0; 500_000]),
            b"read only" => session.shutdown_write(),
            b"closing" => {
                session.send(vec![0; 200_000]);
                session.close();
            }
            _ => {}
        });
        let (has_more, has_half_closed) = (sim::choose(2) == 1, sim::choose(2) == 1);
        let clients = STATES.map(|state| {
            let client = server.client();
            client.send(state);
            if has_more {
                client.send("more");
            }
            if has_half_closed {
                client.half_close();
            }
            client
        });
        sim::sleep(SECOND);
        for client in clients {
            client.0.simulated().reset();
        }
        sim::sleep(2 * SECOND);
        let is_left = |&(id, _): &(u64, _)| server.service.find(id.into()).is_some();
        let left: Vec<_> = (1..).zip(STATES).filter(is_left).collect();
        assert_eq!((server.service.session_count(), left), (0, vec![]));
        STATES.iter().for_each(|_| _ = server.next_close());
    });
}

#[test]
fn the_frames_that_came_before_a_reset_reach_the_handler_although_its_replies_fail() {
    simulated(|builder| {
        let (sender, frames) = channel();
        let server = Server::start(builder.threads(1), move |session, frame| {
            session.send(frame);
            sender.send(frame[0]).unwrap();
        });
        let client = server.client();
        // The worker sleeps until the frames and the reset are all there.
        server.service.context().post(|| sim::sleep(SECOND));
        sim::sleep(SECOND / 2);
        (0..50).for_each(|number| client.send([number; 1000]));
        client.0.simulated().reset();
        drop(client);
        assert!(matches!(server.next_close(), CloseReason::Io(_)));
        assert!(std::iter::from_fn(|| frames.try_recv().ok()).eq(0..50));
    });
}

#[test]
fn the_frames_that_came_before_a_reset_wait_for_a_short_hold() {
    simulated(|builder| {
        let (sender, frames) = channel();
        let server = Server::start(builder, move |session, frame| {
            session.hold_for(SECOND / 10);
            sender.send(frame[0]).unwrap();
        });
        let client = server.client();
        client.write(&[[1], [2], [3]].map(wire).concat());
        client.0.simulated().reset();
        drop(client);
        assert!(matches!(server.next_close(), CloseReason::Io(_)));
        assert!(std::iter::from_fn(|| frames.try_recv().ok()).eq(1..=3));
    });
}

#[test]
fn a_close_waits_for_a_deferred_reply_however_long_that_takes() {
    simulated(|builder| {
        let (deferrer, replies) = channel();
        let server = Server::start(builder.drain_timeout(SECOND), move |session, _| {
            deferrer.send(session.defer()).unwrap();
            session.close();
        });
        let client = server.client();
        client.send("question");
        sim::sleep(SECOND * [2, 5, 70][sim::choose(3)]);
        replies.try_recv().unwrap().send("answer");
        assert_eq!(client.rest(), ["answer"]);
    });
}

#[test]
fn an_outbound_session_that_is_closed_ends_although_its_peer_never_reads() {
    struct Dump(Sender<CloseReason>);
    impl Handler for Dump {
        fn on_open(&mut self, session: &mut Session) {
            session.send(vec![0; 200_000]);
            session.close();
        }
        fn on_frame(&mut self, _: &mut Session, _: &[u8]) {}
        fn on_close(&mut self, _: &mut Session, reason: CloseReason) {
            self.0.send(reason).unwrap();
        }
    }
    simulated(|builder| {
        let service = builder.idle_timeout(SECOND).drain_timeout(SECOND).start().unwrap();
        let (_deaf, (sender, closes)) = (TcpListener::bind(1).unwrap(), channel());
        service.connector(LengthPrefixed::default()).connect("127.0.0.1:1", Dump(sender)).unwrap();
        sim::sleep(2 * SECOND);
        assert_eq!((closes.try_recv(), service.session_count()), (Ok(CloseReason::IdleTimeout), 0));
    });
}

/// The simulator has no urgent data, so this is on a real socket. A read stops short at the mark.
#[cfg(unix)]
#[test]
#[allow(unsafe_code)]
fn urgent_data_strands_no_frame_behind_it() {
    use std::os::fd::AsRawFd;
    const MSG_OOB: i32 = 1;
    unsafe extern "C" {
        fn send(socket: i32, bytes: *const std::ffi::c_void, length: usize, flags: i32) -> isize;
    }
    let server = Server::start(super::fixture::builder().threads(1), super::fixture::echo);
    let (client, (go, may_go)) = (server.client(), channel::<()>());
    server.service.context().post(move || _ = may_go.recv());
    client.send("before");
    // SAFETY: the pointer is to one byte.
    assert_eq!(unsafe { send(client.0.real().as_raw_fd(), b"!".as_ptr().cast(), 1, MSG_OOB) }, 1);
    client.send("after");
    drop(go);
    assert_eq!([client.recv(), client.recv()], [&b"before"[..], b"after"]);
}
