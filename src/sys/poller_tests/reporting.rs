//! What a poller reports of each socket, and when.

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
                    fixture.retry(*token, Ready::READABLE, || stream.read(&mut [0; 16])).unwrap()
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

#[cfg(target_os = "linux")]
/// Has epoll watch `fd` for `flags`.
#[test]
fn what_epoll_refuses_to_watch_is_an_error() {
    use std::os::fd::AsFd;

    let (poller, file) = (crate::sys::epoll::Poller::new(), std::fs::File::open("/dev/null"));
    let outcome = poller.unwrap().register(file.unwrap().as_fd(), 1);
    assert!(outcome.is_err(), "`epoll_ctl` failed, so the caller would wait for ever");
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
        fn send(socket: i32, bytes: *const std::ffi::c_void, length: usize, flags: i32) -> isize;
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
