//! Routes on the engine, against plain sockets.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::SocketAddr;
use std::time::Duration;

use super::fixture::{TEXT, masked, plain, upgrade};
use super::{Response, Routes, WebSocket};
use crate::net::tests::fixture::{Client, builder, metric, pattern, simulated, until};
use crate::net::tests::stream::Stream;
use crate::net::{NetworkService, ServiceBuilder, SessionOptions};
use crate::queue::scenario::Log;
use crate::sim;
use crate::sync::thread;
use crate::task::sleep;

const LARGE: usize = 600_000;

fn routes() -> Routes {
    let octets = |body: &[u8]| Response::new(200, "application/octet-stream", body);
    Routes::new()
        .route("GET", "/*", |_| Response::text(200, "any"))
        .route("GET", "/règles/*", |request| Response::text(200, &request.decoded_path()))
        .route("GET", "/large", move |_| octets(&pattern(1, LARGE)))
        .route("GET", "/panic", |_| panic!("as asked"))
        .route("POST", "/echo", move |request| octets(request.body()))
        .route_async("POST", "/slow", async move |request| {
            sleep(Duration::from_secs(request.query("s").unwrap().parse().unwrap())).await;
            octets(request.body())
        })
}

fn serve(builder: ServiceBuilder) -> (NetworkService, SocketAddr) {
    let service = builder.high_watermark(40_000).start().unwrap();
    let address = service.serve_http("127.0.0.1:0", routes()).unwrap().local_addr();
    (service, address)
}

fn request(line: &str, fields: &str, body: &str) -> String {
    format!(
        "{line} HTTP/1.1\r\nHost: localhost\r\n{fields}Content-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

struct Browser(BufReader<Owned>);
struct Owned(Stream);

impl Read for Owned {
    fn read(&mut self, room: &mut [u8]) -> std::io::Result<usize> {
        (&self.0).read(room)
    }
}

impl Browser {
    fn send(address: SocketAddr, text: impl AsRef<[u8]>) -> Self {
        let client = Client::connect(address);
        client.write(text.as_ref());
        Self(BufReader::new(Owned(client.0)))
    }

    fn write(&self, bytes: &[u8]) {
        std::io::Write::write_all(&mut &self.0.get_ref().0, bytes).unwrap();
    }

    fn head(&mut self) -> String {
        let lines = (&mut self.0).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        lines.map(|line| line + "\n").collect()
    }

    fn take(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }

    /// The next response's status and body.
    fn response(&mut self) -> (u16, Vec<u8>) {
        let head = self.head();
        assert!(head.contains("\nDate: "), "{head:?}");
        let length = head.lines().find_map(|line| line.strip_prefix("Content-Length: ")).unwrap();
        (head[9..12].parse().unwrap(), self.take(length.parse().unwrap()))
    }

    fn has_ended(&mut self) -> bool {
        self.0.fill_buf().unwrap().is_empty()
    }
}

#[test]
fn generated_pipelines_are_answered_in_order_also_after_the_clients_fin() {
    simulated(|builder| {
        let ((service, address), text) = (serve(builder), |text: &str| Vec::from(text));
        let kinds = [
            (request("GET /x", "", ""), 200, text("any\n")),
            (request("GET /r%C3%A8gles/a%20b", "", ""), 200, text("/règles/a b\n")),
            (request("GET /large", "", ""), 200, pattern(1, LARGE)),
            (request("POST /echo", "", "GET / HTTP/1.0\n\n"), 200, text("GET / HTTP/1.0\n\n")),
            (request("POST /slow?s=20", "", "late"), 200, text("late")),
            (request("PUT /echo", "", "a"), 405, text("This path takes GET, HEAD, POST.\n")),
            (
                request("POST /echo", "Origin: http://other\r\n", ""),
                403,
                text("A page from that origin may not do that.\n"),
            ),
        ];
        let chosen = [(); 8].map(|()| &kinds[sim::choose(kinds.len())]);
        let mut browser = Browser::send(address, chosen.map(|kind| &kind.0[..]).concat());
        browser.0.get_ref().0.close_write().unwrap();
        for (asked, status, body) in chosen {
            assert!(browser.response() == (*status, body.clone()), "the answer to {asked:?}");
        }
        assert!(browser.has_ended());
        until(|| service.session_count() == 0);
        assert_eq!(
            metric(service.metrics(), "strandline_sessions_closed_total{reason=\"served\"}"),
            1
        );
    });
}

#[test]
fn a_panic_answers_500_and_head_has_no_body_and_close_is_obeyed() {
    let (_service, address) = serve(builder());
    let asked =
        ["GET /panic", "POST /slow", "HEAD /large"].map(|line| request(line, "", "")).concat();
    let mut browser =
        Browser::send(address, asked + &request("GET /", "Connection: Close\r\n", ""));
    assert_eq!([browser.response().0, browser.response().0], [500, 500]);
    assert!(browser.head().contains(&format!("Content-Length: {LARGE}\n")));
    assert!(browser.response().0 == 200 && browser.has_ended());
}

#[test]
fn a_client_that_waits_is_told_to_continue_unless_its_body_is_too_long() {
    let (_service, address) = serve(builder());
    let expecting = |length| {
        format!(
            "POST /echo HTTP/1.1\r\nHost: h\r\nExpect: 100-continue\r\nContent-Length: {length}\r\n\r\n"
        )
    };
    let mut browser = Browser::send(address, expecting(2));
    assert_eq!(browser.head(), "HTTP/1.1 100 Continue\n");
    browser.write(&[b"hi", expecting((1 << 20) + 1).as_bytes()].concat());
    assert_eq!(browser.response(), (200, b"hi".to_vec()));
    assert!(browser.response().0 == 413 && browser.has_ended());
}

#[test]
fn a_slow_transfer_goes_on_in_either_direction_and_a_silent_connection_ends_after_10_s() {
    simulated(|builder| {
        let (service, address) = serve(builder.idle_timeout(Duration::from_secs(5)));
        let upload = request("POST /echo", "", &"x".repeat(30_000));
        let mut browser = Browser::send(address, "");
        for piece in upload.as_bytes().chunks(1000) {
            browser.write(piece);
            thread::sleep(Duration::from_secs(1));
        }
        assert_eq!(browser.response().1.len(), 30_000);
        browser.write(request("GET /large", "", "").as_bytes());
        browser.head();
        for piece in pattern(1, LARGE).chunks(20_000) {
            assert!(browser.take(piece.len()) == piece);
            thread::sleep(Duration::from_secs(2));
        }
        let since = sim::now();
        assert!(browser.has_ended() && sim::now() - since < Duration::from_secs(11));
        until(|| metric(service.metrics(), "strandline_buffered_bytes") == 0);
    });
}

#[test]
fn bodies_are_charged_to_the_budget() {
    simulated(|builder| {
        let (service, address) = serve(builder.max_buffered(200_000));
        let client = Client::connect(address);
        let upload = request("POST /echo", "", &"x".repeat(900_000));
        assert!(std::io::Write::write_all(&mut &client.0, upload.as_bytes()).is_err());
        until(|| service.session_count() == 0);
    });
}

#[test]
fn a_stop_answers_the_request_that_is_under_way_and_does_not_wait_for_idle_connections() {
    simulated(|builder| {
        let (service, address) = serve(builder);
        let mut busy = Browser::send(address, request("POST /slow?s=3", "", "late"));
        let mut idle = Browser::send(address, request("GET /", "", ""));
        let mut unfinished = Browser::send(address, "POST /echo HTTP/1.1\r\n");
        idle.response();
        thread::sleep(Duration::from_secs(1));
        service.stop_handle().stop();
        assert!(unfinished.response().0 == 503 && unfinished.has_ended());
        assert!(idle.has_ended() && sim::now() < Duration::from_secs(2));
        assert!(busy.response() == (200, b"late".to_vec()) && busy.has_ended());
    });
}

#[test]
fn a_stop_does_not_wait_for_a_silent_client_to_close() {
    let (whole, begun) = (request("GET /", "", ""), "GET / HTTP/1.1\r\n".to_owned());
    for (text, status) in [(whole, Some(200)), (begun, Some(503)), (String::new(), None)] {
        simulated(move |builder| {
            let (service, address) = serve(builder.drain_timeout(Duration::from_secs(60)));
            let mut silent = Browser::send(address, &text);
            thread::sleep(Duration::from_secs(1));
            drop(service);
            assert!(sim::now() < Duration::from_secs(3), "{:?}", sim::now());
            assert!(status.is_none_or(|it| silent.response().0 == it) && silent.has_ended());
        });
    }
}

#[test]
fn a_stop_does_not_reset_a_client_that_is_still_sending() {
    simulated(|builder| {
        let (service, address) = serve(builder.drain_timeout(Duration::from_secs(60)));
        let head = "POST /echo HTTP/1.1\r\nHost: localhost\r\nContent-Length: 50\r\n\r\n";
        let mut uploading = Browser::send(address, head);
        thread::sleep(Duration::from_secs(1));
        service.stop_handle().stop();
        for _ in 0..50 {
            uploading.write(b"x");
            thread::sleep(Duration::from_millis(100));
        }
        assert!(uploading.response().0 == 503 && uploading.has_ended());
    });
}

#[test]
fn an_upgrade_is_judged_after_an_await_and_may_follow_other_requests() {
    simulated(|builder| {
        let codec = WebSocket::server().routes(routes()).authorize(async |request| {
            sleep(Duration::from_secs(20)).await;
            request.cookie("user").map(str::to_owned).ok_or(Response::text(401, "who?"))
        });
        let service = builder.start().unwrap();
        let listener = service.listen_async("127.0.0.1:0", codec, async |mut connection| {
            let early = connection.recv().await?;
            let user: &String = connection.request().unwrap().identity().unwrap();
            Ok(connection.send([user.as_bytes(), &early].concat()).await?)
        });
        let address = listener.unwrap().local_addr();
        let mut stranger = Browser::send(address, upgrade("/", ""));
        let asked = request("GET /", "", "") + &upgrade("/", "Cookie: user=Ada\r\n");
        let mut ada = Browser::send(address, [asked.as_bytes(), &masked(TEXT, b"!")].concat());
        assert!(stranger.response().0 == 401 && stranger.has_ended());
        assert!(ada.response().0 == 200 && ada.head().starts_with("HTTP/1.1 101 "));
        assert_eq!(ada.take(6), plain(TEXT, b"Ada!"));
    });
}

#[test]
fn an_address_has_its_limit_of_sessions_and_eight_times_as_many_connections() {
    let service = builder().start().unwrap();
    let (codec, options) =
        (WebSocket::server().routes(routes()), SessionOptions::default().max_per_address(1));
    let stay = || crate::task::AsyncHandler::new(async |mut it| Ok(it.recv().await.map(drop)?));
    let address = service.listen_with("127.0.0.1:0", codec, options, stay).unwrap().local_addr();
    let join = || {
        let mut browser = Browser::send(address, upgrade("/", ""));
        browser.head();
        browser
    };
    let first = join();
    assert_eq!(join().take(4)[2..], 1013u16.to_be_bytes());
    drop(first);
    until(|| service.session_count() == 0);
    let mut second = join();
    second.write(&masked(TEXT, b"bye"));
    assert_eq!(second.take(4)[2..], 1000u16.to_be_bytes());

    let get = || Browser::send(address, request("GET /", "", ""));
    let kept = [(); 8].map(|()| get()).map(|mut browser| (browser.response().0, browser));
    assert!(kept.iter().all(|(status, _)| *status == 200) && get().has_ended());
}

#[test]
fn only_a_named_origin_may_read_the_answers() {
    let service = builder().start().unwrap();
    let listener = service.serve_http("127.0.0.1:0", routes().allow_origin("http://friend.test"));
    let address = listener.unwrap().local_addr();
    for line in ["OPTIONS /echo", "POST /slow?s=0"] {
        let is_shared = |origin| {
            let fields = format!("Origin: {origin}\r\nAccess-Control-Request-Method: POST\r\n");
            let head = Browser::send(address, request(line, &fields, "")).head();
            head.starts_with("HTTP/1.1 20") && head.contains(&format!("Allow-Origin: {origin}\n"))
        };
        assert!(is_shared("http://friend.test") && !is_shared("http://other.test"), "{line}");
    }
}

#[test]
fn a_stop_waits_for_a_route_whatever_its_client_does_and_flushes_after_it() {
    for (resets, flushes) in [(false, false), (false, true), (true, false), (true, true)] {
        simulated(move |builder| {
            let (service, log) = (builder.start().unwrap(), Log::new());
            let (routes_log, flush_log) = (log.clone(), log.clone());
            let routes = Routes::new().route_async("GET", "/", async move |_| {
                sleep(Duration::from_secs(2)).await;
                routes_log.add("route");
                Response::text(200, "")
            });
            let address = service.serve_http("127.0.0.1:0", routes).unwrap().local_addr();
            if flushes {
                let flush = move |_| {
                    flush_log.add("flush");
                    Ok(())
                };
                service.flush_on_stop(flush).unwrap();
            }
            let mut stream = sim::TcpStream::connect(address).unwrap();
            stream.write_all(request("GET /", "", "").as_bytes()).unwrap();
            thread::sleep(Duration::from_millis(500));
            service.stop_handle().stop();
            if resets {
                stream.reset();
            } else {
                let response = std::io::read_to_string(stream).unwrap();
                assert!(response.contains("\r\nConnection: close\r\n"), "{response}");
            }
            drop(service);
            assert_eq!(log.entries(), ["route", "flush"][..1 + usize::from(flushes)]);
            assert!(sim::now() < Duration::from_secs(3));
        });
    }
}

#[test]
fn a_refusal_of_head_has_no_body() {
    let (_service, address) = serve(builder());
    for fields in ["", "Host: h\r\nContent-Length: 99999999\r\n"] {
        let client = Client::connect(address);
        client.write(format!("HEAD / HTTP/1.1\r\n{fields}\r\n").as_bytes());
        let response = std::io::read_to_string(&client.0).unwrap();
        assert!(response.starts_with("HTTP/1.1 4") && response.ends_with("\r\n\r\n"), "{response}");
    }
}
