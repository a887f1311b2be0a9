//! Responses as they go on the wire.

use super::Response;
use super::response::date_line;

fn head(response: &Response) -> String {
    let mut wire = Vec::new();
    response.write_head(&mut wire);
    String::from_utf8(wire).unwrap()
}

#[test]
fn the_length_is_the_bodys_whatever_a_header_says() {
    let text = head(&Response::text(404, "Zoë?").header("content-length", "1"));
    assert!(text.starts_with("HTTP/1.1 404 Not Found\r\n") && text.contains("Length: 6\r\n"));
    assert_eq!(text.to_lowercase().matches("content-length").count(), 1);
    let empty = Response::text(204, "ignored");
    assert!(!head(&empty).contains("Content-Length") && empty.body.is_empty());
}

#[test]
fn a_users_text_cannot_add_a_header() {
    let response = Response::new(403, "a\r\nB: 1", "").header("Room", "a\r\nSet-Cookie: b");
    assert!(head(&response).contains("Content-Type: a  B: 1\r\nRoom: a  Set-Cookie: b\r\n"));
}

#[test]
fn a_response_is_not_cached_unless_it_says_so() {
    assert!(head(&Response::text(200, "")).contains("no-cache"));
    assert!(
        !head(&Response::text(200, "").header("Cache-Control", "max-age=9")).contains("no-cache")
    );
}

#[test]
fn the_date_is_written_as_in_rfc_9110() {
    assert_eq!(date_line(784_111_777), "Date: Sun, 06 Nov 1994 08:49:37 GMT\r\n");
    assert_eq!(date_line(1_709_251_199), "Date: Thu, 29 Feb 2024 23:59:59 GMT\r\n");
}
