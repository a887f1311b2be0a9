//! The arena's files as each version wrote them. Every later release must still read these.

use strandline::store::Task;

use super::event::Event;
use super::name::Name;
use super::snapshot::{decode, encode};
use super::table::{Score, Scores};

const VERSION_1: &str = "\
strandline-arena 1
through 42
player Ada 990 1 0
player Ольга 0 0 1
crc32 d3b016a6
";

const VERSION_2: &str = "\
strandline-arena 2
through 3
score attic Ada 0 1
score lobby Ada 2 0
score lobby Ольга 0 1
crc32 5529ee90
";

fn name(text: &str) -> Name {
    Name::new(text).unwrap()
}

fn hit(attacker: &str, victim: &str, hp: u32) -> Event {
    Event::Hit { attacker: name(attacker), victim: name(victim), hp }
}

#[test]
fn the_version_1_snapshot_is_what_is_written_and_is_read_with_any_line_ending() {
    let mut scores = Scores::default();
    for event in [Event::Connect(name("idle")), hit("Ольга", "Ada", 990), hit("ada", "ОЛЬГА", 0)]
    {
        scores.apply(&event);
    }
    assert_eq!(encode(42, &scores), VERSION_1);
    let from_windows = format!("\u{feff}{}\r\n", VERSION_1.replace('\n', "\r\n"));
    for text in [VERSION_1, &from_windows] {
        assert_eq!(decode(text), Ok((42, scores.clone())));
    }
}

#[test]
fn the_version_1_events_are_what_is_written_and_read() {
    for (payload, event) in [
        ("1 connect", Event::Connect(name("Ada"))),
        ("1 disconnect", Event::Disconnect(name("Ada"))),
        ("1 hit bob 990", hit("bob", "Ada", 990)),
    ] {
        assert_eq!(event.to_task(), Task::new("Ada", payload));
        assert_eq!(Event::from_task(&Task::new("Ada", payload)), Some(event));
    }
    assert_eq!(Event::from_task(&Task::new("Ada", "2 connect")), None);
}

#[test]
fn a_snapshot_that_is_cut_changed_foreign_or_newer_is_refused() {
    let bytes = VERSION_1.trim_end().as_bytes();
    for at in 0..bytes.len() {
        let mut changed = bytes.to_vec();
        changed[at] ^= 1;
        for spoilt in [&bytes[..at], &changed] {
            let text = String::from_utf8_lossy(spoilt);
            assert!(decode(&text).is_err(), "{text:?}");
        }
    }
    assert!(decode(&VERSION_1.replace("arena 1", "arena 3")).unwrap_err().contains("version 3"));
    assert!(decode(&VERSION_1.replace("990", "many")).unwrap_err().contains("line 3"));
    assert_eq!(decode("milk and eggs"), Err("is not an arena snapshot".into()));
}

#[test]
fn only_the_dead_are_healed_by_leaving_or_coming_back() {
    for event in [Event::Connect, Event::Disconnect] {
        let (_, mut scores) = decode(VERSION_1).unwrap();
        scores.apply(&event(name("ada")));
        scores.apply(&event(name("ольга")));
        assert_eq!(scores.of(&name("ada")), Score { hp: 990, kills: 1, deaths: 0 });
        assert_eq!(scores.of(&name("ольга")), Score { hp: 1000, kills: 0, deaths: 1 });
    }
}

#[test]
fn kills_are_counted_by_room_and_kept_in_a_version_2_snapshot() {
    let mut scores = Scores::default();
    let kills =
        [("lobby", "1 kill Ada Ольга"), ("LOBBY", "1 kill ada *"), ("attic", "1 kill * Ada")];
    for (room, payload) in kills {
        let event = Event::from_task(&Task::new(room, payload)).unwrap();
        assert_eq!(event.to_task(), Task::new(room, payload));
        scores.apply(&event);
    }
    assert_eq!(encode(3, &scores), VERSION_2);
    assert_eq!(decode(VERSION_2), Ok((3, scores)));
}
