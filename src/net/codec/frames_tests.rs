//! The contract of the codecs, in the steps of chapter 15's exercise.

use super::{Codec, Decoded, LengthPrefixed, Lines};
use crate::contract::generate;

/// Feeds `reads` to `codec` as a session does, then ends the stream, and lists what it found.
fn run<'a>(mut codec: impl Codec, reads: impl IntoIterator<Item = &'a [u8]>) -> Vec<String> {
    let (mut kept, mut found) = (Vec::new(), Vec::new());
    for read in reads {
        kept.extend_from_slice(read);
        while !kept.is_empty() {
            let (what, consumed) = match codec.decode(&kept) {
                Decoded::Frame { frame, consumed } => (Some(show(frame)), consumed),
                Decoded::Heartbeat { consumed } => (Some("(heartbeat)".into()), consumed),
                Decoded::Oversize { consumed } => (Some("(oversize)".into()), consumed),
                Decoded::Skipped { consumed } => (None, consumed),
                Decoded::Incomplete => break,
                Decoded::Invalid => return [found, vec!["(invalid)".into()]].concat(),
            };
            assert!((1..=kept.len()).contains(&consumed), "{consumed} of {} consumed", kept.len());
            kept.drain(..consumed);
            found.extend(what);
        }
    }
    if !kept.is_empty() {
        found.push(codec.decode_last(&kept).map_or("(truncated)".into(), show));
    }
    found
}

fn show(bytes: &[u8]) -> String {
    bytes.escape_ascii().to_string()
}

/// `stream` must give `expected` in one read, cut at any one place, and a byte at a time.
#[track_caller]
fn assert_finds(codec: &impl Codec, stream: impl AsRef<[u8]>, expected: &[impl AsRef<str>]) {
    let (stream, expected) = (stream.as_ref(), expected.iter().map(AsRef::as_ref));
    let expected: Vec<&str> = expected.collect();
    for cut in 0..stream.len() {
        let (first, second) = stream.split_at(cut);
        let found = run(codec.clone(), [first, second]);
        assert_eq!(found, expected, "read as \"{}\", then \"{}\"", show(first), show(second));
    }
    assert_eq!(run(codec.clone(), stream.chunks(1)), expected, "\"{}\" byte by byte", show(stream));
}

mod length_prefixed {
    use super::*;

    #[test]
    fn frames_come_out_the_same_however_the_stream_is_split() {
        assert_finds(&LengthPrefixed::new(9), b"\0\0\0\x03one\0\0\0\x05three", &["one", "three"]);
    }

    /// The limit is for what comes in.
    #[test]
    fn a_frame_past_the_limit_can_be_sent() {
        assert_eq!(LengthPrefixed::new(1).encoded(b"ab"), b"\0\0\0\x02ab");
    }

    #[test]
    fn the_prefix_is_big_endian() {
        let codec = LengthPrefixed::default();
        assert_eq!(codec.encoded(&[b'x'; 258])[..5], *b"\0\0\x01\x02x");
        assert_finds(&codec, codec.encoded(&[b'x'; 258]), &["x".repeat(258)]);
    }

    #[test]
    fn an_empty_frame_is_a_heartbeat_as_soon_as_its_prefix_is_whole() {
        assert_finds(&LengthPrefixed::new(9), b"\0\0\0\x01a\0\0\0\0", &["a", "(heartbeat)"]);
    }

    /// A length of zero is a heartbeat, and a length past the limit is invalid. Both are known as
    /// soon as the four bytes of the prefix are there.
    #[test]
    fn a_length_past_the_limit_is_invalid_before_any_of_its_bytes_come() {
        assert_finds(&LengthPrefixed::new(3), b"\0\0\0\x03max\0\0\0\x04", &["max", "(invalid)"]);
        assert_finds(&LengthPrefixed::new(3), b"\xff\xff\xff\xff", &["(invalid)"]);
    }

    #[test]
    fn generated_frames_survive_the_wire_and_a_cut_end_is_noticed() {
        let codec = LengthPrefixed::new(20);
        generate(60, |case| {
            let frames: Vec<Vec<u8>> = (0..=case.below(4))
                .map(|_| (0..=case.below(20)).map(|_| case.below(4) as u8).collect())
                .collect();
            let stream: Vec<u8> = frames.iter().flat_map(|frame| codec.encoded(frame)).collect();
            let mut expected: Vec<_> = frames.iter().map(|frame| show(frame)).collect();
            assert_finds(&codec, &stream, &expected);
            *expected.last_mut().unwrap() = "(truncated)".into();
            assert_finds(&codec, &stream[..stream.len() - 1], &expected);
        });
    }
}

mod lines {
    use super::*;

    #[test]
    fn lines_end_in_lf_or_crlf_and_the_last_needs_neither() {
        assert_finds(
            &Lines::new(9),
            "one\ntwo\r\nt\rree\nlast",
            &["one", "two", "t\\rree", "last"],
        );
    }

    /// An empty one is a heartbeat unless those are kept.
    #[test]
    fn an_empty_line_is_a_heartbeat_unless_those_are_kept() {
        assert_finds(&Lines::new(9), "\n\r\na\n", &["(heartbeat)", "(heartbeat)", "a"]);
        assert_finds(&Lines::new(9).keep_empty(), "\n\r\na\n", &["", "", "a"]);
    }

    #[test]
    fn only_the_first_line_loses_a_byte_order_mark() {
        assert_finds(&Lines::new(4), "\u{feff}four\n\u{feff}x\n", &["four", "\\xef\\xbb\\xbfx"]);
    }

    #[test]
    fn the_limit_does_not_count_the_ending() {
        assert_finds(&Lines::new(3), "max\r\nover\r\nmax\n", &["max", "(oversize)", "max"]);
    }

    /// A line is oversize as soon as its content passes the limit, ended or not. It is reported
    /// once, and consumed as far as it has come.
    #[test]
    fn an_oversize_line_is_reported_once_and_the_next_line_is_whole() {
        assert_finds(&Lines::new(3), "much too long\nok\nok\n", &["(oversize)", "ok", "ok"]);
    }

    /// After `Incomplete`, the next input begins with the same bytes, and they are not searched
    /// again.
    #[test]
    fn the_start_of_an_unfinished_line_is_not_searched_again() {
        let (mut lines, mut input, mut searched_again) = (Lines::default(), vec![b'x'; 16], 0);
        for _ in 0..100 {
            // No session changes what it has handed in. Here an LF is planted among those bytes,
            // and only a search that goes over them again can find it.
            assert_eq!(lines.decode(&input), Decoded::Incomplete);
            input.push(b'x');
            let planted = [&input[..4], b"\n", &input[5..]].concat();
            searched_again += usize::from(lines.clone().decode(&planted) != Decoded::Incomplete);
        }
        assert_eq!(searched_again, 0, "of 100 reads, so many had the line searched from its start");
    }

    /// What comes of it later, up to and including its LF, is skipped.
    #[test]
    fn a_line_that_never_ends_is_not_kept() {
        let mut lines = Lines::new(3);
        assert_eq!(lines.decode(b"endless"), Decoded::Oversize { consumed: 7 });
        assert_eq!(lines.decode(b"more"), Decoded::Skipped { consumed: 4 });
    }

    /// A line is consumed with its ending, and its frame is its content.
    #[test]
    fn generated_streams_agree_with_a_plain_split() {
        generate(300, |case| {
            let stream =
                case.list(10, |case| case.pick(&["\n", "a", "bc", "\r", "\u{feff}"])).concat()
                    + "\n";
            case.note(format_args!("{stream:?}"));
            let judge = |line: &str| match line.len() {
                0 => "(heartbeat)".into(),
                1..=4 => show(line.as_bytes()),
                _ => "(oversize)".into(),
            };
            let lines = stream.strip_prefix('\u{feff}').unwrap_or(&stream).lines();
            assert_finds(&Lines::new(4), &stream, &lines.map(judge).collect::<Vec<_>>());
        });
    }
}
