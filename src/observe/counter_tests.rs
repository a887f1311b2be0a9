use super::per_thread_tests::check_the_slots;
use super::{Counter, Gauge};
use crate::contract::{cases, check_model, generate, promise_eq};
use crate::explore::Explorer;
use crate::model::ModelTest;
use crate::sim::{Fault, Simulation};
use crate::sync::thread;

#[test]
fn an_add_keeps_to_its_threads_slot_and_a_read_changes_none() {
    check_the_slots(Counter::new, Counter::increment, |counter| assert_eq!(counter.get(), 3));
    check_the_slots(Gauge::new, |gauge| gauge.add(2), |gauge| assert_eq!(gauge.get(), 6));
    check_the_slots(Gauge::new, |gauge| gauge.add(-2), |gauge| assert_eq!(gauge.get(), -6));
}

#[test]
fn a_counter_keeps_the_adds_of_threads_that_have_ended() {
    for counter in [Counter::new(), Counter::crowded()] {
        // More threads than slots, so that some have to share.
        std::thread::scope(|scope| {
            for _ in 0..40 {
                scope.spawn(|| (0..1000).for_each(|_| counter.increment()));
            }
        });
        assert_eq!(counter.get(), 40_000);
    }
}

#[test]
fn threads_that_share_a_slot_lose_no_add() {
    Explorer::new().preemptions(2).check(|| {
        let counter = Counter::crowded();
        let adders = [1, 2].map(|amount| {
            let counter = counter.clone();
            thread::spawn(move || counter.add(amount))
        });
        counter.add(4);
        adders.into_iter().for_each(|adder| adder.join().unwrap());
        assert_eq!(counter.get(), 7);
    });
}

#[test]
fn generated_ups_and_downs_of_a_gauge_in_one_slot_lose_nothing() {
    generate(20, |case| {
        let amounts = [(); 2].map(|()| case.pick(&[1, -1, -3, i64::MIN]));
        case.note(format_args!("two threads in one slot add {amounts:?}"));
        // In a simulation, all threads share one slot.
        let simulation = Simulation::new().without(Fault::ALL).depth(2).preemptions(2);
        simulation.max_runs(50).check(move || {
            let gauge = Gauge::new();
            let adders = amounts.map(|amount| {
                let gauge = gauge.clone();
                thread::spawn(move || gauge.add(amount))
            });
            adders.into_iter().for_each(|adder| adder.join().unwrap());
            let sum = amounts[0].wrapping_add(amounts[1]);
            promise_eq!(gauge.get(), sum, "Adds `amount`, which may be negative.");
            Ok(())
        });
    });
}

/// The total. The level.
#[test]
fn generated_adds_on_any_threads_come_to_their_sum() {
    generate(300, |case| {
        let (counter, gauge, mut sum) = (Counter::new(), Gauge::new(), 0_i64);
        while case.more(5) {
            let amount = case.pick(&[1, 0, -3, 1 << 40, i64::MAX, i64::MIN]);
            case.note(format_args!("another thread adds {amount}"));
            let add = || (counter.add(amount.cast_unsigned()), gauge.add(amount));
            std::thread::scope(|scope| scope.spawn(add).join().unwrap());
            sum = sum.wrapping_add(amount);
            promise_eq!(
                counter.get(),
                sum.cast_unsigned(),
                "Adds `amount`. The total wraps round after `u64::MAX`."
            );
            promise_eq!(gauge.get(), sum, "Adds `amount`, which may be negative.");
        }
    });
}

#[test]
fn generated_adds_and_reads_of_one_slot_lose_nothing() {
    let test = ModelTest::new(Counter::crowded, 0)
        .op_with("add", [1, 2], |counter, amount| counter.add(amount), |sum, amount| *sum += amount)
        .op("get", Counter::get, |sum| *sum);
    let sentence =
        "It has every add that finished before this call, and perhaps some made during it.";
    check_model(test.size(3, 2).draw(0, cases(60)), &[(" get", sentence)]);
}
