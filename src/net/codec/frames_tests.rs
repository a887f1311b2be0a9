//! The contract of the codecs, in the steps of chapter 15's exercise.

use super::{Codec, Decoded, LengthPrefixed, Lines};
use crate::contract::{generate, promise, promise_eq};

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
        assert_finds(
            &LengthPrefixed::new(9),
            b"\0\0\0\0\0\0\0\x02a",
            &["(heartbeat)", "(truncated)"],
        );
    }

    #[test]
    fn generated_frames_are_judged_as_far_as_they_have_come() {
        let payload = Vec::from_iter(0..251).repeat(300);
        generate(2000, |case| {
            let max = case.pick(&[3, 0, 255, 65_536, 1 << 24, u32::MAX as usize, usize::MAX]);
            let mut codec = LengthPrefixed::new(max);
            while case.more(2) {
                let edge: u32 = case.pick(&[1, 3, 256, 65_536, 1 << 24, 1 << 31, u32::MAX - 1]);
                let length = edge - 1 + case.below(3) as u32;
                let frame = &payload[..payload.len().min(length as usize)];
                let mut wire = [&length.to_be_bytes(), frame].concat();
                case.note(format_args!("with a limit of {max}, a frame of {length} bytes"));
                if frame.len() == length as usize {
                    promise!(codec.encoded(frame) == wire, "The limit is for what comes in.");
                    wire.extend(b"\0\0\0\0");
                }
                let end = 4 + frame.len();
                let mut cuts = case.list(2, |case| case.pick(&[1, 3, 4, 5, end - 1, end]));
                cuts.sort_unstable();
                for come in cuts.into_iter().chain([wire.len()]) {
                    case.note(format_args!("decode the first {come} bytes"));
                    let right = match length as usize {
                        _ if come < 4 => Decoded::Incomplete,
                        0 => Decoded::Heartbeat { consumed: 4 },
                        length if length > max => Decoded::Invalid,
                        length if length > come - 4 => Decoded::Incomplete,
                        _ => Decoded::Frame { frame, consumed: end },
                    };
                    promise!(
                        codec.decode(&wire[..come]) == right,
                        "A length of zero is a heartbeat, and a length past the limit is invalid. Both are \
                         known as soon as the four bytes of the prefix are there."
                    );
                    match right {
                        Decoded::Incomplete if come < wire.len() => {}
                        Decoded::Incomplete | Decoded::Invalid => return,
                        _ => break,
                    }
                }
            }
        });
    }
}

mod lines {
    use super::*;

    #[test]
    fn lines_come_out_the_same_however_the_stream_is_split() {
        let stream = "\u{feff}max\r\nmuch too long\n\r\na\rb\nend";
        assert_finds(&Lines::new(3), stream, &["max", "(oversize)", "(heartbeat)", "a\\rb", "end"]);
    }

    const ENDS: &str = "A line is consumed with its ending, and its frame is its content. An empty one \
        is a heartbeat unless those are kept.";
    const OVERSIZE: &str = "A line is oversize as soon as its content passes the limit, ended or not. It \
        is reported once, and consumed as far as it has come. What comes of it later, up to and including \
        its LF, is skipped.";
    const SEARCHES: &str = "After `Incomplete`, the next input begins with the same bytes, and they are not searched again.";

    /// What counts of a line so far. Bytes that may yet prove to be its ending or a mark do not.
    fn content(line: &[u8], is_first: bool) -> &[u8] {
        let (line, mark) = (line.strip_suffix(b"\r").unwrap_or(line), "\u{feff}".as_bytes());
        let start = &line[..line.len().min(mark.len())];
        if is_first && mark.starts_with(start) { &line[start.len()..] } else { line }
    }

    #[test]
    fn generated_streams_are_judged_read_by_read() {
        let long = "x".repeat(300);
        let pieces = ["\n", "x", "\r", "\u{feff}", "\r\n", "x", "xxx", " ", "\0", "é", &long];
        generate(3000, |case| {
            let (max, keeps) = (case.pick(&[4, 0, 1, 300, usize::MAX]), case.one_in(2));
            let mut lines = if keeps { Lines::new(max).keep_empty() } else { Lines::new(max) };
            case.note(format_args!("{lines:?}"));
            let mut stream = case.list(12, |case| case.pick(&pieces)).concat().into_bytes();
            stream.extend(case.pick(&[&b""[..], b"x\xff\n"]));
            let (mut start, mut end, mut searched) = (0, 0, 0);
            let (mut is_first, mut is_skipping) = (true, false);
            while start + searched < stream.len() {
                if end == start + searched {
                    end = stream.len().min(end + case.pick(&[1000, 1, 1, 2, 5]));
                }
                let input = &stream[start..end];
                case.note(format_args!("decode(\"{}\")", show(input)));
                let ending = input.iter().position(|&byte| byte == b'\n');
                let frame = content(&input[..ending.unwrap_or(input.len())], is_first);
                let consumed = ending.map_or(input.len(), |at| at + 1);
                let (right, sentence) = match frame.len() {
                    _ if is_skipping => (Decoded::Skipped { consumed }, OVERSIZE),
                    len if len > max => (Decoded::Oversize { consumed }, OVERSIZE),
                    _ if ending.is_none() => (Decoded::Incomplete, ENDS),
                    0 if !keeps => (Decoded::Heartbeat { consumed }, ENDS),
                    _ => (Decoded::Frame { frame, consumed }, ENDS),
                };
                let (mut twin, mut planted) = (lines.clone(), input.to_vec());
                promise_eq!(lines.decode(input), right, sentence);

                // No session changes what it has handed in. Here an LF is planted among those bytes,
                // and only a search that goes over them again can find it.
                if let Some(at) = input[..searched.max(1) - 1].iter().position(|&it| it == b'x') {
                    planted[at] = b'\n';
                    let is_misled = match twin.decode(&planted) {
                        Decoded::Frame { consumed, .. }
                        | Decoded::Heartbeat { consumed }
                        | Decoded::Oversize { consumed } => consumed == at + 1,
                        _ => false,
                    };
                    promise!(!is_misled, SEARCHES);
                }
                if right == Decoded::Incomplete {
                    searched = input.len();
                } else {
                    (start, searched) = (start + consumed, 0);
                    (is_first, is_skipping) = (false, ending.is_none());
                }
            }
        });
    }
}
