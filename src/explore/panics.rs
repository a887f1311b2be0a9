//! Turns a panic in an explored thread into a failure.
//!
//! Invariant: a panic fails the run at the moment it starts, unless the test said that it means it.
//! Waiting to see who catches it would let an `assert!` inside a job pass.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe, Location};
use std::time::Duration;

use super::explored::{Cancelled, current};
use super::trace::{FailureKind, Op, short};
use super::world::{Phase, World};

/// How long a panic that may abort the process is held up, so that the failure is reported first.
const TIME_TO_REPORT: Duration = Duration::from_secs(2);

thread_local! {
    /// Whether this thread has begun a panic that is not known to have been caught.
    static UNWINDING: Cell<bool> = const { Cell::new(false) };
}

/// Says that panics whose message contains `text` are part of the scenario, for the rest of this
/// run. They unwind as usual, and fail the run only if one escapes from the explored closure.
///
/// Call it inside the closure. Outside an exploration it does nothing.
///
/// ```
/// use strandline::explore::{self, thread};
///
/// explore::check(|| {
///     explore::expect_panic("on purpose");
///     assert!(thread::spawn(|| panic!("on purpose")).join().is_err());
/// });
/// ```
pub fn expect_panic(text: &str) {
    if let Some(me) = current() {
        me.lock().expected_panics.push(text.to_owned());
    }
}

/// As [`expect_panic`], for every panic but a `todo!`. This excuses a failed assertion inside a job
/// as well, so name the message where you can.
pub fn expect_panics() {
    expect_panic("");
}

/// Learns of panics before they unwind, which is the only time that their place is known.
pub(super) fn install_hook() {
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        let Some(me) = current() else { return previous(info) };
        let mut locked = me.lock();
        locked.note(Op::Plain("panic"));
        fail_unless_expected(&mut locked, info.payload(), info.location());
        let is_second = UNWINDING.replace(true);
        if locked.phase == Phase::Halted && is_second {
            // A destructor's panic during another aborts the process. Parking here would be
            // worse: the test harness cannot exit while a thread is inside the hook.
            locked.may_abort = true;
            drop(locked);
            std::thread::sleep(TIME_TO_REPORT);
            previous(info);
        } else if locked.phase == Phase::Ending && (is_second || locked.me().cancelled) {
            let failure = locked.verdict.as_ref().map(|verdict| verdict.message.clone());
            drop(locked);
            // The process may be about to abort, and nobody else would say why.
            failure.inspect(|failure| eprintln!("the simulation had failed: {failure}"));
            previous(info);
        }
    }));
}

/// Called wherever a panic is caught. It sees those that passed the hook by: `resume_unwind` does,
/// and so do all if the program has replaced the hook.
pub(super) fn panic_caught(payload: &(dyn Any + Send)) {
    if payload.is::<Cancelled>() {
        // That is no failure of one job: the whole thread is to end.
        panic::resume_unwind(Box::new(Cancelled));
    }
    judge(payload);
}

fn judge(payload: &(dyn Any + Send)) {
    if let Some(me) = current() {
        UNWINDING.set(false);
        let mut locked = me.lock();
        fail_unless_expected(&mut locked, payload, None);
        me.stop_if_halted(locked);
    }
}

/// Runs a spawned thread's closure.
pub(super) fn catch<T>(body: impl FnOnce() -> T) -> std::thread::Result<T> {
    UNWINDING.set(false);
    panic::catch_unwind(AssertUnwindSafe(body)).inspect_err(|payload| judge(&**payload))
}

/// Runs the explored closure, which nobody joins, so no panic may leave it.
pub(super) fn catch_main(body: impl FnOnce()) {
    if let (Err(payload), Some(me)) = (catch(body), current()) {
        me.lock().expected_panics.clear();
        judge(&*payload);
    }
}

fn fail_unless_expected(world: &mut World, payload: &dyn Any, place: Option<&Location<'_>>) {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("(no message)");
    let unfinished = text.starts_with("not yet implemented");
    if unfinished || !world.expected_panics.iter().any(|expected| text.contains(expected)) {
        let place = place.map(|place| format!(" at {}", short(place))).unwrap_or_default();
        world.fail(FailureKind::Panic, format!("panic{place}: {text}"));
    }
}
