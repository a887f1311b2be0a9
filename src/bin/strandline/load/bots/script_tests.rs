//! An arena bot is of use only if it notices when the arena is wrong.

use super::script::{BotScript, LineKind};

/// Bot `b-0`, named and with 250 hp.
fn script() -> BotScript {
    let mut script = BotScript::new("b", 0);
    assert_eq!(log_in(&mut script, "hp=250 kills=2 deaths=3"), Some(LineKind::Answer));
    script
}

fn log_in(script: &mut BotScript, score: &str) -> Option<LineKind> {
    script.begin_session();
    assert_eq!(script.check("welcome to the arena"), Some(LineKind::Answer));
    assert_eq!(script.next_request(false), "name b-0");
    script.check(&format!("ok name b-0 {score}"))
}

#[test]
fn a_true_story_is_accepted() {
    let mut script = script();
    let story = ["hit b-1 b-0 hp=125", "say b-2 line 7.", "hit b-2 b-0 hp=0", "died b-0 by=b-2"];
    for line in story.into_iter().chain(["respawn b-0 hp=1000", "hit b-1 b-0 hp=875"]) {
        assert_eq!(script.check(line), Some(LineKind::Notification), "{line}");
    }
    assert_eq!(log_in(&mut script, "hp=875 kills=2 deaths=4"), Some(LineKind::Answer));
}

#[test]
fn a_lost_hit_a_false_death_or_an_answer_out_of_turn_is_noticed() {
    let hits = ["hit b-1 b-0 hp=250", "hit b-1 b-0 hp=0", "hit b-0 b-1 hp=875"];
    let others = ["died b-0 by=b-1", "respawn b-0 hp=1000", "pong", "error what", "bye", ""];
    for line in hits.into_iter().chain(others) {
        assert_eq!(script().check(line), None, "{line}");
    }
}

#[test]
fn a_score_that_slipped_between_sessions_is_noticed() {
    for score in ["hp=250 kills=1 deaths=3", "hp=250 kills=2 deaths=2", "hp=0 kills=2 deaths=4"] {
        assert_eq!(log_in(&mut script(), score), None, "{score}");
    }
}
