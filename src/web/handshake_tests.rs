//! Both ends of the opening handshake, and the digest that it uses.

use super::fixture::upgrade;
use super::handshake::{Agreed, ClientRequest, ServerRules, check_answer, choose_protocol};
use super::routes::{Answered, Routes};
use super::{base64, sha1::sha1};
use crate::http::{HeadReader, Progress, Request, RequestReader, Response};
use crate::io::IoContext;

fn parse(text: &str) -> Result<Request, Response> {
    let Progress::Whole(request) = RequestReader::default().read(&mut text.as_bytes(), 0)? else {
        panic!("{text:?} is not whole");
    };
    Ok(request)
}

/// The head of what a server with `rules` and `protocols` answers.
fn answer(rules: &ServerRules, text: &str, protocols: &[String], is_on_loopback: bool) -> String {
    let (context, mut head) = (IoContext::new().unwrap(), Vec::new());
    match parse(text)
        .map(|request| rules.answer(&request, || protocols.to_vec(), is_on_loopback, &context))
    {
        Ok(Answered::Now(response)) | Err(response) => response.write_head(&mut head),
        Ok(Answered::Later(_)) => unreachable!("nothing here is async"),
    }
    String::from_utf8(head).unwrap()
}

fn status(rules: &ServerRules, text: &str) -> u16 {
    answer(rules, text, &[], false)[9..12].parse().unwrap()
}

fn allowing(origin: &str) -> ServerRules {
    ServerRules { routes: Routes::new().allow_origin(origin), ..Default::default() }
}

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| name.to_string()).collect()
}

fn judge(answer: &str, key: &str, protocols: &[String]) -> Result<Agreed, String> {
    let (head, _) = HeadReader::default().read(answer.as_bytes(), |_| true).unwrap().unwrap();
    check_answer(&head, key, protocols)
}

#[test]
fn sha1_gives_the_known_digests_on_both_sides_of_a_blocks_end() {
    let hex = |message: &[u8]| sha1(message).map(|byte| format!("{byte:02x}")).concat();
    assert_eq!(hex(b""), "da39a3ee5e6b4b0d3255bfef95601890afd80709");
    assert_eq!(hex(b"abc"), "a9993e364706816aba3e25717850c26c9cd0d89d");
    assert_eq!(hex(&[b'a'; 55]), "c1c8bbdc22796e28c0e15163d20899b65621d65a");
    assert_eq!(hex(&[b'a'; 56]), "c2db330f6083854c99d4b5bfb6e8f29f201be699");
    assert_eq!(hex(&[b'a'; 64]), "0098ba824b5c16427bd7a1122a5a442a25ec644d");
}

#[test]
fn base64_pads_each_length() {
    let encoded = [&b""[..], b"f", b"fo", b"foo", b"foob", b"\xfb\xff\xfe"].map(base64::encode);
    assert_eq!(encoded, ["", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==", "+//+"]);
}

#[test]
fn the_rfcs_sample_key_gets_its_sample_answer_in_any_letter_case() {
    let request = upgrade("/", "Sec-WebSocket-Extensions: permessage-deflate\r\n")
        .replace("Upgrade: websocket", "UPGRADE: WebSocket")
        .replace("Connection: Upgrade", "connection: keep-alive, upgrade");
    let answer = answer(&ServerRules::default(), &request, &[], false);
    assert!(answer.ends_with("\r\nSec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n"));
}

#[test]
fn each_fault_in_a_request_gets_its_status() {
    for (good, bad, expected) in [
        ("GET", "POST", 400),
        ("GET", "HEAD", 400),
        ("HTTP/1.1", "HTTP/1.0", 400),
        ("Host:", "Ghost:", 400),
        ("Host:", "Host: other\r\nHost:", 400),
        ("Upgrade: websocket", "Upgrade: h2c", 426),
        ("Connection: Upgrade", "Connection: close", 400),
        ("Version: 13", "Version: 8", 426),
        ("Key:", "Lock:", 400),
        ("ZQ==", "ZQAA", 400),
        ("dGhl", "d!hl", 400),
    ] {
        let request = upgrade("/", "").replace(good, bad);
        assert_eq!(status(&ServerRules::default(), &request), expected, "with {bad:?}");
    }
}

#[test]
fn an_origin_must_be_the_host_or_be_allowed() {
    let from = |origin: &str| upgrade("/", &format!("Origin: {origin}\r\n"));
    let rules = allowing("HTTPS://Friend.test:443/");
    for origin in
        ["http://game.test", "https://GAME.test", "http://game.test:80", "https://friend.test"]
    {
        assert_eq!(status(&rules, &from(origin)), 101, "for {origin}");
    }
    let anyone = allowing("*");
    for origin in [
        "null",
        "",
        "http://game.test:8080",
        "http://game.test:443",
        "http://game.test.other.test",
        "http://othergame.test",
        "http://friend.test",
        "http://game.test\r\nOrigin: http://other.test",
    ] {
        assert_eq!(status(&rules, &from(origin)), 403, "for {origin}");
        assert_eq!(status(&anyone, &from(origin)), 101, "for {origin}");
    }
}

#[test]
fn on_loopback_a_browser_must_use_a_name_that_is_ours() {
    let status = |host: &str, field: &str| {
        let request = format!("GET / HTTP/1.1\r\nHost: {host}\r\n{field}\r\n\r\n");
        answer(&allowing("https://site.test"), &request, &[], true)[9..12].to_owned()
    };
    for field in ["Origin: null", "Referer: /", "Accept-Language: cy", "User-Agent: Mozilla/5.0"] {
        for ours in ["localhost:80", "a.LOCALHOST.", "127.0.0.1:9000", "[::1]:9000", "Site.test"] {
            assert_eq!(status(ours, field), "426", "{ours} with {field}");
        }
        for foreign in
            ["other.test", "localhost.other.test", "127.0.0.1.other.test:80", "site.test:1"]
        {
            assert_eq!(status(foreign, field), "403", "{foreign} with {field}");
        }
    }
    assert_eq!(status("other.test", "User-Agent: curl/8"), "426");
}

#[test]
fn the_server_chooses_its_own_favourite_among_the_subprotocols_offered() {
    let client = ClientRequest { host: "h".into(), target: "/".into(), fields: String::new() };
    for (offered, chosen) in [(&["v1", "v2"][..], Some("v2")), (&["V1"], None), (&[], None)] {
        let (offered, ours) = (names(offered), names(&["v3", "v2", "v1"]));
        let (request, key) = client.write(&offered);
        let answer = answer(&ServerRules::default(), &request, &ours, false);
        let agreed = choose_protocol(&parse(&request).unwrap(), &ours);
        assert_eq!(agreed.map(|index| ours[usize::from(index)].as_str()), chosen);
        let agreed = judge(&answer, &key, &offered).unwrap();
        assert_eq!(agreed.map(|index| offered[usize::from(index)].as_str()), chosen);
    }
}

#[test]
fn a_client_accepts_only_the_answer_to_what_it_asked() {
    let key = "dGhlIHNhbXBsZSBub25jZQ==";
    let answer = answer(&ServerRules::default(), &upgrade("/", ""), &[], false);
    assert_eq!(judge(&answer, key, &[]), Ok(None));
    for (good, bad, complaint) in [
        ("101 Switching Protocols", "403 Forbidden", "\"403 Forbidden\""),
        ("s3pP", "s3pp", "key"),
        ("websocket", "h2c", "key"),
        ("\r\n\r\n", "\r\nSec-WebSocket-Extensions: permessage-deflate\r\n\r\n", "extension"),
        ("\r\n\r\n", "\r\nSec-WebSocket-Protocol: chat\r\n\r\n", "subprotocol"),
    ] {
        assert!(judge(&answer.replace(good, bad), key, &[]).unwrap_err().contains(complaint));
    }
}

#[test]
fn a_clients_target_and_host_cannot_add_to_its_request() {
    let (host, target) = ("h\r\nEvil: 1".into(), "?room=é #1\r\nEvil: 2".into());
    let client = ClientRequest { host, target, fields: String::new() };
    let (text, key) = client.write(&[]);
    assert!(text.contains("\r\nHost: h  Evil: 1\r\n"));
    let request = parse(&text.replace("h  Evil: 1", "h")).unwrap();
    assert_eq!((request.path(), request.header("Evil")), ("/", None));
    assert_eq!(request.query("room").unwrap(), "é #1\r\nEvil: 2");
    assert_ne!(key, client.write(&[]).1);
}
