use std::time::Duration;

use super::Bot;
use super::probe::{Fault, Probe, Reply, filler};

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
    fn a_frame_is_three_big_endian_fields_and_five_fillers() {
        let mut words = vec![PROBE.sender, PROBE.sequence, PROBE.sent_nanos];
        words.extend((0..5).map(|index| filler(PROBE, index)));
        let bytes: Vec<u8> = words.into_iter().flat_map(u64::to_be_bytes).collect();
        assert_eq!(PROBE.encode()[..], bytes);
    }

    #[test]
    fn a_frame_decodes_to_the_probe_that_made_it() {
        for index in 0..200 {
            let [sender, sequence, sent_nanos] = [0, 1, 2].map(|n| filler(PROBE, 3 * index + n));
            let probe = Probe { sender, sequence, sent_nanos };
            assert_eq!(Probe::decode(&probe.encode()), Some(probe));
        }
    }

    #[test]
    fn one_wrong_bit_anywhere_is_noticed() {
        for bit in 0..64 * 8 {
            let mut frame = PROBE.encode();
            frame[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(Probe::decode(&frame), None, "byte {} is damaged", bit / 8);
        }
    }

    #[test]
    fn a_frame_of_any_other_length_is_refused() {
        let two = [PROBE.encode(), PROBE.encode()].concat();
        for length in (0..=two.len()).filter(|&length| length != 64) {
            assert_eq!(Probe::decode(&two[..length]), None, "this frame has {length} bytes");
        }
    }

    #[test]
    fn a_frame_of_zeros_is_refused() {
        assert_eq!(Probe::decode(&[0; 64]), None);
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
    fn a_reply_makes_room_for_one_more_frame() {
        let mut bot = after_sending(2, Bot::for_echo(7));
        assert_eq!(bot.check(&frame(7, 0), 0), OWN);
        assert_eq!(bot.in_flight(), 1);
        assert_eq!(bot.next_frame(2, 0), Some(frame(7, 2)));
        assert_eq!(bot.next_frame(2, 0), None);
    }

    #[test]
    fn a_damaged_reply_is_a_fault() {
        let mut bot = after_sending(1, Bot::for_echo(7));
        assert_eq!(bot.check(&frame(7, 0)[..63], 0), Err(Fault::Damaged));
    }

    #[test]
    fn another_bots_reply_is_a_fault_even_with_the_right_number() {
        let mut bot = after_sending(1, Bot::for_echo(7));
        for sequence in [0, 5] {
            assert_eq!(bot.check(&frame(8, sequence), 0), Err(Fault::Misdelivered { sender: 8 }));
        }
    }

    #[test]
    fn a_lost_reply_shows_when_the_next_one_comes() {
        let mut bot = after_sending(3, Bot::for_echo(7));
        assert_eq!(bot.check(&frame(7, 0), 0), OWN);
        assert_eq!(bot.check(&frame(7, 2), 0), Err(Fault::OutOfOrder { due: 1, got: 2 }));
    }

    #[test]
    fn a_repeated_reply_is_a_fault() {
        let mut bot = after_sending(1, Bot::for_echo(7));
        assert_eq!(bot.check(&frame(7, 0), 0), OWN);
        assert_eq!(bot.check(&frame(7, 0), 0), Err(Fault::OutOfOrder { due: 1, got: 0 }));
    }

    #[test]
    fn a_reply_to_a_frame_that_was_never_sent_is_a_fault() {
        let mut bot = Bot::for_echo(7);
        for sequence in [0, u64::MAX] {
            assert_eq!(bot.check(&frame(7, sequence), 0), Err(Fault::NeverSent { sequence }));
        }
    }

    #[test]
    fn a_fault_changes_nothing() {
        let mut bot = after_sending(2, Bot::for_echo(7));
        for wrong in [[0; 64], frame(8, 0), frame(7, 2), frame(7, 1)] {
            assert!(bot.check(&wrong, 0).is_err());
            assert_eq!(bot.in_flight(), 2);
        }
        assert_eq!(bot.check(&frame(7, 0), 0), OWN);
    }
}

mod fanout {
    use super::*;

    #[test]
    fn senders_may_interleave_in_any_way() {
        let mut bot = after_sending(2, Bot::for_fanout(7));
        for (sender, sequence) in [(1, 0), (1, 1), (u64::MAX, 0), (7, 0), (1, 2), (u64::MAX, 1)] {
            let verdict = if sender == 7 { OWN } else { Ok(Reply::Other) };
            assert_eq!(bot.check(&frame(sender, sequence), 0), verdict, "from bot {sender}");
        }
        assert_eq!(bot.in_flight(), 1, "only its own frames answer a bot");
    }

    #[test]
    fn another_senders_first_frame_must_be_its_number_zero() {
        let mut bot = Bot::for_fanout(7);
        assert_eq!(bot.check(&frame(1, 1), 0), Err(Fault::OutOfOrder { due: 0, got: 1 }));
    }

    #[test]
    fn a_gap_or_a_repeat_from_another_sender_is_a_fault_and_changes_nothing() {
        let mut bot = Bot::for_fanout(7);
        assert_eq!(bot.check(&frame(1, 0), 0), Ok(Reply::Other));
        for got in [2, 0] {
            assert_eq!(bot.check(&frame(1, got), 0), Err(Fault::OutOfOrder { due: 1, got }));
        }
        assert_eq!(bot.check(&frame(1, 1), 0), Ok(Reply::Other));
    }
}
