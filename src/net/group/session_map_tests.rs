//! The contract of `SessionMap`, in the steps of chapter 16's exercise.

use std::collections::{BTreeMap, BTreeSet};

use super::{SessionId, SessionMap};
use crate::contract::{Case, cases, check_model, generate, promise, promise_eq};
use crate::explore::{self, Explorer};
use crate::model::ModelTest;
use crate::sync::{Arc, Weak, thread};

fn map_of(count: u64) -> SessionMap<u64> {
    let map = SessionMap::new();
    (1..=count).for_each(|number| assert_eq!(map.insert(number.into(), Arc::new(number)), None));
    map
}

/// Many of these share a shard, or their low 32 bits.
fn any_id(case: &mut Case) -> u64 {
    case.pick(&[0, 64, 1 << 32, u64::MAX - 63]) + case.pick(&[1, 0, 2, 31, 32, 63])
}

/// Explores `look` while another thread changes the shard of id 1, which stays in the map.
fn while_its_shard_changes(look: fn(&SessionMap<u64>)) {
    Explorer::new().preemptions(16).check(move || {
        let map = Arc::new(map_of(1));
        map.insert(129.into(), Arc::new(129));
        let theirs = map.clone();
        let other = thread::spawn(move || {
            theirs.remove(129.into());
            theirs.insert(1.into(), Arc::new(1));
            theirs.insert(65.into(), Arc::new(65));
        });
        look(&map);
        other.join().unwrap();
    });
}

/// The latest id, and the entries.
type Plain = (u64, BTreeMap<u64, Arc<u64>>);

/// Ids 1 and 65 share a shard, and 63 and 64 are in the last and the first.
const IDS: [u64; 4] = [1, 65, 63, 64];

fn model() -> ModelTest<SessionMap<u64>, Plain> {
    ModelTest::new(SessionMap::new, Plain::default())
        .op_with(
            "insert",
            [(1, 7), (1, 8), (65, 7), (63, 7), (64, 7)],
            |map, (id, value)| map.insert(id.into(), Arc::new(value)),
            |plain, (id, value)| plain.1.insert(id, Arc::new(value)),
        )
        .op_with("remove", IDS, |map, id| map.remove(id.into()), |plain, id| plain.1.remove(&id))
        .op_with("find", IDS, |map, id| map.find(id.into()), |plain, id| plain.1.get(&id).cloned())
        .op("next_id", |map| u64::from(map.next_id()), next_id)
}

fn next_id(plain: &mut Plain) -> u64 {
    plain.0 += 1;
    plain.0
}

const INSERTS: &str = "Stores `value` under `id`, and returns what was there.";
const REMOVES: &str =
    "Takes out what is stored under `id`. Of several threads that try, one gets it.";
const FINDS: &str = "What is stored under `id`.";
const SENTENCES: &[(&str, &str)] = &[
    (" next_id()", "The next id: 1, 2, 3 and so on, each to one caller only."),
    (" remove(", REMOVES),
    (" find(", FINDS),
    (" insert(", INSERTS),
];

mod finding {
    use super::*;

    #[test]
    fn generated_calls_agree_with_a_plain_map() {
        check_model(model().size(2, 2).draw(0, cases(60)), SENTENCES);
    }

    /// Each pair of calls meets in one shard, with a switch of threads even while a lock is held.
    #[test]
    fn no_call_gives_up_on_a_busy_shard_or_lets_go_of_it_halfway() {
        let calls = ["insert(1, 8)", "remove(1)", "find(1)", "insert(65, 7)"];
        let mut test = model().explorer(Explorer::new().preemptions(16)).draw(0, 1);
        for (one, other) in calls.iter().flat_map(|&one| calls.map(|other| (one, other))) {
            for before in [&[][..], &["insert(1, 7)"]] {
                test = test.scenario(before, &[&[one], &[other]], &["find(1)", "find(65)"]);
            }
        }
        check_model(test, SENTENCES);
    }

    #[test]
    fn generated_ids_are_stored_in_their_own_shards() {
        generate(200, |case| {
            let (map, mut plain) = (SessionMap::new(), BTreeMap::new());
            while case.more(30) {
                let (id, key) = (any_id(case), |id: u64| (id % 64, id));
                if case.one_in(4) {
                    case.note(format_args!("remove({id})"));
                    promise_eq!(map.remove(id.into()), plain.remove(&key(id)), REMOVES);
                } else {
                    case.note(format_args!("insert({id})"));
                    let old = plain.insert(key(id), Arc::new(id));
                    promise_eq!(map.insert(id.into(), Arc::new(id)), old, INSERTS);
                }
                promise_eq!(map.find(id.into()), plain.get(&key(id)).cloned(), FINDS);
                promise_eq!(map.len(), plain.len(), "How many entries there are.");
            }
            let mut shards = Vec::new();
            map.for_each_locked(|id| shards.push(**id % 64));
            promise!(
                shards.is_sorted(),
                "The shard that `id` lives in: its remainder by 64, so that neighbours are in different ones."
            );
        });
    }

    /// Shards are counted one after another, so entries that come and go meanwhile may or may not be in
    /// the sum.
    #[test]
    fn an_entry_that_stays_is_counted_whatever_else_comes() {
        while_its_shard_changes(|map| assert!((1..=3).contains(&map.len())));
    }

    /// Shards are counted one after another, so entries that come and go meanwhile may or may not be in
    /// the sum.
    #[test]
    fn a_count_that_waits_for_one_shard_holds_no_other() {
        Explorer::new().preemptions(1).max_schedules(cases(200)).check(|| {
            let (map, mut others) = (Arc::new(map_of(1)), Vec::new());
            map.for_each_locked(|_| {
                let (writer, counter) = (map.clone(), map.clone());
                others.push(thread::spawn(move || _ = writer.remove(1.into())));
                others.push(thread::spawn(move || _ = counter.len()));
                explore::settle();
                map.remove(64.into());
            });
            others.into_iter().for_each(|other| other.join().unwrap());
        });
    }

    fn three_open_a_session_and_race_to_remove_one() {
        let map = Arc::new(map_of(0));
        map.insert(65.into(), Arc::new(65));
        let work = move || {
            let id = map.next_id();
            assert_eq!(map.insert(id, Arc::new(0)), None, "id {id} was handed out twice");
            usize::from(map.remove(65.into()).is_some())
        };
        let others = [thread::spawn(work.clone()), thread::spawn(work.clone())];
        let removals = work() + others.map(|other| other.join().unwrap()).iter().sum::<usize>();
        assert_eq!(removals, 1);
    }

    /// The next id: 1, 2, 3 and so on, each to one caller only. Of several threads that try, one
    /// gets it.
    #[test]
    fn racing_threads_get_different_ids_and_only_one_removes_an_entry() {
        Explorer::new().preemptions(2).check(three_open_a_session_and_race_to_remove_one);
    }

    #[test]
    fn real_threads_get_different_ids_and_only_one_removes_an_entry() {
        (0..100).for_each(|_| three_open_a_session_and_race_to_remove_one());
    }

    /// Finds do not wait for each other, even in one shard.
    #[test]
    fn a_locked_shard_holds_up_neither_finds_nor_the_other_63_shards() {
        explore::check(|| {
            let map = map_of(1);
            map.for_each_locked(|_| {
                assert!(map.find(1.into()).is_some());
                for id in (2..=64).map(SessionId::from) {
                    map.insert(id, Arc::new(0));
                    map.remove(id);
                }
            });
        });
    }
}

mod visiting {
    use super::*;

    const VISITS: &str = "Calls `visit`, with no lock held, once for each entry that is there throughout \
        the call, and at most once for the others. The order is not specified.";

    /// A value that writes to every shard when it is dropped, if it has a map.
    struct Leaver(u64, Weak<SessionMap<Leaver>>);

    impl Drop for Leaver {
        fn drop(&mut self) {
            if let Some(map) = self.1.upgrade() {
                (1000..1064).for_each(|id| drop(map.remove(id.into())));
            }
        }
    }

    #[test]
    fn a_visitor_of_generated_entries_may_change_the_map_and_so_may_their_destructors() {
        generate(100, |case| {
            // With 100,000 sessions, a shard has about 1,600.
            let (some, crowd) = (case.list(4, any_id), case.pick(&[0, 0, 0, 1600]));
            let edits = case.list(4, |case| (case.one_in(2).then(|| any_id(case)), case.one_in(3)));
            case.note(format_args!("the map has {some:?}, and {crowd} more in one shard"));
            case.note(format_args!(
                "visits remove (another id or their own, to put it back): {edits:?}"
            ));
            Explorer::new().max_schedules(1).max_steps(100_000).check(move || {
                let map = Arc::new(SessionMap::new());
                let add = |id: u64, owner| drop(map.insert(id.into(), Arc::new(Leaver(id, owner))));
                let mut stayers = BTreeSet::from_iter((0..crowd).map(|n| 6401 + 64 * n));
                stayers.iter().for_each(|&id| add(id, Weak::new()));
                some.iter().for_each(|&id| add(id, Arc::downgrade(&map)));
                stayers.extend(&some);
                let (mut seen, mut edits) = (BTreeSet::new(), edits.iter());
                map.for_each(|id, value| {
                    promise!(id == value.0.into() && seen.insert(value.0), VISITS);
                    if let Some(&(other, comes_back)) = edits.next() {
                        let id = other.unwrap_or(value.0);
                        map.remove(id.into());
                        stayers.remove(&id);
                        comes_back.then(|| add(id, Arc::downgrade(&map)));
                    }
                });
                promise!(seen.is_superset(&stayers), VISITS);
            });
        });
    }

    #[test]
    fn an_entry_that_stays_is_visited_whatever_else_comes() {
        while_its_shard_changes(|map| {
            let mut visits = 0;
            map.for_each(|id, _| visits += usize::from(id == 1.into()));
            promise_eq!(visits, 1, VISITS);
        });
    }
}
