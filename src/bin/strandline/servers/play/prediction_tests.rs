//! A prediction against a server that is some way off.

use std::collections::VecDeque;

use super::geometry::Vector;
use super::map::TILE;
use super::movement::{Body, Input};
use super::prediction::Prediction;
use crate::contract::{generate, promise_eq};

fn after(mut body: Option<Body>, inputs: &VecDeque<Input>) -> Option<Body> {
    inputs.iter().for_each(|input| _ = body.as_mut().map(|body| body.step(input)));
    body
}

/// Numbers wrap round after 65,535.
#[test]
fn generated_games_are_predicted_as_the_server_will_play_them() {
    generate(1000, |case| {
        let start = Body { position: Vector::new(3 * TILE, TILE), ..Body::default() };
        let (mut prediction, mut sequence) = (Prediction::default(), case.pick(&[0, u16::MAX - 3]));
        let (mut server, mut shown, mut applied) = (Some(start), None, sequence);
        let mut on_their_way = VecDeque::new();
        while case.more(8) {
            // A server that stalls leaves many inputs pending.
            for _ in 0..if case.one_in(400) { 1100 } else { case.below(4) } {
                sequence = sequence.wrapping_add(case.pick(&[1, 1, 1, 3]));
                let stick = Vector::new(case.pick(&[127, -127, 0]), case.pick(&[0, 127]));
                let (aim, fire, dash) = (case.pick(&[0, 9]), case.one_in(3), case.one_in(9));
                let input = Input { sequence, stick, aim, fire, dash };
                case.note(format_args!("predict({input:?})"));
                on_their_way.push_back(input);
                shown = after(shown, &[input].into());
                prediction.predict(input);
                promise_eq!(prediction.body, shown, "A living ship shows its effect at once.");
            }
            promise_eq!(prediction.pending, on_their_way, "Notes an `input` that is being sent.");
            let taken = case.below(on_their_way.len() + 1);
            if let Some(input) = on_their_way.drain(..taken).next_back() {
                (server, applied) = (after(server, &[input].into()), input.sequence);
            }
            server = case.pick(&[server, server, server, None, Some(start)]);
            shown = after(server, &on_their_way);
            // A stray number is far from the pending ones, just past them, or in a gap between them.
            let stray = sequence.wrapping_add_signed(case.pick(&[0x4000, -0x4000, 1, -1]));
            let is_pending = on_their_way.iter().any(|input| input.sequence == stray);
            let named = if taken == 0 && !is_pending && case.one_in(2) { stray } else { applied };
            case.note(format_args!("reconcile({server:?}, {named})"));
            prediction.reconcile(server, named);
            promise_eq!(
                prediction.pending,
                on_their_way,
                "That input and all before it are no longer pending, even if the server has skipped some. \
                 If it is not among them, they all still are."
            );
            promise_eq!(
                prediction.body,
                shown,
                "Takes the server's word that the ship was `body` after the input numbered `applied`, and \
                 predicts afresh from there."
            );
        }
    });
}
