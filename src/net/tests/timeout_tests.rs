//! When a quiet or slow peer is given up, and when it is not, on the simulator's clock.

use std::io::Read;
use std::time::Duration;

use super::fixture::{HANG, Server, channel, echo, pattern, simulated, until, wire};
use crate::net::machine::TICK;
use crate::net::{CloseReason, Session};
use crate::sim;

const TIMEOUT: Duration = Duration::from_secs(2);

/// Checks that `wait` takes the whole timeout, and at most `late` ticks more.
#[track_caller]
fn assert_times_out(late: u32, wait: impl FnOnce()) {
    let began = sim::now();
    wait();
    let took = sim::now() - began;
    assert!((TIMEOUT..=TIMEOUT + late * TICK).contains(&took), "a timeout of 2 s took {took:?}");
}

mod silence {
    use super::*;

    #[test]
    fn a_silent_client_is_closed_on_time_wherever_in_a_tick_it_began() {
        simulated(|builder| {
            let server = Server::start(builder.idle_timeout(TIMEOUT), echo);
            sim::sleep(TICK / 4 * sim::choose(4) as u32);
            let client = server.client();
            assert_times_out(2, || {
                // Half a frame is no sign of life.
                sim::sleep(TIMEOUT / 2);
                client.write(&[0, 0]);
                assert_eq!(server.next_close(), CloseReason::IdleTimeout);
            });
            assert_eq!(client.rest(), [""; 0]);
        });
    }

    #[test]
    fn heartbeats_keep_a_session_open_and_sending_to_it_does_not() {
        simulated(|builder| {
            let server = Server::start(builder.idle_timeout(TIMEOUT), echo);
            let (client, handle) = server.client_with_handle();
            for _ in 0..3 {
                sim::sleep(TIMEOUT - TICK);
                client.send("");
            }
            assert_times_out(3, || {
                while handle.send("news").is_ok() && sim::now() < HANG {
                    sim::sleep(TICK);
                }
            });
            assert_eq!(server.next_close(), CloseReason::IdleTimeout);
        });
    }

    #[test]
    fn a_paused_session_whose_peer_takes_nothing_is_closed() {
        simulated(|builder| {
            let server = Server::start(builder.idle_timeout(TIMEOUT), echo);
            assert_times_out(2, || server.client().flood(&[0; 30_000]));
            assert_eq!(server.next_close(), CloseReason::IdleTimeout);
        });
    }

    #[test]
    fn time_spent_held_is_not_silence() {
        simulated(|builder| {
            let (sender, holds) = channel();
            let hold = move |session: &mut Session, _: &[u8]| sender.send(session.hold()).unwrap();
            let server = Server::start(builder.idle_timeout(TIMEOUT), hold);
            let client = server.client();
            client.send("hold on");
            let hold = holds.recv_timeout(HANG).unwrap();
            sim::sleep(2 * TIMEOUT);
            hold.session().send("still here").unwrap();
            assert_eq!(client.recv(), b"still here");
            drop(hold);
            assert_times_out(2, || assert_eq!(server.next_close(), CloseReason::IdleTimeout));
        });
    }

    #[test]
    fn a_frame_that_came_while_the_worker_was_stalled_is_read_before_the_time_is() {
        simulated(|builder| {
            let server = Server::start(builder.threads(1).idle_timeout(TIMEOUT), echo);
            let client = server.client();
            server.service.context().post(|| sim::sleep(3 * TIMEOUT));
            sim::sleep(2 * TIMEOUT);
            // The rest of a split read has not arrived yet, and then the frame really is late.
            sim::calm();
            client.send("on time");
            assert_eq!(client.recv(), b"on time");
        });
    }
}

mod closing {
    use super::*;

    #[test]
    fn a_peer_that_never_sends_its_fin_is_let_go_at_the_drain_timeout() {
        simulated(|builder| {
            let server = Server::start(builder.drain_timeout(TIMEOUT), echo);
            let (client, handle) = server.client_with_handle();
            handle.close().unwrap();
            assert_eq!(client.rest(), [""; 0]);
            sim::sleep(TIMEOUT - TICK);
            assert_eq!(server.service.session_count(), 1);
            sim::sleep(4 * TICK);
            assert_eq!(server.service.session_count(), 0);
        });
    }

    /// The last 128 KiB wait in the two kernels for several timeouts. If the server had closed its
    /// socket by then, the client's next heartbeat would be answered with a reset.
    #[test]
    fn a_peer_that_keeps_taking_bytes_gets_them_all_however_long_that_takes() {
        simulated(|builder| {
            let builder = builder.idle_timeout(TIMEOUT).drain_timeout(TIMEOUT);
            let server = Server::start(builder, echo);
            let ((client, handle), frame) = (server.client_with_handle(), pattern(0, 200_000));
            handle.send(&frame).unwrap();
            handle.close().unwrap();
            let mut received = Vec::new();
            while (&client.0).take(16_000).read_to_end(&mut received).unwrap() > 0 {
                if received.len() < 130_000 {
                    client.send("");
                }
                sim::sleep(TIMEOUT / 2);
            }
            assert!(received == wire(&frame), "only {} bytes came", received.len());
            assert_eq!(server.next_close(), CloseReason::Closed);
        });
    }

    #[test]
    fn a_client_that_is_still_sending_gets_the_last_reply_and_a_fin() {
        simulated(|builder| {
            let server = Server::start(builder, |session, _| {
                session.send(pattern(0, 200_000));
                session.close();
            });
            let client = server.client();
            // It reads only once it has written all of this, which no buffer can hold.
            client.write(&wire([1; 1000]).repeat(400));
            assert!(client.recv() == pattern(0, 200_000));
            assert_eq!(client.rest(), [""; 0]);
            client.write(&wire("late"));
            client.half_close();
            until(|| server.service.clean_closes() == 1);
        });
    }
}
