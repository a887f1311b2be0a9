//! URLs as people type them.

use super::url::{destination, origins};

#[test]
fn a_url_names_an_address_and_port_80_is_its_default() {
    for (text, address) in [
        ("ws://127.0.0.1:9000", "127.0.0.1:9000"),
        ("\u{feff}WS://127.0.0.1/a:b\r\n", "127.0.0.1:80"),
        ("ws://[::1]?next=http://a:1/", "[::1]:80"),
        ("ws://[::1]:9000#top", "[::1]:9000"),
    ] {
        let found = destination(text).unwrap();
        assert_eq!(found.addresses, [address.parse().unwrap()], "for {text:?}");
        assert!(found.websocket.is_some());
    }
    assert!(destination("9000").unwrap().websocket.is_none());
}

#[test]
fn a_url_that_cannot_be_used_is_refused_with_the_cause() {
    for (text, cause) in [
        ("wss://127.0.0.1", "TLS"),
        ("http://127.0.0.1", "starts with ws://"),
        ("ws:///chat", "with a host"),
        ("ws://9000", "with a host"),
        ("ws://127.0.0.1:70000", "65535"),
    ] {
        assert!(destination(text).is_err_and(|error| error.contains(cause)), "for {text:?}");
    }
}

#[test]
fn an_origin_that_no_browser_would_send_is_refused() {
    assert_eq!(origins("https://a.test/, *").unwrap(), ["https://a.test/", "*"]);
    for text in ["a.test", "https://a.test/page", "https://", "https://a.test,"] {
        assert!(origins(text).is_err(), "for {text:?}");
    }
}
