//! `/metrics`, as Prometheus and as worse clients ask for it.

use std::net::SocketAddr;

use crate::net::tests::fixture::{Client, Server, builder, echo, simulated};

fn ask(address: SocketAddr, request: &str) -> String {
    let client = Client::connect(address);
    client.write(request.as_bytes());
    std::io::read_to_string(&client.0).unwrap()
}

#[test]
fn a_scrape_shows_the_services_sessions_and_not_itself() {
    let server = Server::start(builder().max_connections(1), echo);
    let (address, client) = (server.service.serve_metrics("127.0.0.1:0").unwrap(), server.client());
    client.assert_echoes("one frame");
    for request in [
        "GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n",
        "\nGET /metrics?x=1 HTTP/1.0\n\n",
        "GET http://x:9100/metrics HTTP/1.1\r\nHost: x:9100\r\n\r\n",
    ] {
        let response = ask(address, request);
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        assert!(head.starts_with("HTTP/1.1 200 OK\r\nContent-Type: text/plain; version=0.0.4"));
        assert!(head.contains(&format!("Content-Length: {}\r\n", body.len())));
        for line in ["sessions 1", "frames_received_total 1", "frames_sent_total 1"] {
            assert!(body.contains(&format!("\nstrandline_{line}\n")), "{line} in {body}");
        }
        assert!(body.contains("\nstrandline_sessions_closed_total{reason=\"closed\"} 0\n"));
    }
}

#[test]
fn any_other_request_gets_its_status_and_an_orderly_end() {
    let server = Server::start(builder(), echo);
    let address = server.service.serve_metrics("127.0.0.1:0").unwrap();
    for (line, field, status) in [
        ("GET /", "", "404"),
        ("POST /metrics", "", "405"),
        ("POST /metrics", "Origin: http://other\r\n", "403"),
        ("OPTIONS /metrics", "Access-Control-Request-Method: GET\r\n", "204"),
    ] {
        let response = ask(address, &format!("{line} HTTP/1.1\r\nHost: x\r\n{field}\r\n"));
        assert_eq!(&response[9..12], status);
        assert!(response.contains("\r\nConnection: close\r\n"), "it keeps its seat: {response}");
    }
    assert!(ask(address, "HEAD /metrics HTTP/1.1\r\nHost: x\r\n\r\n").ends_with("close\r\n\r\n"));
    let endless = ask(address, &"x".repeat(2 << 20));
    assert!(endless.starts_with("HTTP/1.1 431 ") && endless.matches("HTTP/1.1").count() == 1);
}

#[test]
fn a_request_that_is_typed_by_hand_may_be_two_words() {
    let server = Server::start(builder(), echo);
    let client = Client::connect(server.service.serve_metrics("127.0.0.1:0").unwrap());
    client.write(b"GET /metrics\n");
    client.half_close();
    assert!(std::io::read_to_string(&client.0).unwrap().contains("\nstrandline_sessions 0\n"));
}

#[test]
fn a_service_is_ready_until_its_stop_is_asked_for_and_says_so_until_that_ends() {
    let server = Server::start(builder(), echo);
    let (address, client) = (server.service.serve_metrics("127.0.0.1:0").unwrap(), server.client());
    let status = || ask(address, "GET /ready HTTP/1.1\r\nHost: x\r\n\r\n")[9..12].to_owned();
    assert_eq!(status(), "200");
    server.service.stop_handle().stop();
    assert_eq!(status(), "503");
    // The stop is now in its last step but one, and waits for this client's FIN.
    assert_eq!(client.rest(), ["bye"]);
    assert_eq!(status(), "503");
}

#[test]
fn silent_connections_take_32_seats_at_most_and_lose_them_after_5_s() {
    simulated(|builder| {
        let server = Server::start(builder, echo);
        let address = server.service.serve_metrics("127.0.0.1:0").unwrap();
        let _silent = [(); 32].map(|()| Client::connect(address));
        server.client().assert_echoes("served");
        assert!(
            ask(address, "GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n").starts_with("HTTP/1.1 200 ")
        );
        assert!((5..7).contains(&crate::sim::now().as_secs()), "the scrape waits for a free slot");
    });
}
