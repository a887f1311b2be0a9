//! Posts are charged to the session whose turn it is, until they have run.

use std::sync::Mutex;

use crate::io::scenario::*;
use crate::io::{Account, Actor, IoContext, Permit, Strand};
use crate::sync::Arc;

#[derive(Default)]
struct Owed(Mutex<usize>);

impl Owed {
    fn get(&self) -> usize {
        *self.0.lock().unwrap()
    }
}

impl Account for Owed {
    fn charge(&self, cost: usize) {
        *self.0.lock().unwrap() += cost;
    }

    fn refund(self: Arc<Self>, cost: usize) {
        *self.0.lock().unwrap() -= cost;
    }
}

fn charging(owed: Arc<Owed>, turn: impl FnOnce()) {
    Permit::begin_turn(owed);
    turn();
    Permit::end_turn();
}

#[test]
fn a_job_is_charged_until_it_has_run_or_panicked() {
    let (context, owed) = (context(), Arc::new(Owed::default()));
    charging(owed.clone(), || {
        context.post(|| ());
        Strand::new(&context).post(|| panic!("on purpose"));
    });
    assert_eq!(owed.get(), 2 * 128);
    context.run();
    assert_eq!(owed.get(), 0);
}

#[test]
fn a_post_after_the_turn_is_charged_to_nobody() {
    let (context, owed) = (context(), Arc::new(Owed::default()));
    charging(owed.clone(), || Permit::answering(1000));
    context.post(|| ());
    assert_eq!((owed.get(), Permit::answers_to()), (0, None));
}

#[test]
fn a_frames_length_is_charged_through_every_actor_that_it_passes() {
    let (first, second, owed) = (context(), context(), Arc::new(Owed::default()));
    let (relay, slow) = (Actor::new(&first, ()), Actor::new(&second, ()));
    charging(owed.clone(), || {
        Permit::answering(1000);
        relay.post(move |()| slow.post(|()| ()));
    });
    first.run();
    assert_eq!(owed.get(), 1000 + 128);
    second.run();
    assert_eq!(owed.get(), 0);
}

#[test]
fn a_job_that_keeps_posting_itself_is_charged_only_at_first() {
    fn again(context: IoContext, owed: Arc<Owed>, left: u32) {
        if left == 0 {
            return assert_eq!(owed.get(), 0);
        }
        context.clone().post(move || again(context, owed, left - 1));
    }
    let failures = Log::new();
    let hook = crate::PanicHook::new({
        let failures = failures.clone();
        move |message| failures.push(message.to_owned())
    });
    let (context, owed) = (IoContext::with_panic_hook(hook).unwrap(), Arc::new(Owed::default()));
    charging(owed.clone(), || again(context.clone(), owed.clone(), 20));
    assert!(owed.get() > 0);
    context.run();
    assert_eq!(failures.entries(), [""; 0]);
}
