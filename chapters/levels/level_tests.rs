//! A board has the runs that the explorer has, and its page keeps text as text.

use std::sync::Arc;

use strandline::explore::atomic::{AtomicU32, Ordering::SeqCst};
use strandline::explore::level::{Board, Ending, watch};
use strandline::explore::{Explorer, thread};

use crate::board::{every_schedule, shortest_failure};
use crate::page::Level;

/// Two threads, each with a counter of its own and one that they share.
fn two_threads(body: fn(&AtomicU32, &AtomicU32)) {
    let shared = Arc::new(AtomicU32::new(0));
    watch("shared", &shared, |shared| shared);
    let start = |_| {
        let (own, shared) = (Arc::new(AtomicU32::new(0)), Arc::clone(&shared));
        watch("own", &own, |own| own);
        thread::spawn(move || body(&own, &shared))
    };
    [1, 2].map(start).into_iter().for_each(|thread| thread.join().unwrap());
    assert!(shared.load(SeqCst) == 2, "</script><b>lost");
}

fn racy(_: &AtomicU32, shared: &AtomicU32) {
    shared.store(shared.load(SeqCst) + 1, SeqCst);
}

fn sound(own: &AtomicU32, shared: &AtomicU32) {
    own.store(1, SeqCst);
    own.store(2, SeqCst);
    shared.fetch_add(1, SeqCst);
}

fn board(body: fn(&AtomicU32, &AtomicU32)) -> Board {
    every_schedule(&Explorer::new(), move || two_threads(body))
}

/// How many ways lead from `at` to a pass, and how many to a failure.
fn ways(board: &Board, at: usize) -> (usize, usize) {
    let position = &board.positions[at];
    let here = match position.ending {
        Some(Ending::Passed) => (1, 0),
        Some(Ending::Failed(_)) => (0, 1),
        None => (0, 0),
    };
    let later = position.moves.iter().map(|next| ways(board, next.to));
    later.fold(here, |sum, more| (sum.0 + more.0, sum.1 + more.1))
}

#[test]
fn every_order_of_the_steps_is_on_the_board_once() {
    // Two steps each can be ordered in 6 ways, and three each in 20.
    assert_eq!(ways(&board(racy), 0), (2, 4));
    assert_eq!(ways(&board(sound), 0), (20, 0));
}

#[test]
fn orders_that_differ_only_in_independent_steps_share_their_positions() {
    // Each thread has taken 0 to 3 steps, and at the end either may have added first.
    assert_eq!(board(sound).positions.len(), 4 * 4 + 1);
}

#[test]
fn a_position_shows_the_watched_values() {
    let board = board(racy);
    let (moves, _) = shortest_failure(&board).unwrap();
    let shared = moves.iter().map(|it| &*board.positions[it.to].values[0].1);
    assert_eq!(shared.collect::<Vec<_>>(), ["0", "0", "1", "1"]);
}

#[test]
fn a_level_must_be_winnable_and_its_mended_program_must_not_be() {
    let level = |broken, mended| Level { role: "", title: "", goal: "", cure: "", broken, mended };
    let [racy, sound]: [fn() -> Board; 2] = [|| board(racy), || board(sound)];
    assert_eq!(
        level(sound, sound).html_and_markdown().map(|[html, _]| html).unwrap_err(),
        "the broken program cannot fail"
    );
    assert!(
        level(racy, racy)
            .html_and_markdown()
            .map(|[html, _]| html)
            .unwrap_err()
            .starts_with("the mended program can fail")
    );

    let html = level(racy, sound).html_and_markdown().map(|[html, _]| html).unwrap();
    assert!(html.contains(r#"<script type="application/json">{"version":1,"files":[["#));
    assert!(html.contains("&lt;/script&gt;&lt;b&gt;lost"));
    assert_eq!(html.matches("</script>").count(), 1);
}
