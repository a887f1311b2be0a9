//! Frames, against RFC 6455's samples and for every way of splitting a stream.

use super::fixture::*;
use super::frame::{FrameReader, Header, MAX_HEADER, Opcode, apply_mask};
use crate::contract::{Case, generate, promise, promise_eq};

/// Headers with their bytes: the samples of RFC 6455, section 5.7, and each length form's ends.
fn samples() -> Vec<(Header, Vec<u8>)> {
    let header = |fin, opcode, key, len| Header { fin, opcode, key, len };
    let binary = |len| header(true, Opcode::Binary, None, len);
    vec![
        (header(true, Opcode::Text, None, 5), vec![0x81, 0x05]),
        (header(true, Opcode::Text, Some(KEY), 5), vec![0x81, 0x85, 0x37, 0xfa, 0x21, 0x3d]),
        (header(false, Opcode::Text, None, 3), vec![0x01, 0x03]),
        (header(true, Opcode::Continuation, None, 2), vec![0x80, 0x02]),
        (header(true, Opcode::Ping, None, 125), vec![0x89, 0x7d]),
        (header(true, Opcode::Pong, Some([0; 4]), 0), vec![0x8a, 0x80, 0, 0, 0, 0]),
        (header(true, Opcode::Close, None, 0), vec![0x88, 0x00]),
        (binary(126), vec![0x82, 0x7e, 0x00, 0x7e]),
        (binary(256), vec![0x82, 0x7e, 0x01, 0x00]),
        (binary(65_535), vec![0x82, 0x7e, 0xff, 0xff]),
        (binary(65_536), vec![0x82, 0x7f, 0, 0, 0, 0, 0, 1, 0, 0]),
        (
            header(false, Opcode::Binary, Some(KEY), u64::MAX >> 1),
            [&[0x02, 0xff, 0x7f][..], &[0xff; 7], &KEY].concat(),
        ),
    ]
}

/// Any valid header, with a length near the edge of some form or of some type, and its bytes.
fn any_header(case: &mut Case) -> (Header, Vec<u8>) {
    let (first, key) = (
        case.pick(&[TEXT, BINARY_MORE, MORE, LAST, PING, CLOSE]),
        case.pick(&[None, Some(KEY), Some([0; 4])]),
    );
    let opcode = Opcode::from_number(first & 0x0f).unwrap();
    let edge: u64 = case.pick(&[2, 126, 256, 1 << 16, 1 << 31, 1 << 32, 3 << 32, (1 << 63) - 3]);
    let len =
        if opcode.is_control() { case.below(126) as u64 } else { edge - 2 + case.below(5) as u64 };
    let mut bytes = match len {
        ..126 => vec![first, len as u8],
        126..65_536 => [&[first, 126], &len.to_be_bytes()[6..]].concat(),
        _ => [&[first, 127], &len.to_be_bytes()[..]].concat(),
    };
    bytes[1] |= u8::from(key.is_some()) << 7;
    bytes.extend(key.iter().flatten());
    (Header { fin: first & 0x80 != 0, opcode, key, len }, bytes)
}

mod parsing {
    use super::*;

    #[test]
    fn generated_headers_are_parsed_or_refused() {
        generate(20_000, |case| {
            let (header, mut bytes) = any_header(case);
            let (size, shown) = (bytes.len(), case.below(bytes.len() + 3));
            bytes.extend([0xff; 2]);
            case.note(format_args!("parse({:02x?})", &bytes[..shown]));
            promise_eq!(
                Header::parse(&bytes[..shown]),
                Ok((shown >= size).then_some((header, size))),
                "The header at the start of `input` and its size, or `None` if more bytes are needed."
            );

            let start = [case.below(256) as u8, case.below(256) as u8];
            let is_bad_control = start[0] & 8 != 0 && (start[0] < 0x80 || start[1] & 0x7f > 125);
            let is_bad = start[0] & 0x70 != 0 || start[0] & 7 > 2 || is_bad_control;
            case.note(format_args!("parse({start:02x?})"));
            promise_eq!(
                Header::parse(&start).err().map(|it| it.code),
                is_bad.then_some(1002),
                "Once two bytes are there, it is a `Violation::protocol` if a reserved bit is set, if the \
                 opcode does not exist, or if a control frame lacks FIN or is longer than `MAX_CONTROL`."
            );

            let long = case.pick(&[0, 125, 126, 65_535, 1 << 63, u64::MAX]).to_be_bytes();
            let short = [BINARY, 126, 0, case.below(126) as u8];
            for bytes in [&[&[BINARY, 127], &long[..]].concat()[..], &short] {
                case.note(format_args!("parse({bytes:02x?})"));
                promise!(
                    Header::parse(bytes).is_err(),
                    "So is a length that a shorter form could hold, or that has its 64th bit set."
                );
            }
        });
    }

    fn assert_refused(bytes: &[u8], because: &str) {
        let code = Header::parse(bytes).map_err(|violation| violation.code);
        assert_eq!(code, Err(1002), "{bytes:02x?} must be refused: {because}");
    }

    #[test]
    fn a_whole_header_is_parsed_whatever_follows_it() {
        for (header, bytes) in samples() {
            for after in [&[][..], &[0xff; 20]] {
                let parsed = Header::parse(&[&bytes, after].concat());
                assert_eq!(parsed, Ok(Some((header, bytes.len()))), "for {bytes:02x?}");
            }
        }
    }

    #[test]
    fn reserved_bits_and_unknown_opcodes_are_refused_after_two_bytes() {
        for second in [0x00, 0xff] {
            for bit in [0x10, 0x20, 0x40] {
                assert_refused(&[TEXT | bit, second], "a reserved bit is set");
            }
            for opcode in (3..8).chain(11..16) {
                assert_refused(&[0x80 | opcode, second], "there is no such opcode");
            }
        }
    }
}

mod encoding {
    use super::*;

    #[test]
    fn generated_headers_are_written() {
        generate(5000, |case| {
            let ((header, bytes), mut buffer) =
                (any_header(case), [case.pick(&[0, 0xff]); MAX_HEADER]);
            case.note(format_args!("{header:?}.encode()"));
            let written = header.encode(&mut buffer).to_vec();
            promise_eq!(
                (&written[..], &buffer[..bytes.len()]),
                (&bytes[..], &bytes[..]),
                "Writes the header at the start of `buffer`, with its length in the shortest form, and \
                 returns the part that it wrote."
            );
        });
    }

    #[test]
    fn a_header_is_written_in_its_shortest_form_over_whatever_was_there() {
        for (header, bytes) in samples() {
            for stale in [0x00, 0xff] {
                assert_eq!(header.encode(&mut [stale; MAX_HEADER]), bytes, "for {header:?}");
            }
        }
    }
}

mod masking {
    use super::*;

    #[test]
    fn generated_slices_are_masked_at_any_length_and_alignment() {
        generate(3000, |case| {
            let (start, key) = (case.below(16), [(); 4].map(|()| case.below(256) as u8));
            let end = start + case.pick(&[0, 60, 250, 4090, 65_530]) + case.below(12);
            let mut bytes: Vec<u8> = if end < 5000 || case.one_in(30) {
                (0..end + 8).map(|at| at as u8).collect()
            } else {
                return;
            };
            let mut right = bytes.clone();
            case.note(format_args!("apply_mask(&mut bytes[{start}..{end}], {key:?})"));
            apply_mask(&mut bytes[start..end], key);
            (start..end).for_each(|at| right[at] ^= key[(at - start) % 4]);
            promise!(
                bytes == right,
                "Masks `bytes` as a WebSocket client must, or unmasks them: byte `i` is XORed with \
                 `key[i % 4]`."
            );
        });
    }
}

mod reading {
    use super::*;

    /// Frames of any length, of which the last may be far too long to finish, in reads of any size.
    #[test]
    fn generated_streams_come_out_in_pieces_as_they_arrive() {
        const TAKES: &str =
            "Takes the next piece off the front of `input`, and unmasks it where it lies.";
        generate(5000, |case| {
            // Each frame's header, where its payload starts, and how much of that is sent.
            let (mut stream, mut parts) = (Vec::new(), Vec::new());
            while case.more(3) {
                let (header, bytes) = any_header(case);
                let sent = header.len.min(300) as usize;
                parts.push((header, stream.len() + bytes.len(), sent));
                let key = header.key.unwrap_or_default();
                stream.extend(bytes.into_iter().chain((0..sent).map(|at| at as u8 ^ key[at % 4])));
                if sent as u64 != header.len {
                    break;
                }
            }
            let (mut reader, mut end) = (FrameReader::default(), 0);
            while end < stream.len() {
                let (start, longest) = (end, case.pick(&[1000, 20, 3]));
                end = stream.len().min(start + longest - case.below(longest));
                case.note(format_args!("next(&mut {:02x?})", &stream[start..end]));
                let mut input = &mut stream[start..end];
                let place = input.as_ptr_range();
                let is_touched =
                    |&&(_, at, sent): &&(_, usize, usize)| at <= end && start < at + sent;
                for &(header, at, sent) in parts.iter().filter(is_touched) {
                    let piece = reader.next(&mut input).unwrap();
                    promise!(
                        piece.is_some(),
                        "A frame's first piece comes as soon as its header is whole, so that an empty frame \
                         is not kept waiting and one that is too long can be refused."
                    );
                    let (piece, span) = (piece.unwrap(), start.max(at) - at..sent.min(end - at));
                    let marks = (header, start < at, span.end as u64 == header.len);
                    promise_eq!((piece.header, piece.is_first, piece.is_last), marks, TAKES);
                    promise_eq!(piece.payload, span.map(|at| at as u8).collect::<Vec<_>>(), TAKES);
                    promise!(
                        piece.payload.is_empty() || place.contains(&piece.payload.as_ptr()),
                        TAKES
                    );
                }
                promise!(
                    matches!(reader.next(&mut input), Ok(None)) && input.is_empty(),
                    "Returns `None` when `input` is used up."
                );
            }
        });
    }

    /// The first byte and the payload of each whole frame, when `stream` comes in reads whose sizes
    /// `next_size` gives.
    fn read(stream: &[u8], mut next_size: impl FnMut() -> usize) -> Vec<(u8, Vec<u8>)> {
        let (mut reader, mut frames, mut unfinished) = (FrameReader::default(), Vec::new(), None);
        let mut rest = stream;
        while !rest.is_empty() {
            let mut bytes = rest.split_off(..next_size().min(rest.len())).unwrap().to_vec();
            let (mut input, mut pieces) = (&mut bytes[..], 0);
            while let Some(piece) = reader.next(&mut input).expect("these frames are valid") {
                pieces += 1;
                assert!(pieces <= stream.len(), "the reader gives pieces without taking input");
                assert_eq!(piece.is_first, unfinished.is_none(), "is_first is wrong in {piece:?}");
                unfinished.get_or_insert_with(Vec::new).extend(piece.payload);
                if piece.is_last {
                    let first = u8::from(piece.header.fin) << 7 | piece.header.opcode as u8;
                    frames.push((first, unfinished.take().unwrap()));
                }
            }
            assert!(input.is_empty(), "None means that the input is used up");
        }
        assert!(reader.is_between_frames());
        frames
    }

    #[test]
    fn frames_that_come_in_one_read_are_unmasked_one_by_one() {
        let stream =
            [masked(TEXT, b"Hello"), plain(PING, b"?"), masked(BINARY, &[7; 300])].concat();
        let expected = [(TEXT, b"Hello".to_vec()), (PING, b"?".to_vec()), (BINARY, vec![7; 300])];
        assert_eq!(read(&stream, || usize::MAX), expected);
    }

    #[test]
    fn an_empty_frame_does_not_wait_for_the_next() {
        for size in [1, 6] {
            assert_eq!(read(&masked(TEXT, b""), || size), [(TEXT, Vec::new())]);
        }
    }

    #[test]
    fn the_mask_goes_on_where_the_last_read_ended() {
        for size in 1..20 {
            let frames = read(&masked(TEXT, b"Hello, world"), || size);
            let text = String::from_utf8_lossy(&frames[0].1);
            assert_eq!(text, "Hello, world", "with reads of {size} bytes");
        }
    }

    #[test]
    fn a_bad_header_is_an_error_also_when_it_is_split() {
        let mut reader = FrameReader::default();
        assert!(matches!(reader.next(&mut &mut [0xf1][..]), Ok(None) | Err(_)));
        assert!(reader.next(&mut &mut [0x80][..]).is_err());
    }
}
