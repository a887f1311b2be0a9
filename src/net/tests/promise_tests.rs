//! One plain case of each promise that the generated lives cannot draw, or draw only seldom.

use std::io::{self, Read};
use std::time::Duration;

use super::fixture::{Client, HANG, Server, channel, echo, serve, simulated, wire};
use crate::net::{CloseReason, Handler, LengthPrefixed, Session, SessionOptions};
use crate::queue::Sender;
use crate::relay::ProxyProtocol;
use crate::sim;

const SECOND: Duration = Duration::from_secs(1);

/// Passes on what it hears.
struct Relay(Sender<Vec<u8>>);

impl Handler for Relay {
    fn on_frame(&mut self, _: &mut Session, frame: &[u8]) {
        self.0.send(frame.to_vec()).unwrap();
    }
}

#[test]
fn an_upload_at_the_least_rate_is_alive_and_a_drip_is_not() {
    simulated(|builder| {
        let server = Server::start(builder.idle_timeout(2 * SECOND), echo);
        let ([steady, drip], frame) = ([(); 2].map(|()| server.client()), wire([1; 2596]));
        for (second, piece) in frame.chunks(260).enumerate() {
            steady.write(piece);
            if second < 2 {
                drip.write(&frame[second * 20..][..20]);
            }
            sim::sleep(SECOND);
            assert_eq!(server.service.session_count(), if second < 2 { 2 } else { 1 });
        }
        assert_eq!(steady.recv().len(), 2596);
    });
}

#[test]
fn a_download_that_waits_in_the_kernel_is_alive_until_the_peer_stops_taking_it() {
    simulated(|builder| {
        let server = Server::start(builder.idle_timeout(2 * SECOND), echo);
        let (client, handle) = server.client_with_handle();
        handle.send(vec![0; 120_000]).unwrap();
        for _ in 0..10 {
            sim::sleep(SECOND);
            (&client.0).read_exact(&mut [0; 2000]).unwrap();
        }
        assert_eq!((handle.is_open(), handle.backlog()), (true, 0));
        sim::sleep(3 * SECOND);
        assert_eq!(server.closes.try_recv(), Ok(CloseReason::IdleTimeout));
    });
}

#[test]
fn a_reply_that_is_streamed_goes_on_after_the_peer_has_half_closed() {
    struct Stream(u8);
    impl Handler for Stream {
        fn on_frame(&mut self, session: &mut Session, _: &[u8]) {
            session.request_drain();
        }
        fn on_drain(&mut self, session: &mut Session) {
            session.send("piece");
            self.0 -= 1;
            if self.0 > 0 {
                session.request_drain();
            }
        }
    }
    let (_service, _, client) = serve(SessionOptions::default(), || Stream(20));
    client.send("go");
    client.half_close();
    assert_eq!(client.rest().len(), 20);
}

#[test]
fn whoever_waits_for_a_drain_learns_whether_the_bytes_went_out() {
    simulated(|builder| {
        let server = Server::start(builder, echo);
        let [(reader, a), (resetter, b)] = [(); 2].map(|()| server.client_with_handle());
        let drains = [a, b].map(|handle| {
            handle.send(vec![0; 300_000]).unwrap();
            assert!(handle.backlog() > 0);
            handle.drained()
        });
        reader.recv();
        resetter.0.simulated().reset();
        drop(resetter);
        assert_eq!(drains.map(|drained| drained.wait()), [Some(()), None]);
    });
}

#[test]
fn a_transport_that_cannot_be_made_fails_the_connect_with_its_error() {
    let (service, listener, _) = serve(SessionOptions::default(), || Relay(channel().0));
    let make = || Err::<ProxyProtocol, _>(io::Error::other("no such certificate"));
    let connector = service.connector(LengthPrefixed::default());
    let connector = connector.options(SessionOptions::default().try_transport(make));
    let error = connector.connect(listener.local_addr(), Relay(channel().0)).unwrap_err();
    assert_eq!(error.to_string(), "no such certificate");
}

#[test]
fn at_a_stop_an_accepted_session_still_gets_its_answer_from_an_outbound_one() {
    simulated(|builder| {
        let upstream = Server::start(builder.clone(), |session, frame| {
            let (reply, frame) = (session.defer(), frame.to_vec());
            session.context().post_after(3 * SECOND, move || reply.send(frame));
        });
        let (service, (sender, answers)) = (builder.start().unwrap(), channel());
        let link =
            service.connector(LengthPrefixed::default()).connect(upstream.address, Relay(sender));

        struct Asker(crate::net::SessionHandle, Sender<crate::net::Reply>);
        impl Handler for Asker {
            fn on_frame(&mut self, session: &mut Session, frame: &[u8]) {
                self.0.send(frame).unwrap();
                self.1.send(session.defer()).unwrap();
            }
        }
        let (link, (deferred, replies)) = (link.unwrap(), channel());
        let make = move || Asker(link.clone(), deferred.clone());
        let listener = service.listen("127.0.0.1:0", LengthPrefixed::default(), make).unwrap();
        let client = Client::connect(listener.local_addr());
        client.send("question");
        let reply = replies.recv_timeout(HANG).unwrap();
        service.stop_handle().stop();
        reply.send(answers.recv_timeout(HANG).unwrap());
        assert_eq!(client.rest(), ["question"]);
    });
}

#[test]
fn a_stop_ends_within_the_drain_timeout_with_a_stuck_worker_and_a_silent_scraper() {
    simulated(|builder| {
        let server =
            Server::start(builder.drain_timeout(2 * SECOND), |_, _| sim::sleep(10 * SECOND));
        let metrics = server.service.serve_metrics("127.0.0.1:0").unwrap();
        let (client, _scraper) = (server.client(), Client::connect(metrics));
        client.send("get stuck");
        sim::sleep(SECOND);
        server.service.stop().unwrap();
        assert!(sim::now() <= SECOND * 7 / 2, "it ended at {:?}", sim::now());
        // The worker frees what is left when it gets away.
        sim::sleep(10 * SECOND);
        assert_eq!(server.service.session_count(), 0);
    });
}
