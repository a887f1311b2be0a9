//! Shrinking keeps what matters, and finds it in few tries.

use super::shrink::shrink;
use super::{self as sim, Simulation};
use crate::contract::{generate, promise};

/// Shrinks the numbers below `length`, and counts the tries.
fn shrunk(length: u32, fails: impl Fn(&[u32]) -> bool) -> (Vec<u32>, usize) {
    let mut tries = 0;
    let kept = shrink((0..length).collect(), |items| {
        tries += 1;
        assert!(tries < 100_000, "the shrinking does not end");
        assert!(items.is_sorted(), "the items have changed their order: {items:?}");
        fails(items)
    });
    (kept, tries)
}

fn has_all(items: &[u32], needed: &[u32]) -> bool {
    needed.iter().all(|item| items.contains(item))
}

#[test]
fn generated_lists_are_shrunk_until_every_item_is_needed() {
    generate(300, |case| {
        // Any lists at all may fail, so leaving out an item can make another needless, or needed.
        let length = case.below(6) as u32;
        let failing: Vec<bool> = (0..1 << length).map(|_| case.one_in(2)).collect();
        let set = |items: &[u32]| items.iter().map(|item| 1 << item).sum::<usize>();
        let fails = |set: usize| set == failing.len() - 1 || failing[set];
        let sets: Vec<String> =
            (0..failing.len()).filter(|&it| fails(it)).map(|it| format!("{it:05b}")).collect();
        case.note(format_args!(
            "of 0..{length}, these sets fail, with item 0 as the last bit: {sets:?}"
        ));
        let (kept, _) = shrunk(length, |items| fails(set(items)));
        promise!(
            fails(set(&kept)) && kept.iter().all(|item| !fails(set(&kept) - (1 << item))),
            "Returns some of `items`, in their order, that still fail, and that stop failing if any \
             single one of them is left out. `items` is known to fail, and `fails` tries another list."
        );
    });
}

#[test]
fn just_the_items_that_are_needed_are_left() {
    for length in 0..=7 {
        for subset in 0..1 << length {
            let needed: Vec<u32> = (0..length).filter(|item| subset >> item & 1 == 1).collect();
            assert_eq!(shrunk(length, |items| has_all(items, &needed)).0, needed);
        }
    }
}

#[test]
fn an_item_that_only_another_needed_goes_too() {
    // Each list fails if it has 3, but the others can only be taken away in this order.
    let orders = [[0, 6, 1, 5, 2, 4], [6, 0, 5, 1, 4, 2], [2, 4, 1, 5, 0, 6], [4, 2, 5, 1, 6, 0]];
    for order in orders {
        let fails = |items: &[u32]| {
            let gone = 7 - items.len();
            items.contains(&3) && order[..gone].iter().all(|item| !items.contains(item))
        };
        assert_eq!(shrunk(7, fails).0, [3], "when they can go only in the order {order:?}");
    }
}

/// Each try is a whole simulated run. So where only a few items matter, the number of tries
/// must grow with the logarithm of the list's length, not with the length.
#[test]
fn two_among_a_thousand_are_found_in_few_tries() {
    let (kept, tries) = shrunk(1000, |items| has_all(items, &[17, 803]));
    assert_eq!(kept, [17, 803]);
    assert!(tries <= 120, "it took {tries} tries");
}

#[test]
fn a_seeded_run_is_shrunk_to_the_two_decisions_that_make_it_fail() {
    let outcome = Simulation::new().seeds(0..100).run(|| {
        let heads: Vec<bool> = (0..40).map(|_| sim::choose(2) == 1).collect();
        assert!(!(heads[5] && heads[30]));
        Ok(())
    });
    assert_eq!(outcome.unwrap_err().replay_line(), "s2-a5.1-a30.1");
}
