//! Requests as browsers, proxies and people write them, and as nobody should.

use std::time::{Duration, Instant};

use super::{Progress, Request, RequestReader};
use crate::contract::generate;
use crate::explore::Dice;

const FIREFOX: &[u8] = b"GET /chat?room=a HTTP/1.1\r\nHost: example.org\r\n\
    Connection: keep-alive, Upgrade\r\nCookie: ab=0; b=2; caf\xe9=1\r\nempty:\r\n\r\n";
const MAX_BODY: usize = 100;

/// Each request and where it ended, and then the status that refuses the rest, if one does.
fn read_all(bytes: &[u8], size: usize) -> (Vec<(Request, usize)>, Option<u16>) {
    let (mut reader, mut requests) = (RequestReader::default(), Vec::new());
    for (index, piece) in bytes.chunks(size).enumerate() {
        let mut rest = piece;
        while !rest.is_empty() {
            match reader.read(&mut rest, MAX_BODY) {
                Ok(Progress::Whole(it)) => {
                    requests.push((it, index * size + piece.len() - rest.len()))
                }
                Ok(_) => assert!(reader.buffered() < 40 << 10, "it holds too much"),
                Err(refusal) => return (requests, Some(refusal.status())),
            }
        }
    }
    (requests, None)
}

fn read_in_pieces(bytes: &[u8], size: usize) -> Result<Option<(Request, usize)>, u16> {
    match read_all(bytes, size) {
        (requests, Some(status)) if requests.is_empty() => Err(status),
        (requests, _) => Ok(requests.into_iter().next()),
    }
}

fn outcome(bytes: &[u8], size: usize) -> Result<Option<usize>, u16> {
    read_in_pieces(bytes, size).map(|request| request.map(|(_, end)| end))
}

fn get(target: &str) -> Request {
    let text = format!("GET {target} HTTP/1.0\r\n\r\n");
    read_in_pieces(text.as_bytes(), text.len()).unwrap().unwrap().0
}

/// A request with `body`, which `below` chooses a way to send.
fn posted(body: &[u8], mut below: impl FnMut(usize) -> usize) -> Vec<u8> {
    let expect = ["", "Expect: 100-Continue\r\n"][below(2)];
    let mut wire = format!("POST /a HTTP/1.1\r\nHost: h\r\n{expect}").into_bytes();
    if below(2) == 0 {
        wire.extend(format!("content-length:  0{} \r\n\r\n", body.len()).bytes());
        return [&wire, body].concat();
    }
    wire.extend(b"Transfer-Encoding: Chunked\r\n\r\n");
    for chunk in body.chunks(1 + below(40)) {
        wire.extend(format!("{:X}{}\r\n", chunk.len(), ["", " ;a=\"b\""][below(2)]).bytes());
        wire.extend([chunk, b"\r\n"].concat());
    }
    [&wire, ["0\r\n\r\n", "00;x\r\nSum: 1\r\n\r\n"][below(2)].as_bytes()].concat()
}

#[test]
fn generated_requests_come_out_as_they_went_in_however_they_are_cut() {
    generate(2000, |case| {
        let bodies = case.list(3, |case| {
            let mut body = case.list(20, |case| case.pick(b"a0\r\n\0\xff"));
            body.truncate(MAX_BODY);
            body
        });
        let wire: Vec<u8> = bodies.iter().flat_map(|it| posted(it, |n| case.below(n))).collect();
        let (requests, refusal) = read_all(&wire, 1 + case.below(200));
        let read: Vec<_> = requests.iter().map(|(request, _)| request.body()).collect();
        assert_eq!((read, refusal), (bodies.iter().map(Vec::as_slice).collect(), None));
    });
}

/// `STRANDLINE_FUZZ_SECONDS` keeps this going for that long.
#[test]
fn damaged_requests_get_one_verdict_however_they_are_cut() {
    let seconds = std::env::var("STRANDLINE_FUZZ_SECONDS").map_or(0, |text| text.parse().unwrap());
    let (end, mut cases) = (Instant::now() + Duration::from_secs(seconds), 0);
    let words =
        ["\r\n", "\n", ":", " ", "0", "f", "\0", "é", ",", "Content-Length: 3\r\n", "chunked", "%"];
    while cases < 2000 || Instant::now() < end {
        let mut dice = Dice::new(cases, 0);
        let mut wire = [posted(b"some body", |n| dice.below(n)), FIREFOX.to_vec()].concat();
        for _ in 0..=dice.below(4) {
            let (at, word) = (dice.below(wire.len()), words[dice.below(words.len())]);
            let word = if dice.below(4) == 0 { vec![dice.below(256) as u8] } else { word.into() };
            wire.splice(at..wire.len().min(at + dice.below(3)), word.repeat(dice.below(3)));
        }
        let verdict = |size| {
            let (requests, refusal) = read_all(&wire, size);
            let parts = |(it, end): &(Request, usize)| {
                (
                    it.decoded_path().into_owned(),
                    it.query("room"),
                    it.cookie("b").map(str::len),
                    it.body().to_vec(),
                    *end,
                )
            };
            (requests.iter().map(parts).collect::<Vec<_>>(), refusal)
        };
        assert_eq!(verdict(1 + dice.below(9)), verdict(wire.len()), "{}", wire.escape_ascii());
        cases += 1;
    }
    println!("{cases} cases");
}

#[test]
fn a_body_that_could_be_read_in_two_ways_is_refused() {
    let chunked = "Transfer-Encoding: chunked\r\n";
    for (fields, body, status) in [
        ("Content-Length: 1\r\nContent-Length: 1\r\n", "a", 400),
        ("Content-Length: 1, 1\r\n", "a", 400),
        ("Content-Length: +1\r\n", "a", 400),
        ("Content-Length:\r\n", "", 400),
        ("Content-Length: 5\r\nTransfer-Encoding: chunked\r\n", "0\r\n\r\n", 400),
        ("Transfer-Encoding: chunked, gzip\r\n", "", 400),
        ("Transfer-Encoding:\r\n", "", 400),
        ("Transfer-Encoding: gzip, chunked\r\n", "", 501),
        ("Content-Length: 101\r\n", "", 413),
        ("Content-Length: 18446744073709551617\r\n", "a", 413),
        ("Host: second\r\n", "", 400),
        (chunked, "1\na\r\n", 400),
        (chunked, "1\r\nab\r\n", 400),
        (chunked, "0x1\r\n", 400),
        (chunked, "1;a\rb\r\n", 400),
        (chunked, "1\r\na\r\n64\r\n", 413),
        (chunked, &"0".repeat(5000), 400),
    ] {
        let text = format!("POST / HTTP/1.1\r\nHost: h\r\n{fields}\r\n{body}");
        assert_eq!(outcome(text.as_bytes(), 7), Err(status), "{text:?}");
    }
    assert_eq!(outcome(format!("POST / HTTP/1.0\r\n{chunked}\r\n").as_bytes(), 7), Err(400));
    assert_eq!(outcome(b"GET / HTTP/1.1\r\n\r\n", 7), Err(400));
}

#[test]
fn a_request_is_the_same_however_it_is_split_and_leaves_what_follows() {
    let bytes = [FIREFOX, b"\x81\x00\r\n\r\n"].concat();
    for size in 1..=bytes.len() {
        let (request, end) = read_in_pieces(&bytes, size).unwrap().unwrap();
        assert_eq!((request.method(), request.path(), end), ("GET", "/chat", FIREFOX.len()));
        assert_eq!(request.header("HOST"), Some("example.org"));
        assert_eq!(request.header("cookie"), Some("ab=0; b=2; caf\u{fffd}=1"));
        assert_eq!((request.cookie("b"), request.cookie("a")), (Some("2"), None));
        assert_eq!(request.headers().last(), Some(("empty", "")));
        assert!(request.head().lists("connection", "upgrade"));
    }
}

#[test]
fn a_request_typed_by_hand_is_understood() {
    assert_eq!(read_in_pieces(b"GET  /a \r\n", 3).unwrap().unwrap().0.path(), "/a");
    for text in ["\r\n\nGET /a HTTP/1.0\nhost:x \n\n", "GET  /a HTTP/1.1\r\nHost:\tx\n\r\n"] {
        let (request, _) = read_in_pieces(text.as_bytes(), 3).unwrap().unwrap();
        assert_eq!((request.path(), request.header("Host")), ("/a", Some("x")));
    }
}

#[test]
fn what_is_not_http_is_refused_without_waiting_for_more() {
    let tls = b"\x16\x03\x01".as_slice();
    let lines = ["hello\n", "PRI * HTTP/2.0\r\n", "GET /a b HTTP/1.1\r\n"].map(str::as_bytes);
    for bytes in lines.into_iter().chain([tls]) {
        assert_eq!(outcome(bytes, 1), Err(400), "{}", bytes.escape_ascii());
    }
    for field in ["no colon", "Host : x", " folded: x", ": x", "A: b\rOrigin: c"] {
        assert_eq!(outcome(format!("GET / HTTP/1.1\r\n{field}\r\n").as_bytes(), 1), Err(400));
    }
}

#[test]
fn a_head_may_have_exactly_16_kib() {
    let with_cookie = |len: usize| format!("GET / HTTP/1.0\r\nCookie: {}\r\n\r\n", "x".repeat(len));
    let room = (16 << 10) - with_cookie(0).len();
    for size in [1, 1000, 1 << 20] {
        assert_eq!(outcome(with_cookie(room).as_bytes(), size), Ok(Some(16 << 10)));
        assert_eq!(outcome(with_cookie(room + 1).as_bytes(), size), Err(431));
        assert_eq!(outcome(&[b'\n'; 17 << 10], size), Err(431));
    }
}

#[test]
fn a_whole_url_has_the_same_path_as_a_bare_one() {
    for (target, path) in [
        ("http://host:9100/metrics?a=/b", "/metrics"),
        ("HTTP://host", "/"),
        ("http://host?a=/b", "/"),
        ("/go/http://host/x", "/go/http://host/x"),
    ] {
        assert_eq!(get(target).path(), path);
    }
}

#[test]
fn the_query_is_decoded_as_a_browser_encodes_it() {
    let request = get("/?name=Zo%C3%ab+K%2B&name=second&flag&a%20b=1=2&odd=100%&bad=%ff%+1");
    for (name, value) in
        [("name", "Zoë K+"), ("flag", ""), ("a b", "1=2"), ("odd", "100%"), ("bad", "\u{fffd}% 1")]
    {
        assert_eq!(request.query(name).as_deref(), Some(value));
    }
    assert_eq!(request.query("absent"), None);
}
