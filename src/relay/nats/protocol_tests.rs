use super::options::Credentials;
use super::protocol::{Info, NatsCodec, Operation};
use super::{NatsOptions, check_subject};
use crate::explore::Dice;
use crate::json;
use crate::net::{Codec, Decoded};

const INFO: &str = "INFO {\"server_name\":\"a \\\"b\\\", \\\"max_payload\\\":1\",\"x\":{\"max_payload\":2},\
    \"max_payload\": 1048576,\"connect_urls\":[\"10.0.0.1:4222\", \"[::1]:4223\"]} \r\n";

fn samples() -> Vec<(&'static str, Operation<'static>)> {
    let message = |payload| Operation::Message { subject: "a.b", id: 9, payload };
    let connect_urls = vec!["10.0.0.1:4222".to_owned(), "[::1]:4223".to_owned()];
    vec![
        ("MSG a.b 9 6\r\nPING\r\n\r\n", message(b"PING\r\n")),
        ("msg\ta.b  9 reply.to 0\r\n\r\n", message(b"")),
        ("PING\r\n", Operation::Ping),
        ("pong\r\n", Operation::Pong),
        ("+OK\r\n", Operation::Ok),
        ("-ERR 'Stale\x1b[2J'\r\n", Operation::Error(r#""Stale\u{1b}[2J""#.into())),
        (INFO, Operation::Info(Info { max_payload: 1 << 20, tls_required: false, connect_urls })),
    ]
}

#[test]
fn an_operation_is_read_when_its_last_byte_has_come() {
    for (text, operation) in samples() {
        let frame = text.as_bytes();
        assert!((1..frame.len()).all(|end| NatsCodec.decode(&frame[..end]) == Decoded::Incomplete));
        let input = [frame, b"PING\r\n"].concat();
        assert_eq!(NatsCodec.decode(&input), Decoded::Frame { frame, consumed: frame.len() });
        assert_eq!(Operation::parse(frame), Some(operation));
    }
}

#[test]
fn input_that_cannot_be_framed_is_invalid_at_once() {
    let endless = "x".repeat(64 << 10);
    for text in ["MSG a 1 x\r\n", "MSG a 1 99999999999\r\n", "MSG a 1 1\r\nabc", "PING\n", &endless]
    {
        assert_eq!(NatsCodec.decode(text.as_bytes()), Decoded::Invalid);
    }
}

#[test]
fn damaged_input_never_yields_more_bytes_than_came() {
    let (mut dice, samples) = (Dice::new(1, 0), samples());
    for _ in 0..20_000 {
        let mut bytes = Vec::from(samples[dice.below(samples.len())].0);
        for _ in 0..2 {
            let at = dice.below(bytes.len());
            bytes[at] = b"\"\\{}[]:, \t\x0c\r\n09\xc3"[dice.below(16)];
        }
        if let Decoded::Frame { frame, consumed } = NatsCodec.decode(&bytes) {
            assert_eq!(frame, &bytes[..consumed]);
            Operation::parse(frame);
        }
    }
}

#[test]
fn a_subject_cannot_smuggle_anything_in() {
    for subject in ["", "a..b", "a.", "a b", "a\r\nPUB b 0", "a.>.b", &"a".repeat(901)] {
        assert!(check_subject(subject, true).is_err(), "{subject:?}");
    }
    for subject in ["a.*.b", "a.>"] {
        assert!(check_subject(subject, true).is_ok() && check_subject(subject, false).is_err());
    }
    assert_eq!(json::quoted("a\"\\\r\né"), r#""a\"\\\u000d\né""#);
}

#[test]
fn urls_are_read_as_people_write_them() {
    let urls =
        "\u{feff}NATS://Example.org/, 4223,[::1],nats://ada:p@s%2Cs:@h:1,nats://T0k@h:2,\r\n";
    let options = NatsOptions::new(urls).unwrap().token("default");
    let addresses: Vec<_> = options.servers.iter().map(|server| &server.address).collect();
    assert_eq!(addresses, ["example.org:4222", "127.0.0.1:4223", "[::1]:4222", "h:1", "h:2"]);
    let ada = Credentials::User { name: "ada".into(), password: "p@s,s:".into() };
    assert!(options.servers[0].credentials == Credentials::Token("default".into()));
    assert!(options.servers[3].credentials == ada);
    assert!(options.servers[4].credentials == Credentials::Token("T0k".into()));
}

#[test]
fn a_bad_url_is_refused_without_being_repeated() {
    let cases = [
        ("nats://ada:s3cret@host:99999", "HOST:PORT"),
        ("nats://ada:s3cret", "HOST:PORT"),
        ("nats://s3cret,more@host", "%2C"),
        ("nats://ada:s3cret%@host", "%25"),
        ("tls://s3cret@host", "TLS"),
        ("http://s3cret@host", "nats://"),
        (" , ", "no NATS URL"),
    ];
    for (url, cause) in cases {
        let error = NatsOptions::new(url).unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("s3cret"), "{url}: {error}");
    }
}

#[test]
fn headers_are_passed_over_unless_they_say_that_nobody_answers() {
    let message = Operation::Message { subject: "a", id: 1, payload: b"hi" };
    assert_eq!(Operation::parse(b"HMSG a 1 to 12 14\r\nNATS/1.0\r\n\r\nhi\r\n"), Some(message));
    let nobody = Operation::NoResponder { subject: "a", id: 1 };
    assert_eq!(Operation::parse(b"HMSG a 1 16 16\r\nNATS/1.0 503\r\n\r\n\r\n"), Some(nobody));
}
