use std::time::Duration;

use super::Bot;
use super::probe::{Fault, Probe, Reply, filler};
use crate::contract::{generate, promise_eq};

const PROBE: Probe = Probe { sender: 0x0102_0304_0506_0708, sequence: 9, sent_nanos: u64::MAX };

fn frame(sender: u64, sequence: u64) -> [u8; 64] {
    Probe { sender, sequence, sent_nanos: 0 }.encode()
}

/// `bot`, after it has sent `count` frames at time 0.
fn after_sending(count: u64, mut bot: Bot) -> Bot {
    (0..count).for_each(|_| assert!(bot.next_frame(count, 0).is_some(), "the window has room"));
    bot
}

const OWN: Result<Reply, Fault> = Ok(Reply::Own(Duration::ZERO));

mod frames {
    use super::*;

    #[test]
    fn generated_frames_decode_unless_their_words_are_changed() {
        generate(5000, |case| {
            let [sender, sequence, sent_nanos] =
                [(); 3].map(|()| case.pick(&[0, 1, 1 << 32, PROBE.sender, u64::MAX]));
            let probe = Probe { sender, sequence, sent_nanos };
            let (mut frame, [one, other]) = (probe.encode(), [(); 2].map(|()| case.below(64)));
            let fields = [sender, sequence, sent_nanos].into_iter();
            let right = fields.chain((0..5).map(|index| filler(probe, index)));
            promise_eq!(
                frame.to_vec(),
                Vec::from_iter(right.flat_map(u64::to_be_bytes)),
                "The frame that carries this probe: eight big-endian `u64`s. The first three are `sender`, \
                 `sequence` and `sent_nanos`. The other five are `filler(self, 0)` to `filler(self, 4)`."
            );
            let (words, _) = frame.as_chunks_mut::<8>();
            match case.below(4) {
                1 => words.swap(one / 8, other / 8),
                2 => [one, other].into_iter().for_each(|at| words[at / 8][one % 8] ^= 1),
                3 => words[one / 8..].fill([0; 8]),
                _ => {}
            }
            case.note(format_args!("decode({frame:02x?}), which was made from {probe:?}"));
            promise_eq!(
                Probe::decode(&frame),
                (frame == probe.encode()).then_some(probe),
                "The probe in `frame`, or `None` unless `frame` is exactly what `encode` gives for some probe."
            );
        });
    }

    #[test]
    fn one_wrong_bit_anywhere_is_noticed() {
        for bit in 0..64 * 8 {
            let mut frame = PROBE.encode();
            frame[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(Probe::decode(&frame), None, "byte {} is damaged", bit / 8);
        }
    }

    /// It may be of any length and hold anything.
    #[test]
    fn a_frame_of_any_other_length_is_refused() {
        let two = [PROBE.encode(), PROBE.encode()].concat();
        for length in (0..=two.len()).filter(|&length| length != 64) {
            assert_eq!(Probe::decode(&two[..length]), None, "this frame has {length} bytes");
        }
    }
}

mod sending {
    use super::*;

    #[test]
    fn frames_carry_the_id_the_time_and_a_number_that_counts_from_zero() {
        let mut bot = Bot::for_echo(7);
        for (sequence, sent_nanos) in [(0, 500), (1, 500), (2, 900)] {
            let frame = bot.next_frame(10, sent_nanos).expect("the window has room");
            assert_eq!(Probe::decode(&frame), Some(Probe { sender: 7, sequence, sent_nanos }));
        }
        assert_eq!(bot.in_flight(), 3);
    }

    /// Gives `None`, and changes nothing, if `window` frames or more are in flight already.
    #[test]
    fn a_full_window_stops_the_bot_and_uses_up_no_number() {
        let mut bot = after_sending(3, Bot::for_echo(7));
        for window in [3, 2, 0] {
            assert_eq!(bot.next_frame(window, 0), None, "3 are in flight, the window is {window}");
        }
        assert_eq!(bot.next_frame(4, 0), Some(frame(7, 3)));
    }
}

mod echo {
    use super::*;

    #[test]
    fn each_reply_is_timed_from_its_own_frame() {
        let mut bot = Bot::for_echo(7);
        let [first, second, third] = [100, 400, 900].map(|now| bot.next_frame(3, now).unwrap());
        assert_eq!(bot.check(&first, 1000), Ok(Reply::Own(Duration::from_nanos(900))));
        assert_eq!(bot.check(&second, 1000), Ok(Reply::Own(Duration::from_nanos(600))));
        assert_eq!(bot.check(&third, 899), OWN, "a reply from the future took no time");
    }

    #[test]
    fn a_lost_reply_shows_when_the_next_one_comes() {
        let mut bot = after_sending(3, Bot::for_echo(7));
        assert_eq!(bot.check(&frame(7, 0), 0), OWN);
        assert_eq!(bot.check(&frame(7, 2), 0), Err(Fault::OutOfOrder { due: 1, got: 2 }));
    }
}

mod fanout {
    use super::*;

    const SENDS: &str = "The next frame to send, which counts as sent from now. Its probe has this bot's \
        id, the time `now_nanos`, and a sequence number that counts up from 0.";
    const DAMAGED: &str = "`Fault::Damaged`: the frame does not decode.";
    const IN_ORDER: &str = "`Fault::OutOfOrder`: it is not the one due from its sender. Each sender's \
        frames are due in order from 0, whatever other senders' frames come between them. A fault changes \
        nothing.";

    /// Judges a frame that arrived at `now_nanos`. The first of these that applies is the fault.
    #[test]
    fn generated_traffic_is_judged_frame_by_frame() {
        generate(5000, |case| {
            // Cut to 32 bits, one sender is the bot itself, and two of the others are alike.
            let (id, is_echo) = (case.pick(&[7, 0, u64::MAX]), case.one_in(2));
            let senders = [0, 1, 1 << 32, u64::MAX, (1 << 32) + 1].map(|bits| id ^ bits);
            let mut bot = if is_echo { Bot::for_echo(id) } else { Bot::for_fanout(id) };
            let (mut sent, mut due) = (0, [0_u64; 5]);
            case.note(format_args!("{bot:?}"));
            while case.more(12) {
                let [now, then] = [(); 2].map(|()| case.pick(&[5, 0, 1 << 40, u64::MAX]));
                if case.one_in(6000) {
                    let crowd = case.pick(&[1100, 1100, 11_000]);
                    case.note(format_args!(
                        "it sends {crowd} frames, and in a fanout hears as many new senders twice"
                    ));
                    let strangers = 100 + sent..100 + sent + crowd;
                    for _ in 0..crowd {
                        promise_eq!(bot.next_frame(u64::MAX, 0), Some(frame(id, sent)), SENDS);
                        sent += 1;
                    }
                    for sequence in [0, 1] {
                        for sender in strangers.clone().filter(|_| !is_echo) {
                            promise_eq!(
                                bot.check(&frame(sender, sequence), 0),
                                Ok(Reply::Other),
                                IN_ORDER
                            );
                        }
                    }
                    if case.one_in(2) {
                        case.note("all its frames come back, each after a damaged copy");
                        for sequence in std::mem::replace(&mut due[0], sent)..sent {
                            let mut damaged = frame(id, sequence);
                            damaged[sequence as usize % 64] ^= 1;
                            promise_eq!(bot.check(&damaged, 0), Err(Fault::Damaged), DAMAGED);
                            promise_eq!(bot.check(&frame(id, sequence), 0), OWN, IN_ORDER);
                        }
                    }
                } else if case.one_in(3) {
                    let window = case.pick(&[3, 1, 0, 1 << 32, u64::MAX]);
                    case.note(format_args!("next_frame({window}, {now})"));
                    let right = (sent - due[0] < window)
                        .then(|| Probe { sender: id, sequence: sent, sent_nanos: now }.encode());
                    promise_eq!(bot.next_frame(window, now), right, SENDS);
                    sent += u64::from(right.is_some());
                    continue;
                }
                let from = case.pick(&[0, 0, 1, 2, 3, 4]);
                let step = case.pick(&[0, 0, 0, 0, 0, 1, -1, 1 << 32, -(due[from] as i64)]);
                let (sender, got) = (senders[from], due[from].wrapping_add_signed(step));
                let whole = Probe { sender, sequence: got, sent_nanos: then }.encode();
                let mut bytes = whole.to_vec();
                match case.below(16) {
                    1 => bytes.resize(case.pick(&[63, 65, 0, 24, 128]), 0),
                    2 => bytes[case.below(64)] ^= 0x80,
                    _ => {}
                }
                let is_damaged = bytes != whole;
                let (right, sentence) = match from {
                    _ if is_damaged => (Err(Fault::Damaged), DAMAGED),
                    1.. if is_echo => (
                        Err(Fault::Misdelivered { sender }),
                        "`Fault::Misdelivered`: it is another bot's, and this is a bot `for_echo`.",
                    ),
                    0 if got >= sent => (
                        Err(Fault::NeverSent { sequence: got }),
                        "`Fault::NeverSent`: it has this bot's id, and a sequence number not yet used.",
                    ),
                    _ if got != due[from] => {
                        (Err(Fault::OutOfOrder { due: due[from], got }), IN_ORDER)
                    }
                    _ => (
                        Ok(if from == 0 {
                            Reply::Own(Duration::from_nanos(now.saturating_sub(then)))
                        } else {
                            Reply::Other
                        }),
                        "A good frame makes the next one from its sender due, and gives `Reply::Other`, or for the bot's own \
                         `Reply::Own` with the time since it was sent. That time is zero if `now_nanos` is the earlier.",
                    ),
                };
                case.note(format_args!(
                    "at {now}, check frame {got} from {sender}, sent at {then}; damaged: {is_damaged}"
                ));
                promise_eq!(bot.check(&bytes, now), right, sentence);
                due[from] += u64::from(right.is_ok());
                promise_eq!(
                    bot.in_flight(),
                    sent - due[0],
                    "How many of its frames have been sent and have not yet passed `check`."
                );
            }
        });
    }
}
