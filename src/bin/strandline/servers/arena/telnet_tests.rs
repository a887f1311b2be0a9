//! What telnet clients send, cut into reads at every size.

use strandline::explore::Dice;
use strandline::net::{Codec, Decoded, Lines};

use super::telnet::TelnetLines;

/// The lines in `wire` when it arrives `size` bytes at a time. An oversize one is `!`.
fn lines(wire: &[u8], size: usize) -> Vec<String> {
    let mut codec = TelnetLines::new(Lines::new(8).keep_empty());
    let (mut input, mut found) = (Vec::new(), Vec::new());
    for read in wire.chunks(size) {
        input.extend(read);
        while !input.is_empty() {
            let (line, consumed) = match codec.decode(&input) {
                Decoded::Frame { frame, consumed } => {
                    (Some(frame.escape_ascii().to_string()), consumed)
                }
                Decoded::Oversize { consumed } => (Some("!".into()), consumed),
                Decoded::Skipped { consumed } => (None, consumed),
                _ => break,
            };
            found.extend(line);
            input.drain(..consumed);
        }
    }
    found
}

#[track_caller]
fn assert_lines(wire: &[u8], expected: &[&str]) {
    for size in 1..=wire.len() {
        assert_eq!(lines(wire, size), expected, "in reads of {size}");
    }
}

#[test]
fn negotiation_costs_no_line() {
    // Options 10 and 13, and a window of 10 by 13, look like line endings.
    let wire = b"\xff\xfb\x1f\xff\xfd\n\xff\xfb\r\xff\xfa\x1f\0\n\0\r\xff\xf0who\r\n\xff\xf1ping\n";
    assert_lines(wire, &["who", "ping"]);
}

#[test]
fn cr_nul_ends_a_line_even_an_oversize_one() {
    assert_lines(
        b"who\r\0\r\0a\0b\r\n12345678\r\0abcdefghijkl\r\0ping\r\0",
        &["who", "", r"a\x00b", "12345678", "!", "ping"],
    );
}

#[test]
fn bytes_that_are_no_command_are_left_for_the_parser_to_refuse() {
    assert_lines(b"\xffa\n\xff\xff\nb\xff\xf1\n", &[r"\xffa", r"\xff\xff", r"b\xff\xf1"]);
    assert_lines(&[b"\xff\xfa", &[b'x'; 300][..], b"\nping\n"].concat(), &["!", "ping"]);
}

#[test]
fn any_bytes_give_the_same_lines_however_they_are_cut() {
    let mut dice = Dice::new(18, 0);
    let mut byte = || b"\xff\xff\xfb\xfa\xf0\r\r\0\na"[dice.below(10)];
    for _ in 0..200 {
        let wire: Vec<u8> = (0..30).map(|_| byte()).collect();
        for size in [1, 2, 7] {
            assert_eq!(lines(&wire, size), lines(&wire, wire.len()), "{wire:?}");
        }
    }
}
