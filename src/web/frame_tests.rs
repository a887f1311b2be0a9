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
    let first = case.pick(&[TEXT, BINARY, TEXT_MORE, BINARY_MORE, MORE, LAST, PING, PONG, CLOSE]);
    let key = case.pick(&[None, Some(KEY), Some([0; 4]), Some([0, 0xff, 0, 0x80])]);
    let opcode = Opcode::from_number(first & 0x0f).unwrap();
    let uneven = 0x7182_93a4_b5c6_d7e8 >> case.below(60);
    let edge: u64 = case.pick(&[2, 126, 256, 1 << 15, 1 << 16, 1 << 32, uneven, (1 << 63) - 3]);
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
        generate(10_000, |case| {
            let (header, mut bytes) = any_header(case);
            let (size, shown) = (bytes.len(), case.below(bytes.len() + 3));
            bytes.extend([0xff; 2]);
            case.note(format_args!("parse({:02x?})", &bytes[..shown]));
            promise_eq!(
                Header::parse(&bytes[..shown]),
                Ok((shown >= size).then_some((header, size))),
                "The header at the start of `input` and its size, or `None` if more bytes are needed."
            );

            let long = case.pick(&[0, 125, 126, 65_535, 1 << 63, 1 << 63 | 1 << 16, u64::MAX]);
            let (first, mask) = (case.pick(&[BINARY, MORE]), case.pick(&[0, 0x80]));
            let long = [&[first, mask | 127], &long.to_be_bytes()[..]].concat();
            for start in [long, vec![first, mask | 126, 0, case.below(126) as u8]] {
                let bytes =
                    [&start[..], &[7; 20][..case.pick(&[0, 16]) + usize::from(mask >> 5)]].concat();
                case.note(format_args!("parse({bytes:02x?})"));
                promise_eq!(
                    Header::parse(&bytes).err().map(|it| it.code),
                    Some(1002),
                    "So is a length that a shorter form could hold, or that has its 64th bit set."
                );
            }
        });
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
    fn reserved_bits_unknown_opcodes_and_bad_control_frames_are_refused_after_two_bytes() {
        for [first, second] in (0..=u16::MAX).map(u16::to_be_bytes) {
            let is_bad_control = first & 8 != 0 && (first < 0x80 || second & 0x7f > 125);
            let is_bad = first & 0x70 != 0 || first & 7 > 2 || is_bad_control;
            let whole = [first, second, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1];
            for bytes in [&whole[..2], &whole] {
                promise_eq!(
                    (bytes, Header::parse(bytes).err().map(|it| it.code)),
                    (bytes, is_bad.then_some(1002)),
                    "Once two bytes are there, it is a `Violation::protocol` if a reserved bit is set, if the \
                     opcode does not exist, or if a control frame lacks FIN or is longer than `MAX_CONTROL`."
                );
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
            let (mut stream, mut parts, is_large) = (Vec::new(), Vec::new(), case.one_in(100));
            while case.more(3) {
                let (header, bytes) = any_header(case);
                let sent = header.len.min(if is_large { 66_000 } else { 300 }) as usize;
                parts.push((header, stream.len() + bytes.len(), sent));
                let key = header.key.unwrap_or_default();
                stream.extend(bytes.into_iter().chain((0..sent).map(|at| at as u8 ^ key[at % 4])));
                if sent as u64 != header.len {
                    break;
                }
            }
            let (mut reader, mut end) = (FrameReader::default(), 0);
            while end < stream.len() {
                let (start, longest) =
                    (end, case.pick(&[1000, 20, 3]) * if is_large { 200 } else { 1 });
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
                    (0..2).all(|_| matches!(reader.next(&mut input), Ok(None)) && input.is_empty()),
                    "Returns `None` when `input` is used up."
                );
                let ends_here =
                    |&(header, at, _): &(Header, usize, _)| at as u64 + header.len == end as u64;
                promise_eq!(reader.is_between_frames(), parts.iter().any(ends_here), TAKES);
            }
            if reader.is_between_frames() {
                // A good frame, and then a bad header.
                let (mut last, cut) = ([PING, 0, BINARY, 126, 0, 5], 2 + case.below(5));
                case.note(format_args!("next(&mut {last:02x?}), in reads cut at {cut}"));
                let (mut input, rest) = last.split_at_mut(cut);
                promise!(matches!(reader.next(&mut input), Ok(Some(_))), TAKES);
                if !rest.is_empty() {
                    promise!(matches!(reader.next(&mut input), Ok(None)), TAKES);
                    input = rest;
                }
                promise!(reader.next(&mut input).is_err(), TAKES);
            }
        });
    }
}
