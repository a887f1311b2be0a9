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
            let asked = kernel::play(Some(timeout), 0, 0).1.millis.expect("it never waited");
            case.note(format_args!("for {timeout:?}, epoll_wait was given {asked}"));
            // A wait that the call cannot express has to end early, and after a day it may.
            let right = whole + u64::from(rest > 0);
            promise!(
                u64::try_from(asked).is_ok_and(|it| (right.min(DAY)..=right).contains(&it)),
                "A timeout as `epoll_wait` takes it. Rounds up."
            );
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

mod reporting {
    use super::*;

    /// Has epoll watch `fd` for `flags`. Applies one change, and takes no event away from `wait`.
    #[test]
    fn generated_news_for_several_sockets_and_wakes_is_all_reported() {
        generate(100, |case| {
            let (mut fixture, mut pairs) = (Fixture::new(), Vec::new());
            let mut tokens = [0, 1, 1 << 32, u64::from(u32::MAX), u64::MAX - 1].into_iter();
            while case.more(4) {
                // Everything of one round happens before the poller is next asked.
                let mut due = Vec::new();
                for (token, _, peer) in pairs.iter_mut().filter(|_| case.below(2) == 0) {
                    let peer: &mut TcpStream = peer;
                    due.extend(peer.write_all(b"!").is_ok().then_some((*token, Ready::READABLE)));
                }
                if let Some((token, _, peer)) = pairs.last().filter(|_| case.one_in(5)) {
                    let is_new = due.iter().any(|(other, _)| other == token)
                        && peer.shutdown(Shutdown::Write).is_ok();
                    due.extend((is_new && cfg!(unix)).then_some((*token, Ready::HANG_UP)));
                }
                let wakes = case.below(3);
                (0..wakes).for_each(|_| fixture.poller.wake());
                case.note(format_args!("{wakes} wakes, and then these are due: {due:?}"));
                pairs.extend(
                    tokens
                        .next()
                        .map(|token| (token, fixture.pair(token)))
                        .map(|(token, (ours, peer))| (token, ours, peer)),
                );
                for &(token, ready) in &due {
                    fixture.expect(token, ready);
                }
                for (token, stream, _) in
                    pairs.iter_mut().filter(|pair| due.iter().any(|it| it.0 == pair.0))
                {
                    promise!(
                        fixture
                            .retry(*token, Ready::READABLE, || stream.read(&mut [0; 16]))
                            .unwrap()
                            == 1,
                        "Reports `socket` under `token` from now until it is closed: once for each time that it \
                         becomes readable, becomes writable or is hung up on."
                    );
                }
            }
        });
    }

    #[test]
    fn generated_wakes_are_used_up_by_a_wait_that_also_has_news() {
        generate(30, |case| wake_and_wait(case, true));
    }

    #[cfg(all(target_os = "linux", feature = "mine"))]
    #[test]
    fn generated_reports_of_the_kernel_are_all_translated_at_once() {
        let (read, write, end) = (Ready::READABLE, Ready::WRITABLE, Ready::HANG_UP);
        // Each flag, what it must be reported as, and what else it may be.
        let meanings = [
            (0x1, "EPOLLIN", read, Ready::NONE),
            (0x4, "EPOLLOUT", write, Ready::NONE),
            (0x2, "EPOLLPRI", read | end, Ready::NONE),
            (0x2000, "EPOLLRDHUP", read | end, Ready::NONE),
            (0x10, "EPOLLHUP", read | end, write),
            (0x8, "EPOLLERR", read | write, end),
        ];
        generate(200, |case| {
            let (mut flags, mut least, mut most) = (0, Ready::NONE, Ready::NONE);
            while flags == 0 || case.more(1) {
                let (flag, name, must, may) = case.pick(&meanings);
                (flags, least, most) = (flags | flag, least | must, most | must | may);
                case.note(name);
            }
            let (events, play) = kernel::play(None, case.pick(&[1, 3, usize::MAX]), flags);
            case.note(format_args!("{} sockets, reported as {:?}", play.events, events.first()));
            let tokens = events.iter().map(|event| event.token);
            promise!(
                tokens.eq(0..play.events as u64) && !play.has_slept_again,
                "Sleeps until there are events, `wake` is called or `timeout` passes, and appends \
                 the sockets' events to `events`."
            );
            let is_right = |it: &Event| it.ready.contains(least) && most.contains(it.ready);
            promise!(events.iter().all(is_right), "Translates epoll's flags.");
        });
    }

    /// What a new poller says of `fd`.
    #[cfg(target_os = "linux")]
    fn first_report(fd: std::os::fd::BorrowedFd<'_>) -> Ready {
        let (poller, mut events) = (crate::sys::epoll::Poller::new().unwrap(), Vec::new());
        poller.register(fd, 1).unwrap();
        poller.wait(&mut events, Some(TIMEOUT)).unwrap();
        events.first().expect("there was no event").ready
    }

    #[test]
    fn input_is_reported_under_its_sockets_token() {
        let mut fixture = Fixture::new();
        let mut pairs = [0, 7, 1 << 40, u64::MAX - 1].map(|token| (token, fixture.pair(token)));
        for (token, (stream, peer)) in &mut pairs {
            peer.write_all(b"hello").unwrap();
            let ready = fixture.expect(*token, Ready::READABLE);
            assert!(!ready.contains(Ready::HANG_UP), "nobody has hung up");
            assert_eq!(stream.read(&mut [0; 16]).unwrap(), 5);
        }
    }

    // The other systems may report more than has happened.
    #[cfg(target_os = "linux")]
    #[test]
    fn a_socket_is_not_reported_as_readable_when_empty_or_as_writable_when_full() {
        use std::os::fd::AsFd;

        let (mut socket, mut peer) = std::os::unix::net::UnixStream::pair().unwrap();
        socket.set_nonblocking(true).unwrap();
        assert_eq!(first_report(socket.as_fd()), Ready::WRITABLE);
        while socket.write(&[0; 4096]).is_ok() {}
        peer.write_all(b"hello").unwrap();
        assert_eq!(first_report(socket.as_fd()), Ready::READABLE);
    }

    #[cfg(target_os = "linux")]
    /// Translates epoll's flags. An error is worth both a read and a write, since either reports
    /// it.
    #[test]
    fn an_error_with_no_other_flag_is_worth_a_read_and_a_write() {
        use std::os::fd::AsFd;

        // TCP adds other flags to an error, but a full pipe that has lost its reader does not.
        let (mut reader, writer) = std::io::pipe().unwrap();
        thread::scope(|threads| {
            threads.spawn(|| (&writer).write_all(&vec![0; 4 << 20]).unwrap_err());
            reader.read_exact(&mut [0]).unwrap();
            drop(reader);
        });
        let ready = first_report(writer.as_fd());
        assert!(ready.contains(Ready::READABLE | Ready::WRITABLE), "it was reported as {ready:?}");
    }

    #[cfg(target_os = "linux")]
    /// Urgent data (`EPOLLPRI`) counts as a hang-up, because a read stops short at it though more
    /// may follow.
    #[test]
    fn urgent_data_is_reported_as_a_hang_up() {
        use std::os::fd::AsRawFd;

        const MSG_OOB: i32 = 1;
        unsafe extern "C" {
            fn send(
                socket: i32,
                bytes: *const std::ffi::c_void,
                length: usize,
                flags: i32,
            ) -> isize;
        }
        let mut fixture = Fixture::new();
        let (_stream, peer) = fixture.pair(1);
        // SAFETY: the pointer is to one byte.
        assert_eq!(unsafe { send(peer.as_raw_fd(), b"!".as_ptr().cast(), 1, MSG_OOB) }, 1);
        fixture.expect(1, Ready::READABLE | Ready::HANG_UP);
    }

    #[test]
    fn a_waiting_client_makes_a_listener_readable() {
        let mut fixture = Fixture::new();
        let (mut listener, address) = fixture.listen(1);
        let _client = TcpStream::connect(address).unwrap();
        fixture.expect(1, Ready::READABLE);
        listener.accept().unwrap();
    }

    /// Sleeps until there are events, `wake` is called or `timeout` passes, and appends the
    /// sockets' events to `events`.
    #[test]
    fn events_are_appended_to_those_already_there() {
        let mut fixture = Fixture::new();
        let (_stream, mut peer) = fixture.pair(1);
        peer.write_all(b"hello").unwrap();
        let earlier = Event { token: 99, ready: Ready::NONE };
        let mut events = vec![earlier];
        fixture.poller.wait(&mut events, Some(TIMEOUT)).unwrap();
        assert_eq!(events.first(), Some(&earlier));
        assert_eq!(events.get(1).map(|event| event.token), Some(1));
    }

    /// Reports `socket` under `token` from now until it is closed: once for each time that it
    /// becomes readable, becomes writable, gets urgent data or is hung up on.
    #[test]
    fn a_socket_that_stays_readable_and_writable_is_not_reported_again() {
        let mut fixture = Fixture::new();
        let (_stream, mut peer) = fixture.pair(1);
        peer.write_all(b"never read").unwrap();
        fixture.expect(1, Ready::READABLE);
        assert_sleeps(&fixture.poller, Duration::from_millis(20));
    }

    #[test]
    fn room_after_a_short_write_is_reported() {
        let mut fixture = Fixture::new();
        let (mut stream, mut peer) = fixture.pair(1);
        let written = fixture.fill(1, &mut stream);
        peer.read_exact(&mut vec![0; written]).unwrap();
        fixture.expect(1, Ready::WRITABLE);
        assert_eq!(fixture.retry(1, Ready::WRITABLE, || stream.write(b"more")).unwrap(), 4);
    }

    /// Translates a socket's event.
    #[test]
    fn a_fin_right_behind_the_data_is_not_missed() {
        let mut fixture = Fixture::new();
        let (mut stream, mut peer) = fixture.pair(1);
        peer.write_all(b"last words").unwrap();
        peer.shutdown(Shutdown::Write).unwrap();
        assert_eq!(fixture.read_to_end(1, &mut stream).unwrap(), b"last words");
    }

    #[test]
    fn a_reset_reaches_a_waiting_reader() {
        let mut fixture = Fixture::new();
        let (mut stream, peer) = fixture.pair(1);
        stream.write_all(b"unread").unwrap();
        reset_by(peer);
        fixture.read_to_end(1, &mut stream).unwrap_err();
    }

    #[test]
    fn a_reset_reaches_a_waiting_writer() {
        let mut fixture = Fixture::new();
        let (mut stream, peer) = fixture.pair(1);
        fixture.fill(1, &mut stream);
        reset_by(peer);
        fixture.expect(1, Ready::WRITABLE);
        while fixture.retry(1, Ready::WRITABLE, || stream.write(&[0; 4096])).is_ok() {}
    }
}
