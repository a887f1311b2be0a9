//! The contract of [`Poller`], the same on every back end.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use super::fixture::{Fixture, TIMEOUT, reset_by};
use super::{Event, Poller, Ready};
use crate::contract::{Case, generate, promise};

/// Lets `span` pass inside `wait`, as an event loop with one timer does. A wait may end early now
/// and then, but a poller that does not sleep comes back hundreds of times.
#[track_caller]
fn assert_sleeps(poller: &Poller, span: Duration) {
    let (start, mut events, mut waits) = (Instant::now(), Vec::new(), 0);
    while let Some(left) = span.checked_sub(start.elapsed()) {
        poller.wait(&mut events, Some(left)).unwrap();
        waits += 1;
    }
    assert!(waits <= 20, "it took {waits} waits to let {span:?} pass: the caller would spin");
}

/// The events of one wait.
fn wait(poller: &Poller, timeout: Option<Duration>) -> Vec<Event> {
    let mut events = Vec::new();
    poller.wait(&mut events, timeout).unwrap();
    events
}

/// The events of a wait that a wake is due to end, or `None` if it lasted until its timeout.
#[cfg(not(all(target_os = "linux", feature = "mine")))]
fn wait_for_wake(poller: &Poller) -> Option<Vec<Event>> {
    let start = Instant::now();
    Some(wait(poller, Some(TIMEOUT))).filter(|_| start.elapsed() < TIMEOUT)
}

#[cfg(all(target_os = "linux", feature = "mine"))]
use kernel::wait_for_wake;

/// No clock can tell a wait that is a nanosecond short. So in a grade the program has an
/// `epoll_wait` of its own, which the linker prefers to the system's, and a test can play the kernel.
#[cfg(all(target_os = "linux", feature = "mine"))]
mod kernel {
    use std::cell::Cell;

    use super::*;

    #[repr(C)]
    #[cfg_attr(target_arch = "x86_64", repr(packed))]
    struct Report(u32, u64);

    #[derive(Clone, Copy, Default)]
    pub struct Play {
        flags: u32,
        /// The events of the first call, as far as it has room. Their tokens count from 0.
        pub events: usize,
        /// The timeout of the first call.
        pub millis: Option<i32>,
        pub has_slept_again: bool,
    }

    thread_local!(static PLAY: Cell<Option<Play>> = const { Cell::new(None) });
    thread_local!(static HAS_TIMED_OUT: Cell<bool> = const { Cell::new(false) });

    unsafe extern "C" {
        fn epoll_pwait(epoll: i32, to: *mut Report, room: i32, millis: i32, mask: usize) -> i32;
        fn __errno_location() -> *mut i32;
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn epoll_wait(epoll: i32, to: *mut Report, room: i32, millis: i32) -> i32 {
        const EINTR: i32 = 4;
        let Some(play) = PLAY.get() else {
            // SAFETY: with no mask of signals, this is the call that the caller meant.
            let events = unsafe { epoll_pwait(epoll, to, room, millis, 0) };
            HAS_TIMED_OUT.set(HAS_TIMED_OUT.get() || (events == 0 && millis != 0));
            return events;
        };
        if play.millis.is_some() {
            PLAY.set(Some(Play { has_slept_again: play.has_slept_again || millis != 0, ..play }));
            return 0;
        }
        let events = play.events.min(room as usize);
        PLAY.set(Some(Play { events, millis: Some(millis), ..play }));
        // SAFETY: the caller has room for so many reports, and `errno` is this thread's own.
        unsafe {
            (0..events).for_each(|token| to.add(token).write(Report(play.flags, token as u64)));
            *__errno_location() = EINTR;
        }
        if events == 0 { -1 } else { events as i32 }
    }

    /// The events of a wait that a wake is due to end, or `None` if it lasted until its timeout.
    /// The kernel says which it was, so a lost wake shows without a long wait.
    pub fn wait_for_wake(poller: &Poller) -> Option<Vec<Event>> {
        HAS_TIMED_OUT.set(false);
        Some(wait(poller, Some(Duration::from_millis(1)))).filter(|_| !HAS_TIMED_OUT.get())
    }

    /// One wait, which so many `events` end. If they are none, a signal does.
    pub fn play(timeout: Option<Duration>, events: usize, flags: u32) -> (Vec<Event>, Play) {
        PLAY.set(Some(Play { flags, events, ..Play::default() }));
        (wait(&Poller::new().unwrap(), timeout), PLAY.take().unwrap())
    }
}

mod waiting {
    use super::*;

    #[cfg(all(target_os = "linux", feature = "mine"))]
    #[test]
    fn generated_timeouts_are_rounded_up_to_the_next_millisecond() {
        const DAY: u64 = 24 * 60 * 60 * 1000;
        let asked = kernel::play(None, 0, 0).1.millis.expect("it never waited");
        promise!(asked < 0, "`None` waits for ever.");
        generate(300, |case| {
            let whole = case.pick(&[0, 1, 999, 61_000, DAY - 1, (1 << 31) - 1, 1 << 31, 1 << 32]);
            let rest = case.pick(&[0, 1, 999, 1000, 499_999, 999_999]);
            let timeout = Duration::from_millis(whole) + Duration::from_nanos(rest);
            let play = kernel::play(Some(timeout), 0, 0).1;
            let asked = play.millis.expect("it never waited");
            case.note(format_args!("for {timeout:?}, epoll_wait was given {asked}"));
            // A wait that the call cannot express has to end early, and after a day it may.
            let right = whole + u64::from(rest > 0);
            promise!(
                u64::try_from(asked).is_ok_and(|it| (right.min(DAY)..=right).contains(&it)),
                "A timeout as `epoll_wait` takes it. Rounds up."
            );
            promise!(!play.has_slept_again, "A signal ends the wait early and without an error.");
        });
    }

    /// Makes a poller that watches nothing yet. A timeout as `epoll_wait` takes it.
    #[test]
    fn a_wait_with_nothing_to_report_ends_at_its_timeout_with_no_events() {
        let poller = Poller::new().unwrap();
        assert_eq!(wait(&poller, Some(Duration::ZERO)), []);
        assert_eq!(wait(&poller, Some(Duration::from_millis(2))), []);
        assert_sleeps(&poller, Duration::from_millis(20));
    }

    /// Rounds up: 900 µs rounded down is no wait at all, and the caller would spin.
    #[test]
    fn a_timeout_under_a_millisecond_is_slept_through() {
        let poller = Poller::new().unwrap();
        (0..10).for_each(|_| assert_sleeps(&poller, Duration::from_micros(900)));
    }

    // Windows has no signals that interrupt a call.
    #[cfg(unix)]
    /// A signal ends the wait early and without an error, so that the caller works out the time
    /// left.
    #[test]
    fn a_signal_ends_the_wait_without_an_error() {
        use std::os::unix::thread::{JoinHandleExt, RawPthread};

        const SIGALRM: i32 = 14;
        extern "C" fn ignore(_: i32) {}
        unsafe extern "C" {
            fn signal(number: i32, handler: usize) -> usize;
            fn pthread_kill(thread: RawPthread, number: i32) -> i32;
        }
        // SAFETY: the handler does nothing.
        unsafe { signal(SIGALRM, ignore as extern "C" fn(i32) as usize) };
        let waiter = thread::spawn(|| wait(&Poller::new().unwrap(), None));
        let start = Instant::now();
        while !waiter.is_finished() {
            assert!(start.elapsed() < TIMEOUT, "the wait went on after a signal");
            // SAFETY: the thread has not been joined, so its id is still valid.
            unsafe { pthread_kill(waiter.as_pthread_t(), SIGALRM) };
            thread::sleep(Duration::from_millis(1));
        }
        assert_eq!(waiter.join().unwrap(), []);
    }

    // Elsewhere there is no flag to forget: neither a kqueue nor a port is ever inherited.
    #[cfg(target_os = "linux")]
    /// No child process inherits its descriptors.
    #[test]
    fn a_child_process_inherits_none_of_the_pollers_descriptors() {
        let inherited = || {
            let list = std::process::Command::new("ls").args(["-l", "/proc/self/fd"]).output();
            String::from_utf8_lossy(&list.unwrap().stdout).matches("anon_inode:").count()
        };
        let before = inherited();
        let _poller = Poller::new().unwrap();
        assert_eq!(inherited(), before, "a descriptor was made without CLOEXEC");
    }
}

/// Wakes two pollers and waits on them, in any order. A socket may have news at the same time.
fn wake_and_wait(case: &mut Case, with_sockets: bool) {
    const BRIEFLY: Duration = Duration::from_millis(1);
    let mut pollers = [(); 2].map(|()| {
        let mut fixture = Fixture::new();
        (with_sockets.then(|| fixture.pair(1)), fixture.poller, false)
    });
    while case.more(8) {
        let (number, wakes) = (case.below(2), case.pick(&[0, 0, 1, 1, 2, 300]));
        let (pair, poller, is_woken) = &mut pollers[number];
        if let Some((_, peer)) = pair.as_mut().filter(|_| case.one_in(3)) {
            case.note(format_args!("the socket of poller {number} gets a byte"));
            peer.write_all(b"!").unwrap();
        }
        if wakes > 0 {
            case.note(format_args!("poller {number} is woken {wakes} times"));
            (0..wakes).for_each(|_| poller.wake());
            *is_woken = true;
            continue;
        }
        if !*is_woken && !with_sockets && case.one_in(3) {
            case.note(format_args!("poller {number} waits, and another thread wakes it"));
            thread::scope(|threads| {
                threads.spawn(|| {
                    thread::sleep(BRIEFLY);
                    poller.wake();
                });
                wait(poller, None);
            });
            continue;
        }
        case.note(format_args!("poller {number} waits"));
        let start = Instant::now();
        let events =
            if *is_woken { wait_for_wake(poller) } else { Some(wait(poller, Some(BRIEFLY))) };
        promise!(events.is_some(), "Ends the current wait, or the next one if none is under way.");
        let events = events.unwrap_or_default();
        assert!(events.iter().all(|event| event.token == 1), "a wake is no event: {events:?}");
        // The other systems may end a wait early.
        if !std::mem::take(is_woken) && cfg!(target_os = "linux") && events.is_empty() {
            promise!(start.elapsed() >= BRIEFLY, "That wait uses up every wake so far.");
        }
    }
}

mod waking {
    use super::*;

    #[test]
    fn generated_wakes_end_one_wait_of_their_own_poller() {
        generate(30, |case| wake_and_wait(case, false));
    }

    /// `None` waits for ever. A timeout as `kevent` takes it, cut to `LONGEST_WAIT`.
    #[test]
    fn a_wake_from_another_thread_ends_a_wait_of_any_length_and_nothing_else_does() {
        // The last two are 0 ms if they are cut to 32 bits.
        let lengths = [Duration::MAX, Duration::from_millis(1 << 32), Duration::from_secs(1 << 61)];
        for timeout in lengths.map(Some).into_iter().chain([None]) {
            let poller = Poller::new().unwrap();
            thread::scope(|threads| {
                let waiter = threads.spawn(|| wait(&poller, timeout));
                thread::sleep(Duration::from_millis(20));
                assert!(!waiter.is_finished(), "a wait of {timeout:?} ended by itself");
                poller.wake();
                assert_eq!(waiter.join().unwrap(), []);
            });
        }
    }

    /// That wait uses up every wake so far.
    #[test]
    fn a_wake_is_used_up_by_the_wait_that_it_ends() {
        let poller = Poller::new().unwrap();
        (0..100).for_each(|_| poller.wake());
        wait(&poller, None);
        assert_sleeps(&poller, Duration::from_millis(20));
    }
}

mod reporting;
