//! The graceful stop, in both topologies.

use std::io::{self, ErrorKind};
use std::net::TcpListener;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use super::fixture::{
    Client, HANG, Server, both, builder, channel, echo, fanout, pattern, simulated, until, wire,
};
use crate::exec::KeyedDispatcher;
use crate::net::{CloseReason, Connector, Handler, LengthPrefixed, NetworkService, Room, Session};
use crate::sim;
use crate::sync::Mutex;

#[test]
fn a_stop_answers_what_has_arrived_says_goodbye_and_sends_a_fin() {
    both(|builder| {
        let server = Server::start(builder, fanout);
        let clients = [(); 4].map(|()| server.client());
        // Once the first is back, all have arrived, and most wait for a later turn.
        clients[0].write(&wire("x").repeat(3000));
        assert_eq!(clients[1].recv(), b"x");
        server.service.stop_handle().stop();
        for (number, client) in clients.into_iter().enumerate() {
            let owed = if number == 1 { 2999 } else { 3000 };
            assert_eq!(client.rest(), [vec!["x"; owed], vec!["bye"]].concat());
            assert_eq!(server.next_close(), CloseReason::Stopped);
        }
        server.service.stop().unwrap();
        assert_eq!(server.service.session_count(), 0);
    });
}

#[test]
fn a_stop_loses_no_backlog_and_resets_nobody_who_is_still_sending() {
    both(|builder| {
        let server = Server::start(builder, |_, _| {});
        let ((client, handle), backlog) = (server.client_with_handle(), pattern(3, 6 << 20));
        handle.send(&backlog).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| client.flood(&[0; 10_000]));
            server.service.stop_handle().stop();
            let received = (client.try_recv(), client.try_recv(), client.try_recv());
            client.half_close();
            assert!(received.0.unwrap() == Some(backlog));
            assert_eq!((received.1.unwrap(), received.2.unwrap()), (Some(b"bye".into()), None));
        });
        server.service.stop().unwrap();
    });
}

#[test]
fn a_stop_waits_for_a_held_sessions_reply() {
    both(|builder| {
        let (sender, holds) = mpsc::channel();
        let server = Server::start(builder, move |session, _| sender.send(session.hold()).unwrap());
        let client = server.client();
        client.write(&wire("question").repeat(2));
        let first = holds.recv_timeout(HANG).unwrap();
        server.service.stop_handle().stop();
        first.session().send("one").unwrap();
        drop(first);
        holds.recv_timeout(HANG).unwrap().session().send("two").unwrap();
        assert_eq!(client.rest(), ["one", "two", "bye"]);
    });
}

#[test]
fn the_drain_timeout_ends_a_stop_that_peers_or_holds_would_drag_out() {
    simulated(|builder| {
        let (sender, holds) = channel();
        let builder = builder.drain_timeout(Duration::from_secs(2));
        let server = Server::start(builder, move |session, _| sender.send(session.hold()).unwrap());
        let (_silent, held, (_deaf, handle)) =
            (server.client(), server.client(), server.client_with_handle());
        held.send("never answered");
        let _hold = holds.recv_timeout(HANG).unwrap();
        handle.send(vec![0; 200_000]).unwrap();
        server.service.stop().unwrap();
        assert_eq!(sim::now().as_secs(), 2);
        assert_eq!([(); 3].map(|()| server.next_close()), [CloseReason::Stopped; 3]);
        assert_eq!(server.service.session_count(), 0);
    });
}

#[test]
fn flushes_come_between_the_handlers_close_and_the_fin_and_their_error_is_the_stops() {
    let server = Server::start(builder(), echo);
    let client = Arc::new(server.client());
    let (closes, peer) = (server.closes, client.clone());
    let flush = move |left: Duration| {
        assert_eq!(closes.recv_timeout(HANG), Ok(CloseReason::Stopped));
        assert_eq!(peer.recv(), b"bye");
        peer.0.real().set_nonblocking(true)?;
        assert_eq!(peer.try_recv().unwrap_err().kind(), ErrorKind::WouldBlock);
        peer.half_close();
        assert!(!left.is_zero());
        Err(io::Error::new(ErrorKind::StorageFull, "no room"))
    };
    server.service.flush_on_stop(flush).unwrap();
    for _ in 0..2 {
        let error = server.service.stop().unwrap_err();
        assert_eq!((error.kind(), &*error.to_string()), (ErrorKind::StorageFull, "no room"));
    }
}

#[test]
fn a_handler_can_stop_and_drop_its_own_service() {
    simulated(|builder| {
        let slot = Arc::new(Mutex::new(None::<NetworkService>));
        let own = slot.clone();
        let server = Server::start(builder, move |_, _| {
            let service = own.lock().unwrap().take();
            service.unwrap().stop().unwrap();
        });
        let (client, alive) = (server.client(), Arc::new(()));
        let in_timer = alive.clone();
        server.service.context().post_after(Duration::MAX, move || drop(in_timer));
        *slot.lock().unwrap() = Some(server.service);
        client.send("stop");
        assert_eq!(client.rest(), ["bye"]);
        drop(client);
        // Nobody waits for this stop, and yet it goes on to its last step, which frees the timers.
        until(|| Arc::strong_count(&alive) == 1);
    });
}

#[test]
fn a_stop_answers_the_frames_that_a_rate_limit_has_kept_waiting() {
    simulated(|builder| {
        let server = Server::start(builder, |session, frame| {
            session.hold_for(HANG);
            session.send(frame);
        });
        let client = server.client();
        client.write(&["a", "b", "c"].map(wire).concat());
        assert_eq!(client.recv(), b"a");
        server.service.stop_handle().stop();
        assert_eq!(client.rest(), ["b", "c", "bye"]);
    });
}

#[test]
fn every_on_close_comes_before_the_flush_although_one_peer_is_deaf_and_one_is_held() {
    simulated(|builder| {
        let builder = builder.drain_timeout(Duration::from_secs(2));
        let (sender, _holds) = std::sync::mpsc::channel();
        let server = Server::start(builder, move |session, _| sender.send(session.hold()).unwrap());
        let (_idle, held, (_deaf, handle)) =
            (server.client(), server.client(), server.client_with_handle());
        held.send("hold");
        handle.send(vec![0; 200_000]).unwrap();
        let closes = server.closes.clone();
        let flush = move |_| {
            assert_eq!([(); 3].map(|()| closes.try_recv()), [Ok(CloseReason::Stopped); 3]);
            Ok(())
        };
        server.service.flush_on_stop(flush).unwrap();
        server.service.stop().unwrap();
    });
}

#[test]
fn a_stop_returns_in_a_job_of_the_pool_that_its_flush_waits_for() {
    simulated(|builder| {
        let service = Arc::new(builder.drain_timeout(Duration::from_secs(1)).start().unwrap());
        let pool = Arc::new(KeyedDispatcher::builder().workers(1).start().unwrap());
        let (theirs, (sender, flushed)) = (pool.clone(), channel());
        let flush = move |_| {
            theirs.shutdown();
            sender.send(()).map_err(|_| ErrorKind::BrokenPipe.into())
        };
        service.flush_on_stop(flush).unwrap();
        let theirs = service.clone();
        pool.dispatch(0, move || drop(theirs.stop())).unwrap();
        flushed.recv_timeout(HANG).expect("the job and the flush wait for each other");
        service.stop().unwrap();
    });
}

#[test]
fn a_callback_that_dials_again_after_each_error_neither_recurses_nor_holds_up_the_stop() {
    thread_local!(static IS_IN_CALLBACK: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });

    fn dial(connector: Connector<LengthPrefixed>) {
        connector.clone().connect_then("127.0.0.1:1", Keeper(Arc::default()), move |outcome| {
            assert!(outcome.is_err() && !IS_IN_CALLBACK.replace(true), "the callbacks nest");
            dial(connector);
            IS_IN_CALLBACK.set(false);
        });
    }
    simulated(|builder| {
        let service = builder.drain_timeout(Duration::from_secs(1)).start().unwrap();
        // Its backlog is full, so the first connect is still under way at the stop.
        let _deaf = sim::TcpListener::bind(1).unwrap();
        let _waiting = [(); 128].map(|()| Client::connect(([127, 0, 0, 1], 1).into()));
        dial(service.connector(LengthPrefixed::default()));
        service.stop().unwrap();
    });
}

struct Keeper(#[expect(dead_code, reason = "it is kept only to be counted")] Arc<()>);

impl Handler for Keeper {
    fn on_frame(&mut self, session: &mut Session, _: &[u8]) {
        session.hold_for(Duration::MAX);
        session.send("held");
    }
}

#[test]
fn a_dropped_service_frees_its_port_its_handlers_and_its_timers() {
    both(|builder| {
        let (service, alive) =
            (builder.drain_timeout(Duration::ZERO).start().unwrap(), Arc::new(()));
        let (in_factory, in_timer) = (alive.clone(), alive.clone());
        let make = move || Keeper(in_factory.clone());
        let listener = service.listen("127.0.0.1:0", LengthPrefixed::default(), make).unwrap();
        let client = Client::connect(listener.local_addr());
        client.send("hold for ever");
        assert_eq!(client.recv(), b"held");
        service.context().post_after(Duration::MAX, move || drop(in_timer));
        drop((listener, service));
        until(|| Arc::strong_count(&alive) == 1);
    });
}

#[test]
fn a_room_that_the_handlers_share_does_not_keep_a_stopped_service_alive() {
    let (room, alive) = (Room::new(LengthPrefixed::default()), Arc::new(()));
    let in_factory = (room.clone(), alive.clone());
    let server = Server::start(builder(), move |_, frame| {
        _ = (in_factory.0.broadcast(frame), in_factory.1.clone())
    });
    let (client, handle) = server.client_with_handle();
    assert!(room.join(handle));
    drop((room, client, server));
    until(|| Arc::strong_count(&alive) == 1);
}

#[test]
fn a_stopped_service_refuses_new_work_and_leaves_another_running() {
    let (stopped, running) = (Server::start(builder(), echo), Server::start(builder(), echo));
    let client = running.client();
    stopped.service.stop().unwrap();
    let (codec, make) = (LengthPrefixed::default(), || Keeper(Arc::default()));
    let refusals = [
        stopped.service.listen("127.0.0.1:0", codec.clone(), make).unwrap_err(),
        stopped
            .service
            .connector(codec)
            .connect(running.listener.local_addr(), make())
            .unwrap_err(),
        stopped.service.flush_on_stop(|_| Ok(())).unwrap_err(),
    ];
    assert_eq!(refusals.map(|error| error.to_string()), ["the service has stopped"; 3]);
    client.assert_echoes("unaffected");
}

#[test]
fn wrong_options_and_a_taken_port_are_refused_by_name() {
    let refusal = |builder: crate::net::ServiceBuilder| builder.start().unwrap_err().to_string();
    assert_eq!(refusal(builder().threads(0)), "threads must be from 1 to 1024, not 0");
    assert_eq!(refusal(builder().max_connections(0)), "max_connections must be at least 1");

    let endless = builder().idle_timeout(Duration::MAX).drain_timeout(Duration::MAX);
    let (server, taken) = (Server::start(endless, echo), TcpListener::bind("127.0.0.1:0").unwrap());
    server.client().assert_echoes("any duration will do");
    let (address, codec) = (taken.local_addr().unwrap(), LengthPrefixed::default());
    let error = server.service.listen(address, codec, || Keeper(Arc::default())).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::AddrInUse);
}
