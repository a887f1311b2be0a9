//! The contract of `SessionMap`, in the steps of chapter 16's exercise.

use std::collections::BTreeMap;

use super::{SessionId, SessionMap};
use crate::contract::{cases, check_model};
use crate::explore::{self, Explorer};
use crate::model::ModelTest;
use crate::sync::{Arc, thread};

fn map_of(count: u64) -> SessionMap<u64> {
    let map = SessionMap::new();
    (1..=count).for_each(|number| assert_eq!(map.insert(number.into(), Arc::new(number)), None));
    map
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

const SENTENCES: &[(&str, &str)] = &[
    (" next_id()", "The next id: 1, 2, 3 and so on, each to one caller only."),
    (" len()", "How many entries there are."),
    (" visit()", "once for each entry that is there throughout the call"),
    (" remove(", "Takes out what is stored under `id`. Of several threads that try, one gets it."),
    (" find(", "What is stored under `id`."),
    (" insert(", "Stores `value` under `id`, and returns what was there."),
];

mod finding {
    use super::*;

    #[test]
    fn generated_calls_agree_with_a_plain_map() {
        check_model(model().size(2, 2).draw(0, cases(60)), SENTENCES);
        let counted = model().op("len", SessionMap::len, |plain| plain.1.len());
        check_model(counted.size(1, 8).draw(0, cases(40)), SENTENCES);
    }

    /// Stores `value` under `id`, and returns what was there. Takes out what is stored under `id`.
    /// What is stored under `id`. How many entries there are.
    #[test]
    fn what_is_inserted_is_found_until_it_is_removed() {
        let (map, id) = (map_of(200), SessionId::from(70));
        assert_eq!((map.len(), map.find(id)), (200, Some(Arc::new(70))));
        assert_eq!(map.insert(id, Arc::new(0)), Some(Arc::new(70)));
        assert_eq!((map.remove(id), map.remove(id)), (Some(Arc::new(0)), None));
        assert_eq!((map.len(), map.find(id), map.find(u64::MAX.into())), (199, None, None));
    }

    #[test]
    fn generated_races_in_one_shard_agree_with_a_plain_map() {
        let test = ModelTest::new(|| map_of(1), BTreeMap::from([(1, 1)]))
            .op_with(
                "insert",
                [(1, 2), (1, 3), (65, 4)],
                |map, (id, value): (u64, u64)| map.insert(id.into(), Arc::new(value)),
                |model, (id, value)| model.insert(id, value).map(Arc::new),
            )
            .op_with(
                "remove",
                [1, 65],
                |map, id: u64| map.remove(id.into()),
                |model, id| model.remove(&id).map(Arc::new),
            )
            .op_with(
                "find",
                [1, 65],
                |map, id: u64| map.find(id.into()),
                |model, id| model.get(&id).copied().map(Arc::new),
            );
        let sentences = [("", "Stores `value` under `id`, and returns what was there.")];
        check_model(test.size(2, 2).draw(0, cases(60)), &sentences);
    }

    #[test]
    fn ids_count_up_from_one_and_are_not_reused() {
        let map = SessionMap::new();
        for expected in 1..=3 {
            let id = map.next_id();
            assert_eq!(u64::from(id), expected);
            map.insert(id, Arc::new(()));
            map.remove(id);
        }
    }

    /// Shards are counted one after another, so entries that come and go meanwhile may or may not be in
    /// the sum.
    #[test]
    fn an_entry_that_stays_is_counted_whatever_else_comes() {
        Explorer::new().preemptions(1).check(|| {
            let map = Arc::new(map_of(1));
            let theirs = map.clone();
            let other = thread::spawn(move || theirs.insert(2.into(), Arc::new(2)));
            assert!((1..=2).contains(&map.len()));
            other.join().unwrap();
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

    /// The shard that `id` lives in: its remainder by 64, so that neighbours are in different ones.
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

    #[test]
    fn generated_visits_see_what_a_plain_map_holds() {
        let visit = |map: &SessionMap<u64>| {
            let mut seen = Vec::new();
            map.for_each(|id, value| seen.push((u64::from(id), value.clone())));
            seen.sort_unstable();
            seen
        };
        let test = model().op("visit", visit, |plain| Vec::from_iter(plain.1.clone()));
        check_model(test.size(1, 8).draw(0, cases(40)), SENTENCES);
    }

    #[test]
    fn every_entry_is_visited_once() {
        let mut seen = Vec::new();
        map_of(200).for_each(|id, value| seen.push((u64::from(id), **value)));
        seen.sort_unstable();
        assert!(seen.into_iter().eq((1..=200).map(|number| (number, number))));
    }

    /// Calls `visit`, with no lock held, once for each entry that is there throughout the call, and
    /// at most once for the others. The order is not specified.
    #[test]
    fn a_visitor_may_use_the_map() {
        explore::check(|| {
            let map = map_of(3);
            map.for_each(|id, _| assert!(map.remove(id).is_some()));
            assert!(map.is_empty());
        });
    }

    #[test]
    fn a_value_may_use_the_map_when_it_is_dropped() {
        struct Leaver(Arc<SessionMap<Leaver>>);
        impl Drop for Leaver {
            fn drop(&mut self) {
                self.0.remove(65.into());
            }
        }
        explore::check(|| {
            let map = Arc::new(SessionMap::new());
            for _ in 0..2 {
                map.insert(1.into(), Arc::new(Leaver(map.clone())));
            }
            map.insert(2.into(), Arc::new(Leaver(map.clone())));
            map.for_each(|id, _| drop(map.remove(id)));
            assert_eq!(Arc::strong_count(&map), 1);
        });
    }
}
