use std::io;
use std::time::Duration;

use super::fixture::{Broker, MAX_PAYLOAD, Member, chat_server, wait};
use super::room::token;
use crate::sim::{self, Host, Simulation};

/// Runs `scenario` once, with no faults but its own.
fn once(scenario: fn() -> io::Result<()>) {
    Simulation::new().depth(0).check(scenario);
}

/// A broker, and two servers with a member each.
fn two_servers() -> (Broker, [Host; 2], [Member; 2]) {
    let broker = Broker::start();
    let servers = ["east", "west"].map(|name| chat_server(name, &broker));
    let members = servers.map(Member::of);
    wait(1);
    (broker, servers, members)
}

fn lines(lines: &[&str]) -> Vec<String> {
    lines.iter().map(|&line| line.to_owned()).collect()
}

mod crossing {
    use super::*;

    #[test]
    fn what_a_handler_says_as_it_closes_at_a_stop_still_crosses() {
        once(|| {
            let (_, [first, _], [mut ada, mut bob]) = two_servers();
            ada.say("say when I leave")?;
            wait(1);
            drop(sim::client("ada", move || io::copy(&mut ada.0, &mut io::sink()).map(drop)));
            first.interrupt();
            wait(1);
            assert_eq!(bob.heard()?, (lines(&["say when I leave", "left"]), 0));
            Ok(())
        });
    }

    #[test]
    fn a_frame_that_is_too_large_for_a_server_is_counted_and_costs_it_no_member() {
        once(|| {
            let broker = Broker::start();
            let mut ada = Member::of(chat_server("large", &broker));
            let mut bob =
                Member::of(super::super::fixture::chat_server_with("small", &broker, 1000));
            wait(1);
            ["before", &"x".repeat(4000), "after"]
                .into_iter()
                .try_for_each(|line| ada.say(line))?;
            wait(1);
            assert_eq!(bob.heard()?, (lines(&["before", "after"]), 1));
            Ok(())
        });
    }

    #[test]
    fn a_broadcast_crosses_once_to_each_server_that_has_members() {
        once(|| {
            let (broker, [_, west], [mut ada, bob]) = two_servers();
            chat_server("empty", &broker);
            let mut others = [bob, Member::of(west), Member::of(west)];
            sim::sleep(Duration::from_millis(10));
            ada.say("hello")?;
            sim::sleep(Duration::from_millis(10));
            for member in others.iter_mut().chain([&mut ada]) {
                assert_eq!(member.heard()?, (lines(&["hello"]), 0));
            }
            assert_eq!(broker.times_of("PUB chat.lobby").len(), 1);
            assert_eq!(broker.ledger.lock().unwrap().messages_sent, 1);

            drop(others);
            wait(3);
            let before = broker.ledger.lock().unwrap().messages_sent;
            ada.say("anybody?")?;
            wait(3);
            assert_eq!(broker.ledger.lock().unwrap().messages_sent, before);

            // What was said to an empty room has not been lost.
            let mut late = Member::of(west);
            wait(3);
            ada.say("welcome")?;
            wait(1);
            assert_eq!(late.heard()?, (lines(&["welcome"]), 0));
            Ok(())
        });
    }

    #[test]
    fn a_frame_over_max_payload_crosses_whole() {
        once(|| {
            let (_, _, [mut ada, mut bob]) = two_servers();
            let long = "0123456789".repeat(MAX_PAYLOAD);
            [&long, "end"].into_iter().try_for_each(|line| ada.say(line))?;
            wait(1);
            assert_eq!(bob.heard()?, (lines(&[&long, "end"]), 0));
            Ok(())
        });
    }

    #[test]
    fn a_server_that_stops_passes_on_its_last_frames_and_starts_a_new_stream() {
        once(|| {
            let (_, [east, _], [mut ada, mut bob]) = two_servers();
            ada.say("goodbye")?;
            east.interrupt();
            drop(io::read_to_string(ada.0)?);
            east.wait();
            east.start();
            Member::of(east).say("back again")?;
            wait(1);
            assert_eq!(bob.heard()?, (lines(&["goodbye", "back again"]), 0));
            Ok(())
        });
    }

    #[test]
    fn a_stop_lets_its_members_go_while_it_still_waits_for_the_broker() {
        once(|| {
            let (broker, [east, _], [mut ada, mut bob]) = two_servers();
            east.throttle(broker.host, 10_000);
            let said = vec!["a".repeat(49); 330];
            ada.say(&said.join("\n"))?;
            ada.heard()?;
            let began = sim::now();
            east.interrupt();
            io::read_to_string(ada.0)?;
            let member_left = sim::now() - began;
            east.wait();
            let stopped = sim::now() - began;
            let limit = Duration::from_secs(3);
            assert!(member_left < limit && limit < stopped, "{member_left:?}, {stopped:?}");
            wait(1);
            assert_eq!(bob.heard()?, (said, 0));
            Ok(())
        });
    }
}

mod partitioned {
    use super::*;

    #[test]
    fn local_members_are_served_while_the_broker_is_away() {
        once(|| {
            let (broker, _, [mut ada, mut bob]) = two_servers();
            broker.host.kill();
            wait(1);
            ada.say("one")?;
            ada.say("two")?;
            assert_eq!(ada.heard()?, (lines(&["one", "two"]), 0));
            broker.host.start();
            wait(3);
            ada.say("three")?;
            wait(1);
            assert_eq!(bob.heard()?, (lines(&["three"]), 2));
            Ok(())
        });
    }

    #[test]
    fn a_loss_is_counted_although_no_frame_follows_it() {
        for cut_off in 0..2 {
            Simulation::new().depth(0).check(move || {
                let (broker, servers, [mut ada, mut bob]) = two_servers();
                ada.say("heard")?;
                wait(1);
                servers[cut_off].partition(broker.host);
                wait(8);
                ada.say("missed")?;
                wait(1);
                servers[cut_off].heal(broker.host);
                wait(8);
                assert_eq!(bob.heard()?, (lines(&["heard"]), 1));
                Ok(())
            });
        }
    }

    #[test]
    fn every_frame_comes_once_and_in_order_or_is_counted() {
        const SENT: usize = 12;
        Simulation::new().seeds(0..8).check(|| {
            let (broker, servers, [mut ada, mut bob]) = two_servers();
            let line = |number: usize| format!("{number:02} ").repeat(1 + number % 3 * 30);
            wait(10);
            for number in 0..SENT {
                ada.say(&line(number))?;
                match sim::choose(6) {
                    side @ (1 | 2) => servers[side - 1].partition(broker.host),
                    3 | 4 => servers.iter().for_each(|server| server.heal(broker.host)),
                    _ => {}
                }
                wait(sim::choose(4) as u64);
            }
            sim::calm();
            wait(15);
            let (heard, lost) = bob.heard()?;
            let mut sent = (0..SENT).map(line);
            assert!(heard.iter().all(|line| sent.any(|next| next == *line)), "{heard:?}");
            assert_eq!(heard.len() + lost, SENT);
            Ok(())
        });
    }
}

#[test]
fn a_sender_that_outruns_the_broker_is_paused_and_loses_nothing() {
    once(|| {
        let (broker, _, [ada, mut bob]) = two_servers();
        let (mut writer, line, count) = (Member(ada.0.try_clone()?), "x".repeat(4000), 100);
        broker.host.pause(Duration::from_secs(1));
        let (began, sent) = (sim::now(), line.clone());
        let writing = sim::client("writer", move || (0..count).try_for_each(|_| writer.say(&sent)));
        let reading = sim::client("reader", move || {
            (0..count).try_for_each(|_| bob.0.read_line().map(|heard| assert_eq!(heard, line)))
        });
        let mut ada = ada;
        (0..count).try_for_each(|_| ada.0.read_line().map(drop))?;
        assert!(sim::now() - began >= Duration::from_secs(1), "the sender was never paused");
        writing.join();
        reading.join();
        Ok(())
    });
}

#[test]
fn any_name_is_one_token_of_its_own() {
    let names = ["lobby", "Lobby", "a.b", "a%2Eb", "*", ">", "", "%", "a b\r\nPUB x 0", "café"];
    let tokens = names.map(token);
    assert_eq!([&tokens[0], &tokens[2], &tokens[9]], ["lobby", "a%2Eb", "caf%C3%A9"]);
    for (index, token) in tokens.iter().enumerate() {
        assert!(super::nats::check_subject(token, false).is_ok() && !token.contains('.'));
        assert!(!tokens[..index].contains(token));
    }
}
