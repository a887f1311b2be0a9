use std::io::{self, ErrorKind, Write};
use std::net::TcpListener;
use std::time::Duration;

use super::{Nats, NatsOptions, Subscription};
use crate::contract::generate;
use crate::net::{Lines, NetworkService};
use crate::queue::{Channel, QueueOptions, Receiver};
use crate::relay::RelayRoom;
use crate::relay::fixture::{BROKER_PORT, Broker, MAX_PAYLOAD, wait};
use crate::sim::{self, Host, Simulation};
use crate::task::block_on;

/// Runs `scenario` once, with a service on the test's own host.
fn once(scenario: fn(&NetworkService) -> io::Result<()>) {
    let start = || NetworkService::builder().threads(1).start();
    Simulation::new().depth(0).check(move || scenario(&start()?));
}

fn listen(nats: &Nats, subject: &str) -> io::Result<(Subscription, Receiver<Vec<u8>>)> {
    let (sender, payloads) = Channel::open(QueueOptions::default());
    let subscription =
        nats.subscribe(subject, move |_, payload| drop(sender.send(payload.to_vec())))?;
    Ok((subscription, payloads))
}

#[test]
fn a_subscription_lasts_until_it_is_dropped() {
    once(|service| {
        let broker = Broker::start();
        let nats = Nats::connect(service, NatsOptions::new(&broker.url())?)?;
        let (subscription, payloads) = listen(&nats, "news")?;
        nats.publish("news", [7; MAX_PAYLOAD])?;
        assert_eq!(payloads.recv().unwrap(), [7; MAX_PAYLOAD]);
        let error = nats.publish("news", [7; MAX_PAYLOAD + 1]).unwrap_err();
        assert!(error.to_string().contains("max_payload of 100"));
        drop(subscription);
        wait(20);
        assert_eq!((broker.times_of("UNSUB 1").len(), broker.times_of("CONNECT").len()), (1, 1));
        Ok(())
    });
}

#[test]
fn it_moves_to_an_announced_server_with_its_credentials_and_subscriptions() {
    once(|service| {
        let login = r#""user":"ada","pass":"s3cret""#;
        let second = Broker::with("", login);
        let info = format!(r#","connect_urls":["{}"]"#, second.host.addr(BROKER_PORT));
        let first = Broker::with(&info, login);
        let nats = Nats::connect(service, NatsOptions::new(&first.url())?.user("ada", "s3cret"))?;
        let (_subscription, payloads) = listen(&nats, "news")?;
        // A server that falls silent is harder to notice than one that dies.
        Host::current().partition(first.host);
        wait(5);
        nats.publish("news", "still here")?;
        assert_eq!(payloads.recv().unwrap(), b"still here");
        Ok(())
    });
}

#[test]
fn a_refusal_is_an_error_that_keeps_the_secret() {
    once(|service| {
        let cases = [
            (Broker::with("", r#""auth_token":"right""#), ErrorKind::PermissionDenied, "Violation"),
            (Broker::with(r#","tls_required":true"#, ""), ErrorKind::Unsupported, "TLS"),
            (
                Broker::with("}\r\n-ERR 'attempted to connect to route port'\r\n{", ""),
                ErrorKind::InvalidData,
                "route port",
            ),
            (Broker::with("}\r\nSSH-2.0 {", ""), ErrorKind::InvalidData, "does not speak NATS"),
        ];
        for (broker, kind, cause) in &cases {
            let options = NatsOptions::new(&broker.url())?.token("s3cret");
            let error = Nats::connect(service, options).unwrap_err();
            assert!(error.to_string().contains(cause) && !error.to_string().contains("s3cret"));
            assert_eq!(error.kind(), *kind);
        }
        assert_eq!(cases[1].0.times_of("CONNECT"), [], "the token went out in the clear");
        Ok(())
    });
}

#[test]
fn it_waits_for_a_broker_that_is_not_there_yet() {
    once(|service| {
        let broker = Broker::start();
        broker.host.kill();
        let nats = Nats::connect(service, NatsOptions::new(&broker.url())?)?;
        let (_subscription, payloads) = listen(&nats, "news")?;
        assert_eq!(nats.publish("news", "early").unwrap_err().kind(), ErrorKind::NotConnected);
        wait(30);
        broker.host.start();
        wait(3);
        assert!(nats.is_connected());
        nats.publish("news", "late")?;
        assert_eq!(payloads.recv().unwrap(), b"late");
        Ok(())
    });
}

#[test]
fn attempts_back_off_to_two_seconds_with_jitter() {
    once(|service| {
        let broker = Broker::with("", "a login that nobody has");
        broker.host.kill();
        let _nats = Nats::connect(service, NatsOptions::new(&broker.url())?)?;
        broker.host.start();
        wait(15);
        let times = broker.times_of("CONNECT");
        let gaps: Vec<Duration> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
        assert!(gaps[0] <= Duration::from_millis(100), "{gaps:?}");
        assert!(gaps[5..].iter().all(|gap| gap.as_secs() == 1) && gaps[6] != gaps[7], "{gaps:?}");
        Ok(())
    });
}

#[test]
fn what_waits_for_a_stalled_broker_is_bounded() {
    once(|service| {
        let broker = Broker::with(LARGE, "");
        let nats = Nats::connect(service, NatsOptions::new(&broker.url())?)?;
        Host::current().partition(broker.host);
        let payload = vec![0; 1 << 20];
        let publish = |_| {
            sim::sleep(Duration::from_millis(1));
            nats.publish("news", &payload).err()
        };
        assert_eq!((0..20).find_map(publish).unwrap().kind(), ErrorKind::WouldBlock);
        wait(10);
        assert!(!nats.is_connected());
        Ok(())
    });
}

/// On real sockets, because any panic fails a simulation.
#[test]
fn a_panic_in_a_subscriber_costs_only_its_message() {
    let broker = TcpListener::bind("127.0.0.1:0").unwrap();
    let options = NatsOptions::new(&broker.local_addr().unwrap().to_string()).unwrap();
    let greeting = std::thread::spawn(move || {
        let (mut link, _) = broker.accept().unwrap();
        link.write_all(b"INFO {\"max_payload\":9}\r\nPONG\r\n").unwrap();
        link
    });
    let service = NetworkService::builder().threads(1).start().unwrap();
    let nats = Nats::connect(&service, options).unwrap();
    let _faulty = nats.subscribe("a", |_, _| panic!("a subscriber's own fault")).unwrap();
    let (_sound, payloads) = listen(&nats, "b").unwrap();
    let mut link = greeting.join().unwrap();
    link.write_all(b"MSG a 1 0\r\n\r\nMSG b 2 2\r\nhi\r\n").unwrap();
    assert_eq!(payloads.recv().unwrap(), b"hi");
}

const LARGE: &str = "}\r\nINFO {\"max_payload\":1048576";

#[test]
fn under_generated_loads_a_slow_link_stays_up_and_a_silent_one_is_noticed_in_time() {
    generate(12, |case| {
        let (size, count) = case.pick(&[(10, 300), (1000, 300), (900 << 10, 1)]);
        let (rate, stall) = (case.pick(&[1 << 30, 128 << 10]), case.pick(&[0, 2, 100]));
        case.note(format_args!("{count} messages of {size} bytes at {rate} B/s, {stall} ms apart"));
        Simulation::new().depth(0).max_runs(1).check(move || {
            let (service, broker) =
                (NetworkService::builder().threads(1).start()?, Broker::with(LARGE, ""));
            broker.ledger.lock().unwrap().stall = Duration::from_millis(stall);
            Host::current().throttle(broker.host, rate);
            let nats = Nats::connect(&service, NatsOptions::new(&broker.url())?)?;
            let (_subscription, payloads) = listen(&nats, "news")?;
            (0..count).try_for_each(|_| nats.publish("news", vec![7; size]))?;
            (0..count)
                .for_each(|_| assert!(payloads.recv_timeout(Duration::from_secs(30)).is_ok()));
            assert_eq!(broker.times_of("CONNECT").len(), 1);

            Host::current().partition(broker.host);
            let silent_since = sim::now();
            while nats.is_connected() {
                let _ = nats.publish("news", vec![7; size]);
                sim::sleep(Duration::from_millis(100));
            }
            assert!(sim::now() - silent_since < Duration::from_millis(4500));
            Ok(())
        });
    });
}

#[test]
fn a_client_that_is_dropped_sends_what_it_has_and_never_comes_back() {
    once(|service| {
        let broker = Broker::start();
        Nats::connect(service, NatsOptions::new(&broker.url())?)?.publish("news", "last")?;
        wait(1);
        broker.host.kill();
        broker.host.start();
        wait(10);
        assert_eq!(["PUB", "CONNECT"].map(|line| broker.times_of(line).len()), [1, 1]);
        Ok(())
    });
}

#[test]
fn a_request_gets_its_reply_or_times_out() {
    once(|service| {
        let nats = Nats::connect(service, NatsOptions::new(&Broker::start().url())?)?;
        assert_eq!(block_on(nats.request("echo", b"hello"))?, b"hello");
        assert_eq!(block_on(nats.request("nobody", b"")).unwrap_err().kind(), ErrorKind::TimedOut);
        Ok(())
    });
}

#[test]
fn a_denied_subject_is_an_error_for_its_own_room_and_is_counted() {
    once(|service| {
        let nats = Nats::connect(service, NatsOptions::new(&Broker::start().url())?)?;
        let check = |name| RelayRoom::new(&nats, "chat", name, Lines::default())?.check_access();
        assert_eq!(check("forbidden").unwrap_err().kind(), ErrorKind::PermissionDenied);
        assert_eq!(nats.0.shared.denied.get(), 1);
        check("for")
    });
}

#[test]
fn a_port_that_speaks_only_when_spoken_to_is_no_broker() {
    once(|service| {
        let listener = sim::TcpListener::bind(8222)?;
        sim::client("web", move || {
            for _ in 0..2 {
                let mut stream = listener.accept()?.0;
                let _ = stream.read_line().and_then(|_| stream.write_all(b"HTTP/1.1 400 Bad\r\n"));
            }
            Ok(())
        });
        let options = NatsOptions::new(&Host::current().addr(8222).to_string())?;
        assert_eq!(Nats::connect(service, options).unwrap_err().kind(), ErrorKind::InvalidData);
        Ok(())
    });
}
