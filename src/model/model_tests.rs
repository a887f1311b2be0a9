use std::collections::VecDeque;

use super::ModelTest;
use crate::explore::atomic::AtomicU32;
use crate::explore::atomic::Ordering::{Acquire, Release, SeqCst};
use crate::explore::{Condvar, Mutex};

#[derive(Default)]
struct Stack {
    items: Mutex<Vec<u32>>,
    /// Written after the lock is released, so it lags behind.
    len: AtomicU32,
    filled: Condvar,
}

impl Stack {
    fn push(&self, item: u32) -> u32 {
        let mut items = self.items.lock().unwrap();
        items.push(item);
        items.len() as u32
    }

    fn wait_and_pop(&self) -> u32 {
        let items = self.items.lock().unwrap();
        self.filled.wait_while(items, |items| items.is_empty()).unwrap().pop().unwrap()
    }
}

fn stack(after_push: fn(&Stack, u32)) -> ModelTest<Stack, Vec<u32>> {
    let push = move |stack: &Stack, item| after_push(stack, stack.push(item));
    ModelTest::new(Stack::default, Vec::new()).draw(0, 60).op_with("push", [1, 2], push, Vec::push)
}

fn waiting_stack(after_push: fn(&Stack, u32)) -> ModelTest<Stack, Vec<u32>> {
    stack(after_push)
        .op("pop", Stack::wait_and_pop, |model| model.pop().unwrap())
        .waits_until(|model| !model.is_empty())
        .release(|stack| {
            stack.items.lock().unwrap().extend([0; 3]);
            stack.filled.notify_all();
        })
}

#[test]
fn a_right_subject_passes_though_some_scenarios_end_with_calls_waiting() {
    assert!(waiting_stack(|stack, _| stack.filled.notify_one()).run().unwrap() > 100);
}

#[test]
fn a_lost_wake_up_is_shrunk_to_two_waiters_and_two_pushes() {
    let test = waiting_stack(|stack, len| _ = (len == 1).then(|| stack.filled.notify_one()));
    let text = test.draw(0, 200).run().unwrap_err().to_string();
    assert!(text.contains("pop() never returned, where the model returns 1"), "{text}");
    assert_eq!(
        [r#""pop()""#, r#""push(1)""#].map(|call| text.matches(call).count()),
        [2, 2],
        "{text}"
    );
}

#[test]
fn a_call_that_returns_where_it_should_wait_fails() {
    let test = stack(|_, _| ()).op("pop", |it| it.items.lock().unwrap().pop(), Vec::pop);
    let text = test.waits_until(|model| !model.is_empty()).run().unwrap_err().to_string();
    assert!(text.contains("pop() returned None, where the model waits"), "{text}");
}

#[test]
fn the_line_that_a_failure_prints_brings_it_back() {
    let test = || {
        let len = |stack: &Stack| stack.len.load(SeqCst) as usize;
        stack(|stack, len| stack.len.store(len, SeqCst)).op("len", len, |model| model.len())
    };
    let text = test().run().unwrap_err().to_string();
    assert!(
        text.contains(r#".scenario(&[], &[&["push(1)"], &["push(1)"]], &["len()"])"#),
        "{text}"
    );
    let again = test().scenario(&[], &[&["push(1)"], &["push(1)"]], &["len()"]).size(1, 1);
    assert_eq!(again.run().unwrap_err().to_string(), text);
    assert!(test().size(1, 10).run().is_ok(), "one thread cannot show it");
}

#[test]
fn a_call_that_has_returned_is_seen_by_the_next_without_seq_cst() {
    ModelTest::new(AtomicU32::default, 0)
        .op_with("set", [1, 2], |it, value| it.store(value, Release), |model, value| *model = value)
        .op("get", |it| it.load(Acquire), |model| *model)
        .size(2, 2)
        .draw(0, 30)
        .check();
}

#[test]
fn giving_up_is_excused_only_while_another_call_is_under_way() {
    let test = |pop: fn(&Stack) -> Option<u32>| stack(|_, _| ()).op("pop", pop, Vec::pop);
    let shy = |stack: &Stack| {
        let mut items = stack.items.try_lock().ok()?;
        crate::explore::step("pop");
        items.pop()
    };
    assert!(test(shy).run().is_err());
    test(shy).may_give_up("None").check();
    assert!(test(|_| None).may_give_up("None").run().is_err());
}

#[test]
fn a_long_sequential_failure_is_shrunk_to_the_calls_that_matter() {
    let forgetful = |queue: &Mutex<VecDeque<u32>>, item| {
        let mut queue = queue.lock().unwrap();
        queue.push_back(item);
        queue.truncate(4);
    };
    let test = ModelTest::new(Mutex::default, VecDeque::new())
        .op_with("push", 1..10, forgetful, VecDeque::push_back)
        .op("pop", |queue| queue.lock().unwrap().pop_front(), VecDeque::pop_front)
        .op("len", |queue| queue.lock().unwrap().len(), |model| model.len());
    let text = test.size(1, 50).run().unwrap_err().to_string();
    assert!(text.ends_with(&("  push(1) -> ()\n".repeat(5) + "  len() -> 4")), "{text}");
}

#[test]
#[should_panic(expected = "there is no operation push(3)")]
fn a_scenario_with_an_unknown_call_is_refused_by_name() {
    drop(stack(|_, _| ()).scenario(&["push(3)"], &[], &[]));
}
