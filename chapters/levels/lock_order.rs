//! Chapter 2: three threads take two locks each, in a circle.

use strandline::explore::Mutex;

use crate::page::Level;
use crate::play::{Body, run, schedules, share};

pub const LEVEL: Level = Level {
    role: "the scheduler",
    title: "A circle of locks",
    goal: "Three players each hand a coin to the next, and lock both purses to do it. Any two \
           of the threads get along. Bring all three to a standstill.",
    cure: "Every thread takes its locks in one agreed order: Ann's, Bob's, Cy's. Whoever holds \
           the latest of them can always finish.",
    broken: || schedules(|| scenario(cy_pays_ann)),
    mended: || schedules(|| scenario(mended_cy_pays_ann)),
};

struct Purses {
    ann: Mutex<u32>,
    bob: Mutex<u32>,
    cy: Mutex<u32>,
}

fn ann_pays_bob(purses: &Purses) {
    let mut from = purses.ann.lock().unwrap();
    let mut to = purses.bob.lock().unwrap();
    (*from, *to) = (*from - 1, *to + 1);
}

fn bob_pays_cy(purses: &Purses) {
    let mut from = purses.bob.lock().unwrap();
    let mut to = purses.cy.lock().unwrap();
    (*from, *to) = (*from - 1, *to + 1);
}

fn cy_pays_ann(purses: &Purses) {
    let mut from = purses.cy.lock().unwrap();
    let mut to = purses.ann.lock().unwrap();
    (*from, *to) = (*from - 1, *to + 1);
}

fn mended_cy_pays_ann(purses: &Purses) {
    let mut to = purses.ann.lock().unwrap();
    let mut from = purses.cy.lock().unwrap();
    (*from, *to) = (*from - 1, *to + 1);
}

fn scenario(cy_pays_ann: Body<Purses>) {
    let [ann, bob, cy] = [5; 3].map(Mutex::new);
    let purses = share!(Purses { ann, bob, cy }; ann, bob, cy);
    run(&purses, &[("Ann", ann_pays_bob), ("Bob", bob_pays_cy), ("Cy", cy_pays_ann)]);
}
