//! The contract of [`Player`], in a world whose disk syncs when the test says so.
//!
//! Every test runs under the explorer, where the three seconds of a death take no time.

use std::sync::Arc;
use std::time::Duration;

use strandline::explore::thread;

use super::audience::Audience;
use super::player::RESPAWN;
use super::player_fixture::{Game, MOMENT, NOTHING, Room, name, play, wound};
use crate::contract::{generate, promise, promise_eq};
use crate::servers::scores::event::Event;

mod wounding {
    use super::*;

    /// Once that is durable, the room that the player was in when hit gets `hit ATTACKER NAME hp=N`.
    #[test]
    fn a_hit_is_recorded_at_once_and_told_only_when_it_is_durable() {
        play(10, |game| {
            // The hit takes the journal's last place.
            game.disk.0.lock().unwrap().capacity = Some(1);
            game.hit("ada", 30);
            assert_eq!(game.recorded(), [wound("ada", 70)]);
            assert_eq!(game.after(MOMENT), NOTHING, "a crash now would undo what was told");
            assert_eq!(game.after_a_sync(), ["lobby: hit ada Bob hp=70", "ada: Ok(())"]);
        });
    }

    /// Other hits do not wait for any of this.
    #[test]
    fn a_hit_starts_from_the_one_before_even_if_that_is_not_durable_yet() {
        play(10, |game| {
            game.hit("ada", 30);
            game.hit("cyd", 30);
            assert_eq!(game.recorded(), [wound("ada", 70), wound("cyd", 40)]);
        });
    }

    /// If the journal refuses the event, nothing changes and `done` is dropped.
    #[test]
    fn a_hit_that_the_journal_refuses_has_not_happened() {
        play(10, |game| {
            game.disk.0.lock().unwrap().full = true;
            game.hit("ada", 100);
            let (sender, done) = std::sync::mpsc::channel();
            game.bob.hit(name("ada"), 1, move |outcome| sender.send(outcome).unwrap());
            assert_eq!(game.after_a_sync(), NOTHING);
            assert_eq!(done.try_recv(), Err(std::sync::mpsc::TryRecvError::Disconnected));
            game.disk.0.lock().unwrap().full = false;
            game.hit("cyd", 1);
            assert_eq!(game.recorded(), [wound("cyd", 99)]);
        });
    }
}

mod dying {
    use super::*;

    /// One on a dead player is `Miss::Dead`, which `done` must not learn before the death is
    /// durable and announced. Neither is recorded.
    #[test]
    fn nobody_learns_of_a_death_before_it_is_durable() {
        play(10, |game| {
            game.hit("ada", 1000);
            game.hit("cyd", 5);
            assert_eq!(game.recorded(), [wound("ada", 0)]);
            assert_eq!(game.after(MOMENT), NOTHING, "a crash now would undo what was told");
            let lines = ["lobby: hit ada Bob hp=0", "lobby: died Bob by=ada"];
            assert_eq!(game.after_a_sync(), [lines, ["ada: Ok(())", "cyd: Err(Dead)"]].concat());
        });
    }

    /// A respawn is not recorded.
    #[test]
    fn the_respawn_comes_3_s_after_the_death_was_announced() {
        play(10, |game| {
            game.hit("ada", 100);
            assert_eq!(game.after(2 * RESPAWN), NOTHING, "the disk has not synced yet");
            game.after_a_sync();
            assert_eq!(game.after(RESPAWN - 2 * MOMENT), NOTHING, "too early");
            assert_eq!(game.after(2 * MOMENT), ["lobby: respawn Bob hp=1000"]);
            game.hit("cyd", 1);
            assert_eq!(game.recorded(), [wound("ada", 0), wound("cyd", 999)]);
        });
    }

    #[test]
    fn a_room_that_is_slow_to_hear_of_a_death_still_hears_of_it_first() {
        struct Slow(Room);
        impl Audience for Slow {
            fn announce(&self, line: String) {
                if line.starts_with("died") {
                    thread::sleep(2 * RESPAWN);
                }
                self.0.announce(line);
            }
        }
        play(10, |game| {
            game.bob.enter(Arc::new(Slow(Room("pit", game.told.clone()))));
            game.hit("ada", 100);
            let theirs = game.clone();
            let late = thread::spawn(move || {
                thread::sleep(RESPAWN);
                theirs.hit("cyd", 1);
            });
            let mut told =
                [game.after_a_sync(), game.after(4 * RESPAWN), game.after_a_sync()].concat();
            late.join().unwrap();
            let place = |text| told.iter().position(|line| line.contains(text));
            promise!(
                place("cyd: Err(Dead)") > place("died"),
                "One on a dead player is `Miss::Dead`, which `done` must not learn before the death is \
                 durable and announced."
            );
            told.retain(|line| !line.starts_with("cyd"));
            promise_eq!(
                told,
                [
                    "pit: hit ada Bob hp=0",
                    "pit: died Bob by=ada",
                    "ada: Ok(())",
                    "pit: respawn Bob hp=1000"
                ],
                "Tells `room` `died NAME by=KILLER`. `RESPAWN` later the player has `FULL_HP`, and the \
                 room that it is in by then gets `respawn NAME hp=1000`, unless it has left."
            );
        });
    }

    // ANCHOR: one_death
    #[test]
    fn attackers_who_race_each_other_and_the_disk_cause_one_death() {
        play(200, |game| {
            let attackers = ["ada", "cyd", "dee"].map(|attacker| {
                let game = game.clone();
                thread::spawn(move || game.hit(attacker, 60))
            });
            game.disk.sync();
            attackers.into_iter().for_each(|attacker| attacker.join().unwrap());
            let told = game.after_a_sync();
            let count = |text| told.iter().filter(|line| line.contains(text)).count();
            let counts = ["hp=40", "hp=0", "died", "Ok", "Dead"].map(count);
            assert_eq!(counts, [1, 1, 1, 2, 1], "{told:?}");
            assert_eq!(game.recorded().len(), 2);
        });
    }
    // ANCHOR_END: one_death
}

mod moving {
    use super::*;

    #[derive(Clone, Copy, Debug)]
    enum Call {
        Hit(&'static str, u32),
        Sync,
        LetSecondsPass(u32),
        Enter(&'static str),
        SetDiskFull(bool),
        Leave,
    }

    /// Bob as plain values. `owed` is what the next sync is to tell.
    #[derive(Default)]
    struct Model {
        hp: u32,
        room: Option<&'static str>,
        is_full: bool,
        events: Vec<Event>,
        owed: Vec<String>,
        respawn_in: Option<u32>,
    }

    impl Model {
        /// Makes `call` of `game` too. Returns what must be told at once, and the contract that says so.
        fn follow(&mut self, call: Call, game: &Game) -> (Vec<String>, &'static str) {
            let mut told = Vec::new();
            let sentence = match call {
                Call::Hit(attacker, damage) => {
                    game.hit(attacker, damage);
                    match self.room {
                        None => told.push(format!("{attacker}: Err(Gone)")),
                        Some(_) if self.hp == 0 && self.owed.is_empty() => {
                            // The death has been announced, so the answer need not wait for a sync.
                            thread::sleep(MOMENT);
                            game.disk.sync();
                            told.push(format!("{attacker}: Err(Dead)"));
                        }
                        Some(_) if self.hp == 0 => self.owed.push(format!("{attacker}: Err(Dead)")),
                        Some(_) if self.is_full => {}
                        Some(room) => {
                            self.hp = self.hp.saturating_sub(damage);
                            self.events.push(wound(attacker, self.hp));
                            self.owed.push(format!("{room}: hit {attacker} Bob hp={}", self.hp));
                            self.owed.extend(
                                (self.hp == 0).then(|| format!("{room}: died Bob by={attacker}")),
                            );
                            self.owed.push(format!("{attacker}: Ok(())"));
                        }
                    }
                    "Takes `damage` off the player's hit points, but not below 0, and records one `Event::Hit`. A hit \
                     on a player who has left is `Miss::Gone`."
                }
                Call::Sync => {
                    game.disk.sync();
                    told = std::mem::take(&mut self.owed);
                    self.respawn_in =
                        self.respawn_in.or(told.iter().any(|it| it.contains("died")).then_some(3));
                    "Once that is durable, the room that the player was in when hit gets `hit ATTACKER NAME hp=N`. \
                     If N is 0, `die` comes next. Tells `room` `died NAME by=KILLER`. Last, `done` gets `Ok`."
                }
                Call::LetSecondsPass(seconds) => {
                    thread::sleep(Duration::from_secs(seconds.into()));
                    self.respawn_in = self.respawn_in.map(|left| left.saturating_sub(seconds));
                    if let Some((_, room)) =
                        self.respawn_in.take_if(|left| *left == 0).zip(self.room)
                    {
                        self.hp = 1000;
                        told.push(format!("{room}: respawn Bob hp=1000"));
                    }
                    "`RESPAWN` later the player has `FULL_HP`, and the room that it is in by then gets \
                     `respawn NAME hp=1000`, unless it has left."
                }
                Call::Enter(room) => {
                    game.bob.enter(Arc::new(Room(room, game.told.clone())));
                    self.room = self.room.and(Some(room));
                    "Moves the player to `room`, dead or alive."
                }
                Call::SetDiskFull(is_full) => {
                    (game.disk.0.lock().unwrap().full, self.is_full) = (is_full, is_full);
                    "Other hits do not wait for any of this."
                }
                Call::Leave => {
                    leave(game);
                    self.events.extend(
                        self.room
                            .take()
                            .filter(|_| !self.is_full)
                            .map(|_| Event::Disconnect(name("Bob"))),
                    );
                    told.push(format!("left after {} events", self.events.len()));
                    "Takes the player out of the game, and records `Event::Disconnect` if this is the first call. Then \
                     it calls `done`, whether or not the journal took that, and without waiting for the disk."
                }
            };
            (told, sentence)
        }
    }

    #[test]
    fn generated_fights_agree_with_a_plain_player() {
        use Call::*;
        let kinds = [
            Hit("ada", 60),
            Sync,
            Hit("cyd", 1000),
            Hit("Bob", 40),
            Hit("ada", u32::MAX),
            Sync,
            LetSecondsPass(3),
            LetSecondsPass(2),
            Hit("cyd", 0),
            Hit("cyd", 1 << 16),
            Sync,
            Enter("pit"),
            Enter("attic"),
            SetDiskFull(true),
            SetDiskFull(false),
            Leave,
        ];
        generate(600, |case| {
            let mut calls = case.list(14, |case| (case.pick(&kinds), case.one_in(2)));
            calls.truncate(24);
            case.note(format_args!("Bob has 100 hp. (Call, the next comes at once): {calls:?}"));
            play(1, move |game| {
                let mut model = Model { hp: 100, room: Some("lobby"), ..Model::default() };
                let (mut right, mut sentences) = (Vec::new(), Vec::new());
                for (index, &(call, is_hurried)) in calls.iter().enumerate() {
                    let (told, sentence) = model.follow(call, game);
                    right.extend(told);
                    sentences.push(sentence);
                    // The player's own methods take effect in the order called, with no pause between them.
                    let next = calls.get(index + 1).map(|next| next.0);
                    if is_hurried && matches!(next, Some(Hit(..) | Enter(_) | Leave)) {
                        continue;
                    }
                    promise_eq!(
                        (game.after(MOMENT), game.recorded()),
                        (std::mem::take(&mut right), model.events.clone()),
                        &std::mem::take(&mut sentences).join(" ")
                    );
                }
            });
        });
    }

    fn leave(game: &Game) {
        let (told, disk) = (game.told.clone(), Arc::clone(&game.disk));
        game.bob.leave(move || {
            let events = disk.0.lock().unwrap().events.len();
            told.0.lock().unwrap().push(format!("left after {events} events"));
        });
    }

    /// One who has left stays gone. From then on this player records nothing, so its name is safe
    /// to give to another.
    #[test]
    fn a_player_who_has_left_is_not_hit_moved_or_respawned() {
        play(10, |game| {
            game.hit("ada", 100);
            game.after_a_sync();
            game.disk.0.lock().unwrap().full = true;
            leave(game);
            game.bob.enter(Arc::new(Room("pit", game.told.clone())));
            game.hit("cyd", 1);
            assert_eq!(game.after_a_sync(), ["left after 1 events", "cyd: Err(Gone)"]);
            assert_eq!(game.after(2 * RESPAWN), NOTHING);
        });
    }
}
