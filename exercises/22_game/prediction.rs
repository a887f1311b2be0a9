// Exercise 22: A game at 60 ticks a second (book/src/ch22_game.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Move the ships
//   2. Move the shots
//   3. Send only what has changed
//   4. Skip for a slow client
//   5. Predict your own ship
//
// Grade it:  cargo run -- check 22   (or `watch 22`)
// Stuck?     cargo run -- hint 22
//
// As handed out: 325186ef5d2d75e4

//! A client's guess at where its own ship is about to be (chapter 22). The page does the same in
//! `page/prediction.js`.
//!
//! Invariant: `body` is what the server will make of its newest snapshot and the pending inputs.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::collections::VecDeque;

use super::movement::{Body, Input};

#[derive(Debug, Default)]
pub struct Prediction {
    /// `None` while the ship is dead, and before the first snapshot.
    pub body: Option<Body>,
    /// The inputs that no snapshot includes yet, oldest first.
    pub pending: VecDeque<Input>,
}

impl Prediction {
    /// Notes an `input` that is being sent. A living ship shows its effect at once.
    pub fn predict(&mut self, input: Input) {
        todo!("step 5: Prediction::predict")
    }

    /// Takes the server's word that the ship was `body` after the input numbered `applied`, and predicts
    /// afresh from there.
    ///
    /// That input and all before it are no longer pending, even if the server has skipped some. If it
    /// is not among them, they all still are. Numbers wrap round after 65,535.
    pub fn reconcile(&mut self, body: Option<Body>, applied: u16) {
        todo!("step 5: Prediction::reconcile")
    }
}
