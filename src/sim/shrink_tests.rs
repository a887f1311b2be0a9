//! Shrinking keeps what matters, and finds it in few tries.

use super::shrink::shrink;
use super::{self as sim, Simulation};
use crate::contract::{generate, promise, promise_eq};

const MINIMAL: &str = "Returns some of `items`, in their order, that still fail, and that stop failing if \
    any single one of them is left out. `items` is known to fail, and `fails` tries another list.";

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
    needed.iter().all(|item| items.binary_search(item).is_ok())
}

#[test]
fn generated_lists_are_shrunk_until_every_item_is_needed() {
    generate(1000, |case| {
        // Any lists at all may fail, so leaving out an item can make another needless, or needed.
        let length = case.below(7) as u32;
        let failing: Vec<bool> = (0..1 << length).map(|_| case.one_in(2)).collect();
        let set = |items: &[u32]| items.iter().map(|item| 1 << item).sum::<usize>();
        let fails = |set: usize| set == failing.len() - 1 || failing[set];
        let sets: Vec<String> =
            (0..failing.len()).filter(|&it| fails(it)).map(|it| format!("{it:06b}")).collect();
        case.note(format_args!(
            "of 0..{length}, these sets fail, with item 0 as the last bit: {sets:?}"
        ));
        let (kept, _) = shrunk(length, |items| fails(set(items)));
        promise!(
            fails(set(&kept)) && kept.iter().all(|item| !fails(set(&kept) - (1 << item))),
            MINIMAL
        );
    });
}

#[test]
fn generated_items_that_can_go_only_in_one_order_all_go() {
    generate(100, |case| {
        let length = if case.one_in(8) { 100 } else { 1 } + case.below(24) as u32;
        let mut order = Vec::new();
        (0..length).for_each(|item| order.insert(case.below(order.len() + 1), item));
        let needed = order.split_off(order.len() - 1);
        case.note(format_args!("of 0..{length}, items can go only in the order {order:?}"));
        let fails = |items: &[u32]| {
            let mut gone = order.iter().take(length as usize - items.len());
            has_all(items, &needed) && gone.all(|item| items.binary_search(item).is_err())
        };
        promise_eq!(shrunk(length, fails).0, needed, MINIMAL);
    });
}

#[test]
fn a_few_generated_items_among_thousands_are_found_in_few_tries() {
    generate(60, |case| {
        let length = case.pick(&[100, 1000, 16_384]) + case.below(2) as u32;
        let mut needed: Vec<u32> = (0..case.below(7))
            .map(|_| (case.below(length as usize) as u32, case.below(5)))
            .map(|(any, place)| [any, any, 0, length / 2, length - 1][place])
            .collect();
        needed.sort_unstable();
        needed.dedup();
        case.note(format_args!("of 0..{length}, {needed:?} are needed"));
        let (kept, tries) = shrunk(length, |items| has_all(items, &needed));
        promise_eq!(kept, needed, MINIMAL);
        let allowed = (4 + 4 * needed.len().pow(2)) * (1 + length.ilog2() as usize);
        case.note(format_args!("it took {tries} tries, and {allowed} are allowed"));
        promise!(
            tries <= allowed,
            "Each try is a whole simulated run. So where only a few items matter, the number of tries \
             must grow with the logarithm of the list's length, not with the length."
        );
    });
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
