use std::time::Duration;

use super::packet::{Kind, Packet};
use super::stream::{Arrival, FORGET_AFTER, Position, Receiver, Sender, first_due};
use crate::contract::{Case, generate, promise, promise_eq};

const OLD: Duration = Duration::from_secs(1000);
const LETTERS: &str = "abcdefghijklmnop";

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// A packet of stream 7, which began long before anybody listened.
fn packet(kind: Kind, sequence: u64, offset: u64, body: &str) -> Packet<'_> {
    Packet { kind, stream: 7, sequence, age: OLD, offset, body: body.as_bytes() }
}

fn whole(sequence: u64, body: &str) -> Packet<'_> {
    packet(Kind::Last, sequence, 0, body)
}

/// The frames that a receiver which has listened for 10 s makes of `packets`, and its count of losses.
/// Its server has been up for hours, and looks for silent streams after every packet.
fn receive(packets: &[Packet]) -> (String, u64) {
    let now = 2 * FORGET_AFTER;
    let mut receiver = Receiver::new(now - seconds(10));
    total(packets.iter().map(|&packet| {
        let arrival = receiver.receive(packet, now);
        receiver.forget_silent(now);
        arrival
    }))
}

fn total<'a>(arrivals: impl Iterator<Item = Arrival<'a>>) -> (String, u64) {
    let (mut frames, mut lost) = (Vec::new(), 0);
    for arrival in arrivals {
        frames.extend(arrival.frame.map(|frame| String::from_utf8(frame.into()).unwrap()));
        lost += arrival.lost;
    }
    (frames.join(" "), lost)
}

/// The messages that `sender` makes of `frame`, with four bytes of it in each.
fn send(sender: &mut Sender, frame: &str, now: Duration) -> Vec<Vec<u8>> {
    let mut messages = Vec::new();
    sender.send(frame.as_bytes(), 4, now, |p| messages.push([&p.header(), p.body].concat()));
    messages
}

fn decoded(messages: &[Vec<u8>]) -> Vec<Packet<'_>> {
    messages.iter().map(|message| Packet::decode(message).unwrap()).collect()
}

/// One of the packets of frames of one to four parts, or a heartbeat. Most are numbered near `due`.
fn any_packet<'a>(case: &mut Case, due: u64, text: &'a str) -> Packet<'a> {
    let far = case.pick(&[-2, 3, -2000, 2000, -(1 << 32), 1 << 32, i64::MIN]);
    let sequence = due.saturating_add_signed(case.pick(&[0, 0, 0, 0, 0, 1, -1, far]));
    // Each number has its own frame. Its last part may be full or not.
    let part = text.len() / 8;
    let frame = &text[sequence as usize % 7..][..[5, 6, 3, 0, 1][sequence as usize % 5] * part / 2];
    // A sender need not cut evenly, so in every other frame the first part is a byte short.
    let shortfall = sequence as usize % 2;
    let index = case.below((frame.len() + shortfall).div_ceil(part).max(1));
    let offset = (index * part).saturating_sub(shortfall);
    let end = frame.len().min((index + 1) * part - shortfall);
    let packet = match if end < frame.len() { Kind::Part } else { Kind::Last } {
        _ if case.one_in(4) => packet(Kind::Heartbeat, sequence, 0, ""),
        kind => packet(kind, sequence, offset as u64, &frame[offset..end]),
    };
    Packet { age: case.pick(&[OLD, Duration::ZERO, 10 * OLD]), ..packet }
}

mod sending {
    use super::*;

    #[test]
    fn version_1_of_the_packet_is_as_released() {
        let sample =
        b"\x01\x01\0\0\0\0\0\0\0\x07\0\0\0\0\0\0\0\x02\0\0\0\0\x3b\x9a\xca\0\0\0\0\0\0\0\0\x04ab";
        let packet = packet(Kind::Part, 2, 4, "ab");
        assert_eq!(Packet::decode(sample), Some(packet));
        assert_eq!([&packet.header(), packet.body].concat(), sample);
        assert_eq!(Packet::decode(&[&[2], &sample[1..]].concat()), None);
        assert_eq!(Packet::decode(&sample[..33]), None);
    }

    #[test]
    fn generated_frames_are_numbered_and_cut() {
        // No byte is special, and a frame that ends within a character is not text.
        let short = "aé\0\r\n€ b\0".as_bytes();
        let long = short.repeat(13_000);
        generate(3000, |case| {
            let (stream, mut count) = (case.pick(&[7, u64::MAX]), 0);
            let (mut sender, mut now, mut began) =
                (Sender::new(stream), seconds(case.below(3) as u64), None);
            while case.more(5) {
                now += Duration::from_micros(case.pick(&[0, 1, 1_500_000, 1 << 33]));
                case.note(format_args!("heartbeat({now:?})"));
                let beat = began.map(|began| Packet {
                    age: now - began,
                    stream,
                    ..packet(Kind::Heartbeat, count, 0, "")
                });
                promise_eq!(
                    sender.heartbeat(now),
                    beat,
                    "A packet that says how many frames there have been, or `None` before the first."
                );

                let (frame, max_body) = match case.one_in(50) {
                    true => (&long[case.below(2)..], case.pick(&[500, 80_000, 1 << 32])),
                    false => (&short[..case.below(13)], case.pick(&[4, 1, 5, 12, usize::MAX])),
                };
                case.note(format_args!("send({} bytes, {max_body}, {now:?})", frame.len()));
                let mut messages = Vec::new();
                sender
                    .send(frame, max_body, now, |p| messages.push([&p.header(), p.body].concat()));
                let (packets, age) = (decoded(&messages), now - *began.get_or_insert(now));
                promise!(!frame.is_empty() || packets.len() == 1, "An empty frame has one packet.");
                promise!(
                    packets.len() == frame.len().div_ceil(max_body).max(1)
                        && packets.iter().all(|it| it.body.len() <= max_body),
                    "Each has at most `max_body` bytes of it, which is at least 1, and there are as few as that allows."
                );
                let mut offset = 0;
                for (index, given) in packets.iter().enumerate() {
                    let is_last = index + 1 == packets.len();
                    let end = if is_last {
                        frame.len()
                    } else {
                        frame.len().min(offset + given.body.len())
                    };
                    let kind = if is_last { Kind::Last } else { Kind::Part };
                    promise_eq!(
                        *given,
                        Packet {
                            age,
                            stream,
                            body: &frame[offset..end],
                            ..packet(kind, count, offset as u64, "")
                        },
                        "Gives `frame` the next number, and calls `emit` with its packets, in order."
                    );
                    offset = end;
                }
                count += 1;
            }
        });
    }
}

mod receiving {
    use super::*;

    /// Takes the next packet that the broker has brought for this stream.
    #[test]
    fn generated_packets_in_any_order_deliver_each_frame_whole_or_count_it() {
        // Each part of a long frame is a little over 1 MiB, which is what a broker takes by default.
        let long = LETTERS.repeat(550_000);
        generate(10_000, |case| {
            let text = if case.one_in(200) { &long } else { LETTERS };
            let (mut position, mut due, mut built) = (Position::default(), 0, Vec::new());
            while case.more(15) {
                let packet = any_packet(case, due, text);
                case.note(format_args!(
                    "advance({:?}), with {} bytes",
                    Packet { body: &[], ..packet },
                    packet.body.len()
                ));
                let (arrival, lost) =
                    (position.advance(packet), packet.sequence.saturating_sub(due));
                if lost > 0 {
                    (due, built) = (packet.sequence, Vec::new());
                }
                promise_eq!(
                    arrival.lost,
                    lost,
                    "A packet that is numbered past the frame that is due shows that the frames before it are \
                     lost, a half-built one included."
                );
                let follows = (packet.sequence, packet.offset) == (due, built.len() as u64);
                built.extend_from_slice(if follows { packet.body } else { &[] });
                let whole =
                    (follows && packet.kind == Kind::Last).then(|| std::mem::take(&mut built));
                due += u64::from(whole.is_some());
                promise!(
                    arrival.frame.map(Vec::from) == whole,
                    "Whatever comes late or twice is ignored, and so is a part that does not follow on from \
                     those that have come."
                );
            }
        });
    }
}

mod joining {
    use super::*;

    /// The number of the first frame that a receiver is owed by a stream that is new to it. `packet` is
    /// the first to arrive, and the receiver has been `listening` for that long.
    #[test]
    fn generated_first_packets_say_what_is_owed() {
        generate(2000, |case| {
            let [age, listening] = [(); 2].map(|()| {
                Duration::from_micros(case.pick(&[
                    0,
                    1,
                    900,
                    1_000_000,
                    1_000_001,
                    1 << 32,
                    1 << 42,
                ]))
            });
            let due = case.pick(&[5, 0, 1 << 40]);
            let first = Packet { age, ..any_packet(case, due, LETTERS) };
            case.note(format_args!("first_due({first:?}, {listening:?})"));
            if age < listening {
                promise_eq!(
                    first_due(&first, listening),
                    0,
                    "A stream that is younger than that owes all its frames."
                );
            } else if age > listening {
                promise_eq!(
                    first_due(&first, listening),
                    first.sequence + u64::from(first.offset > 0),
                    "An older one owes those that begin with this packet or after it: the receiver has \
                     joined late, and has lost nothing."
                );
            }
        });
    }

    #[test]
    fn a_stream_that_has_been_forgotten_starts_afresh() {
        let mut receiver = Receiver::new(seconds(0));
        receiver.receive(Packet { age: seconds(0), ..whole(0, "a") }, seconds(1));
        let later = FORGET_AFTER + seconds(2);
        receiver.forget_silent(later);
        assert_eq!(receiver.receive(Packet { age: FORGET_AFTER, ..whole(5, "f") }, later).lost, 0);
    }

    #[test]
    fn generated_losses_and_repeats_leave_each_frame_delivered_in_order_or_counted() {
        generate(1000, |case| {
            let mut sender = Sender::new(7);
            let frames: Vec<_> = (0..20).map(|n| format!("{n:02}{}", "x".repeat(n % 11))).collect();
            let (mut sent, mut messages) = (Vec::new(), Vec::new());
            for frame in &frames {
                sent.extend(send(&mut sender, frame, seconds(0)));
                let beat = sender.heartbeat(seconds(0)).filter(|_| case.one_in(3));
                sent.extend(beat.map(|beat| beat.header().into()));
            }
            for message in sent {
                for _ in 0..case.pick(&[1, 1, 1, 1, 0, 2]) {
                    messages
                        .insert(messages.len().saturating_sub(case.below(9) / 7), message.clone());
                }
            }
            messages.push(sender.heartbeat(seconds(0)).unwrap().header().into());
            let ((heard, lost), mut sent) = (receive(&decoded(&messages)), frames.iter());
            case.note(format_args!("delivered {heard:?}, and counted {lost} as lost"));
            let is_in_order = heard.split_whitespace().all(|frame| sent.any(|next| next == frame));
            promise!(
                is_in_order && heard.split_whitespace().count() as u64 + lost == 20,
                "Each frame of a stream is delivered whole or counted as lost, once and in order."
            );
        });
    }

    #[test]
    fn each_stream_has_its_own_numbers() {
        let other = |sequence, body| Packet { stream: 8, ..whole(sequence, body) };
        let packets = [whole(0, "a"), other(0, "x"), other(1, "y"), whole(1, "b")];
        assert_eq!(receive(&packets), ("a x y b".into(), 0));
    }

    #[test]
    fn a_stream_that_began_after_the_receiver_owes_it_every_frame() {
        assert_eq!(receive(&[Packet { age: seconds(9), ..whole(3, "d") }]), ("d".into(), 3));
        assert_eq!(receive(&[Packet { age: seconds(11), ..whole(3, "d") }]), ("d".into(), 0));
    }
}
