//! The contract of a session's take-and-put-back: the third step of chapter 15's exercise.

use super::mailbox::Mailbox;
use crate::contract::{generate, promise, promise_eq};
use crate::explore::Explorer;
use crate::net::machine::Access;
use crate::net::outgoing::{Budget, SharedFrames};
use crate::observe::Gauge;
use crate::sync::{Arc, thread};
use crate::sys::Ready;

const TAKES: &str = "Begins a turn, for an event that says what the socket is `ready` for, or with \
    `Ready::NONE` for the turn that was queued. Returns the state, unless a turn is running.";
const KEEPS: &str = "Either way `ready` is added to the mail.";
const PUTS_BACK: &str = "Ends a turn. Returns whether the caller must queue another: if there is \
    mail or the session `has_work`, and no turn is queued.";
const CLAIMS: &str = "Whether the caller, who has left mail, must queue a turn: if the session is \
    idle, and no turn is queued.";

#[test]
fn generated_events_mail_and_turns_agree_with_a_model() {
    let news = SharedFrames::new(b"news", 1, Vec::new(), Budget::new(usize::MAX, 1, Gauge::new()));
    generate(2000, |case| {
        let access = case.pick(&[Access::Open, Access::NoFrames, Access::Sealed, Access::Closed]);
        let mailbox = Mailbox::<u8, ()>::new(access);
        let mut mailbox = mailbox.lock();
        let (mut is_running, mut is_queued, mut ready, mut has_mail) =
            (true, false, Ready::NONE, false);
        while case.more(12) {
            match case.below(4) {
                0 => {
                    let kinds = [Ready::READABLE, Ready::WRITABLE, Ready::HANG_UP, Ready::NONE];
                    let event = case.pick(&kinds[..3 + usize::from(is_queued)]);
                    case.note(format_args!("take_state({event:?})"));
                    promise_eq!(mailbox.take_state(event), (!is_running).then_some(7), TAKES);
                    (is_running, is_queued, ready) =
                        (true, is_queued && event != Ready::NONE, ready | event);
                }
                1 => {
                    let kind = case.pick(&["a command", "a broadcast", "a frame"]);
                    case.note(format_args!("leave {kind}, and claim_turn()"));
                    match kind {
                        "a command" => mailbox.push_command(()),
                        "a broadcast" => mailbox.news = Some(news.clone()),
                        _ => _ = mailbox.outbox(),
                    }
                    promise_eq!(mailbox.claim_turn(), !is_running && !is_queued, CLAIMS);
                    (is_queued, has_mail) = (is_queued || !is_running, true);
                }
                2 if is_running => {
                    case.note("the turn takes the mail");
                    (mailbox.ready, mailbox.news, mailbox.parcel) = (Ready::NONE, None, None);
                    (ready, has_mail) = (Ready::NONE, false);
                }
                _ if is_running => {
                    let has_work = case.one_in(4);
                    case.note(format_args!("put_back(state, {has_work})"));
                    let needs_turn = has_work || has_mail || ready != Ready::NONE;
                    promise_eq!(mailbox.put_back(7, has_work), needs_turn && !is_queued, PUTS_BACK);
                    (is_running, is_queued) = (false, is_queued || needs_turn);
                }
                _ => {}
            }
            let is_there = mailbox.news.is_some() || mailbox.parcel.is_some();
            promise_eq!((mailbox.ready, is_there), (ready, has_mail), KEEPS);
        }
        promise!(mailbox.take_state(Ready::NONE).is_some() != is_running, TAKES);
    });
}

/// Runs a turn, and those that it asks to have queued. The state is what the turns have seen.
fn run(mailbox: &Mailbox<(Ready, Vec<u32>), u32>, mut ready: Ready) {
    loop {
        let Some(mut seen) = mailbox.lock().take_state(ready) else { return };
        let mut mail = mailbox.lock();
        seen.0 |= std::mem::take(&mut mail.ready);
        seen.1.extend(mail.parcel.take().into_iter().flat_map(|parcel| parcel.commands));
        drop(mail);
        if !mailbox.lock().put_back(seen, false) {
            return;
        }
        ready = Ready::NONE;
    }
}

fn three_bring_mail() {
    let mailbox = Arc::new(Mailbox::new(Access::Open));
    mailbox.lock().put_back((Ready::NONE, Vec::new()), false);
    let (one, two) = (mailbox.clone(), mailbox.clone());
    let poller = thread::spawn(move || run(&one, Ready::READABLE));
    let poster = thread::spawn(move || {
        for command in [1, 2] {
            if two.with(|mail| (mail.push_command(command), mail.claim_turn()).1) {
                run(&two, Ready::NONE);
            }
        }
    });
    run(&mailbox, Ready::WRITABLE);
    poller.join().unwrap();
    poster.join().unwrap();
    let all = (Ready::READABLE | Ready::WRITABLE, vec![1, 2]);
    assert_eq!(
        mailbox.lock().take_state(Ready::NONE),
        Some(all),
        "mail was left with nobody to read it"
    );
}

#[test]
fn mail_that_races_the_end_of_a_turn_is_never_stranded() {
    Explorer::new().preemptions(2).check(three_bring_mail);
}

#[test]
fn mail_from_real_threads_is_never_stranded() {
    (0..100).for_each(|_| three_bring_mail());
}
