//! A client's guess at where its own ship is about to be (chapter 22). The page does the same in
//! `page/prediction.js`.
//!
//! Invariant: `body` is what the server will make of its newest snapshot and the pending inputs.

use std::collections::VecDeque;

use super::movement::{Body, Input};

// ANCHOR: prediction
#[derive(Debug, Default)]
pub struct Prediction {
    /// `None` while the ship is dead, and before the first snapshot.
    pub body: Option<Body>,
    /// The inputs that no snapshot includes yet, oldest first.
    pub pending: VecDeque<Input>,
}
// ANCHOR_END: prediction

// ANCHOR: predict
impl Prediction {
    /// Notes an `input` that is being sent. A living ship shows its effect at once.
    pub fn predict(&mut self, input: Input) {
        self.pending.push_back(input);
        self.body.iter_mut().for_each(|body| _ = body.step(&input));
    }

    /// Takes the server's word that the ship was `body` after the input numbered `applied`, and predicts
    /// afresh from there.
    ///
    /// That input and all before it are no longer pending, even if the server has skipped some. If it
    /// is not among them, they all still are. Numbers wrap round after 65,535.
    pub fn reconcile(&mut self, body: Option<Body>, applied: u16) {
        if let Some(index) = self.pending.iter().position(|input| input.sequence == applied) {
            self.pending.drain(..=index);
        }
        self.body = body;
        for input in &self.pending {
            self.body.iter_mut().for_each(|body| _ = body.step(input));
        }
    }
}
// ANCHOR_END: predict
