//! Notes how things stand whenever a thread is to be picked, for the book's levels.
//!
//! Invariant: each pick of a recorded run is one operation.

use super::thread_state::Wait;
use super::world::{Stop, World};

impl World {
    /// Whether a reader picks the threads of this run.
    pub fn is_played(&self) -> bool {
        self.recording.is_some()
    }

    /// A thread of a played run that goes on without being picked. That is the main thread, which
    /// only starts the others and judges them, or one that has yet to reach its first operation.
    pub fn unplayed_thread(&mut self) -> Option<usize> {
        if !self.is_played() {
            return None;
        }
        self.read_watches();
        self.me().starting = false;
        let is_unplayed = |thread: usize| thread == 0 || self.threads[thread].starting;
        (0..self.threads.len()).find(|&thread| is_unplayed(thread) && self.can_run(thread))
    }

    fn read_watches(&mut self) {
        for watch in self.recording.iter_mut().flat_map(|recording| &mut recording.watches) {
            if let Some(value) = (watch.read)() {
                watch.value = value;
            }
        }
    }

    pub fn record_stop(&mut self) {
        self.read_watches();
        let Some(mut recording) = self.recording.take() else { return };
        let waits = self.threads.iter().enumerate().map(|(thread, state)| {
            (if self.can_run(thread) { Wait::Nothing } else { state.wait }, state.place)
        });
        recording.stops.push(Stop {
            steps: self.trace.len(),
            decisions: self.chooser.decisions.len(),
            threads: waits.collect(),
            holds: self.holds.clone(),
            values: recording.watches.iter().map(|watch| watch.value.clone()).collect(),
        });
        self.recording = Some(recording);
    }
}
