//! The contracts of the three programs in `game.rs`.

#[cfg(not(feature = "mine-02"))]
mod game;
#[cfg(feature = "mine-02")]
#[path = "../../exercises/02_explorer/game.rs"]
#[rustfmt::skip]
mod game;

#[cfg(not(feature = "mine-02"))]
mod test_game;
#[cfg(feature = "mine-02")]
#[path = "../../exercises/02_explorer/test_game.rs"]
#[rustfmt::skip]
mod test_game;

use std::sync::Arc;
use std::time::Duration;

use game::{Bank, HighScore, Lobby};
use strandline::explore::{self, Explorer, thread};
use strandline::model::ModelTest;

/// Starts a thread that runs `body` on what `shared` points to.
#[track_caller]
fn spawn_with<S: Send + Sync + 'static, R: Send + 'static>(
    shared: &Arc<S>,
    body: impl FnOnce(&S) -> R + Send + 'static,
) -> thread::JoinHandle<R> {
    let shared = Arc::clone(shared);
    thread::spawn(move || body(&shared))
}

mod high_score {
    use super::*;

    // ANCHOR: model
    #[test]
    fn generated_calls_agree_with_a_plain_pair() {
        let submit = |best: &mut (u32, &'static str), (score, player)| {
            let is_record = score > best.0;
            *best = if is_record { (score, player) } else { *best };
            is_record
        };
        let scores = [(5, "ada"), (5, "bo"), (9, "cy"), (0, "di")];
        ModelTest::new(HighScore::default, (0, ""))
            .op_with("submit", scores, |board, (score, player)| board.submit(score, player), submit)
            .op("best", HighScore::best, |best| *best)
            .draw(0, 30)
            .check();
    }
    // ANCHOR_END: model

    // ANCHOR: test
    #[test]
    fn the_higher_of_two_scores_stays() {
        explore::check(|| {
            let board = Arc::new(HighScore::default());
            let theirs = Arc::clone(&board);
            let other = thread::spawn(move || theirs.submit(9, "bo"));
            board.submit(5, "ada");
            other.join().unwrap();
            assert_eq!(board.best(), (9, "bo"));
        });
    }
    // ANCHOR_END: test

    #[test]
    fn three_equal_scores_make_one_record() {
        explore::check(|| {
            let board = Arc::new(HighScore::default());
            let players = ["ada", "bo", "cy"]
                .map(|who| spawn_with(&board, move |board| board.submit(5, who).then_some(who)));
            let told: Vec<_> = players.into_iter().filter_map(|p| p.join().unwrap()).collect();
            assert_eq!(told, [board.best().1], "the players who were told of a record");
        });
    }
}

mod lobby {
    use super::*;

    /// Timeouts are ruled out, because one would hide a lost wake-up.
    fn all_start_together(players: u32) {
        Explorer::new().timeouts(false).check(move || {
            let lobby = Arc::new(Lobby::new(players));
            let play = |lobby: &Lobby| {
                lobby.join();
                assert_eq!(lobby.missing(), 0, "a player started before the lobby was full");
            };
            (1..players).for_each(|_| drop(spawn_with(&lobby, play)));
            play(&lobby);
        });
    }

    /// A player who keeps looking for all this time uses up the explorer's steps.
    #[test]
    fn any_number_of_players_sleep_until_the_last_however_late() {
        for players in [1, 2, 5, 40] {
            Explorer::new().early_timeouts(false).max_schedules(5).check(move || {
                let lobby = Arc::new(Lobby::new(players));
                let mut early = Vec::new();
                for _ in 1..players {
                    early.push(spawn_with(&lobby, Lobby::join));
                    thread::sleep(Duration::from_secs(100_000_000));
                }
                let has_started = early.iter().any(|player| player.is_finished());
                assert!(!has_started, "a player started before the lobby was full");
                lobby.join();
            });
        }
    }

    #[test]
    fn a_pair_starts_together() {
        all_start_together(2);
    }

    #[test]
    fn three_players_start_together() {
        all_start_together(3);
    }
}

mod bank {
    use super::*;

    /// Who pays, who is paid, and how much.
    type Trade = (usize, usize, u32);

    fn model(gold: [u32; 3], trades: [Trade; 6]) -> ModelTest<Bank, Vec<u32>> {
        let trade = |purses: &mut Vec<u32>, (from, to, amount): Trade| {
            let is_done = from != to && purses[from] >= amount;
            if is_done {
                purses[from] -= amount;
                purses[to] += amount;
            }
            is_done
        };
        ModelTest::new(move || Bank::new(&gold), gold.to_vec())
            .op_with(
                "transfer",
                trades,
                |bank, (from, to, gold)| bank.transfer(from, to, gold),
                trade,
            )
            .op("balances", Bank::balances, |purses| purses.clone())
    }

    /// Moves `amount` from one purse to another, and returns whether it did. It does not if `from`
    /// has too little, or is `to`. Nobody can see the gold in both purses, or in neither.
    #[test]
    fn generated_trades_agree_with_plain_purses() {
        let trades = [(0, 1, 2), (1, 0, 3), (1, 2, 1), (2, 0, 2), (0, 2, 0), (1, 1, 0)];
        model([2, 2, 2], trades).size(3, 2).draw(0, 30).check();

        // In every direction, each trade takes all that its payer had, so two from one purse clash.
        let trades = [(0, 1, 2), (0, 2, 2), (1, 0, 2), (1, 2, 2), (2, 0, 2), (2, 1, 2)];
        model([2, 2, 2], trades).size(2, 1).draw(0, 100).check();

        // All the gold together just fits a `u32`, and more than half of it changes hands at once.
        let (all, most) = (u32::MAX, 3 << 30);
        let trades =
            [(0, 1, most), (1, 2, most), (2, 0, most), (1, 0, all), (0, 2, all), (2, 1, 1)];
        model([all - 2, 1, 1], trades).size(1, 10).draw(0, 10).check();
    }

    /// Each purse has its own lock, so that unrelated trades can go on at once.
    #[test]
    fn unrelated_trades_have_no_lock_in_common() {
        // The search for every schedule tries two orders only of steps that have something in common.
        let schedules = |trades: &'static [(usize, usize)]| {
            let report = Explorer::new().preemptions(16).check(move || {
                let bank = Arc::new(Bank::new(&[9; 4]));
                for &(from, to) in trades {
                    spawn_with(&bank, move |bank| [1, 2].map(|gold| bank.transfer(from, to, gold)));
                }
            });
            report.schedules()
        };
        let related = schedules(&[(0, 1), (2, 1)]);
        for trades in [&[(0, 1), (2, 3)], &[(0, 2), (3, 1)], &[(3, 0), (1, 2)]] {
            assert!(
                schedules(trades) < related,
                "one of {trades:?} may have to wait for the other"
            );
        }
    }

    #[test]
    fn a_transfer_needs_enough_gold_and_two_purses() {
        explore::check(|| {
            let bank = Bank::new(&[10, 0]);
            let trades = [(0, 1, 11), (0, 0, 1), (0, 1, 10), (1, 0, 3)];
            let done = trades.map(|(from, to, amount)| bank.transfer(from, to, amount));
            assert_eq!((done, bank.balances()), ([false, false, true, true], vec![3, 7]));
        });
    }

    #[test]
    fn both_of_two_opposite_transfers_finish() {
        explore::check(|| {
            let bank = Arc::new(Bank::new(&[10, 10]));
            let other = spawn_with(&bank, |bank| bank.transfer(1, 0, 3));
            assert!(bank.transfer(0, 1, 5) && other.join().unwrap());
            assert_eq!(bank.balances(), [8, 12]);
        });
    }

    #[test]
    fn gold_cannot_be_spent_twice() {
        explore::check(|| {
            let bank = Arc::new(Bank::new(&[10, 0, 0]));
            let other = spawn_with(&bank, |bank| bank.transfer(0, 2, 10));
            assert_ne!(bank.transfer(0, 1, 10), other.join().unwrap());
        });
    }

    #[test]
    fn no_gold_is_ever_missing_from_the_balances() {
        explore::check(|| {
            let bank = Arc::new(Bank::new(&[10, 10]));
            spawn_with(&bank, |bank| bank.transfer(0, 1, 5));
            spawn_with(&bank, |bank| bank.transfer(1, 0, 3));
            assert_eq!(bank.balances().iter().sum::<u32>(), 20);
        });
    }

    #[test]
    fn three_players_can_pay_each_other_in_a_circle() {
        explore::check(|| {
            let bank = Arc::new(Bank::new(&[10, 10, 10]));
            let others = [(1, 2), (2, 0)]
                .map(|(from, to)| spawn_with(&bank, move |bank| bank.transfer(from, to, 1)));
            assert!(bank.transfer(0, 1, 1) && others.into_iter().all(|o| o.join().unwrap()));
            assert_eq!(bank.balances(), [10, 10, 10]);
        });
    }
}
