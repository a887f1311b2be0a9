// Exercise 20: A world in one process (book/src/ch20_simulator.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. A file and its cache
//   2. Names, and the power cut
//   3. Shrink a failure
//   4. Write the tests (test_notes.rs)
//
// Grade it:  cargo run -- check 20   (or `watch 20`)
// Stuck?     cargo run -- hint 20
//
// As handed out: 7dbe5c52b2df3e0d

//! Cuts a failing list down to the items that matter (chapter 20).
//!
//! Invariant: the list in hand always fails.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

/// Returns some of `items`, in their order, that still fail, and that stop failing if any single one
/// of them is left out. `items` is known to fail, and `fails` tries another list.
///
/// Each try is a whole simulated run. So where only a few items matter, the number of tries must
/// grow with the logarithm of the list's length, not with the length.
// The tests allow 4 + 4k² tries for each bit of the length, where k items matter.
pub(super) fn shrink<T: Clone>(mut items: Vec<T>, mut fails: impl FnMut(&[T]) -> bool) -> Vec<T> {
    todo!("step 3: shrink")
}
