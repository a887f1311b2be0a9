//! How a failure reads.

use std::sync::Arc;

use super::{Explorer, Failure, Mutex, step, thread};

/// A failure after `threads` long-named threads have each taken `steps` long-named steps.
fn crowded(threads: usize, steps: usize) -> Failure {
    let scenario = move || {
        for number in 1..threads {
            let named = thread::Builder::new().name(format!("dispatcher-worker-{number}"));
            let body = move || (0..steps).for_each(|_| step("a step with quite a long label"));
            named.spawn(body).unwrap().join().unwrap();
        }
        panic!("at last");
    };
    Explorer::new().run(scenario).unwrap_err()
}

#[test]
fn a_deadlock_shows_its_steps_and_who_holds_and_awaits_what() {
    let line = line!();
    let failure = Explorer::new().run(|| {
        let lock = Arc::new(Mutex::new(()));
        drop(lock.lock());
        let (_held, theirs) = (lock.lock(), Arc::clone(&lock));
        thread::spawn(move || drop(theirs.lock())).join().unwrap();
    });
    let [a, b, c] = [3, 4, 5].map(|below| format!("failure_tests.rs:{}", line + below));
    let expected = format!(
        "deadlock: no thread can go on
found on schedule 1 (L is a lock):

step | main            | thread 1 | where
   1 | lock L1, unlock |          | {a}
   2 | lock L1         |          | {b}
   3 | spawn thread 1  |          | {c}

main holds L1 ({b}) and awaits the end of thread 1 ({c})
thread 1 awaits L1 ({c})
replay: STRANDLINE_REPLAY=v1tes"
    );
    assert_eq!(failure.unwrap_err().to_string(), expected);
}

#[test]
fn a_long_run_of_many_threads_fits_one_screen_and_keeps_its_end() {
    for threads in [2, 4, 8] {
        let text = crowded(threads, 50).to_string();
        println!("{text}");
        assert!(text.lines().count() <= 40 && text.lines().all(|line| line.len() <= 100));
        assert!(text.contains("not shown") && text.contains("| panic"));
        assert!(text.contains("a step with quite a long label"));
    }
}

#[test]
fn the_alternate_form_leaves_no_step_out() {
    assert_eq!(format!("{:#}", crowded(3, 50)).matches("a step with").count(), 100);
}

#[test]
fn the_page_has_each_step_with_its_line_and_keeps_text_as_text() {
    let failure = Explorer::new().run(|| panic!("{:?}", [step("<b>"), step("two")])).unwrap_err();
    let page = failure.page("<i>");
    assert_eq!(page.matches("type=radio").count(), 3);
    assert!(
        page.contains("<td>&lt;b&gt;<td>failure_tests.rs:") && page.contains("<code>let failure")
    );
    assert!(!page.contains("<b>") && !page.contains("<i>"));
}

#[test]
fn a_threads_name_cannot_send_the_terminal_a_command() {
    let scenario = || drop(thread::Builder::new().name("\x1b[2J".into()).spawn(thread::park));
    assert!(!Explorer::new().run(scenario).unwrap_err().to_string().contains('\x1b'));
}
