//! The search for an order of overlapping calls that gives the results that they gave (chapter 2).
//!
//! It is Wing and Gong's: take any call that no other has to precede, ask the model whether it gives
//! the same result, and go on from there, or back.
//!
//! Invariant: no position is searched twice. Without Lowe's cache of them, n calls that overlap
//! would cost n! orders, where they make at most 2^n sets.

use std::collections::HashSet;
use std::hash::Hash;

/// When a call was under way. Calls are numbered in the order of their starts.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub start: u64,
    /// `None` if nobody knows the outcome: it may take effect at any later time, or never.
    pub end: Option<u64>,
}

/// The calls that have been given their places in the order, and the model after them.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Position<M> {
    pub model: M,
    /// How many of them have a known result.
    pub explained: usize,
    /// Every call before this one has its place, but for those that were `skipped`.
    next: usize,
    skipped: Vec<usize>,
}

impl<M> Position<M> {
    /// The calls that may come next: those that started before any that has no place had ended.
    pub fn candidates(&self, spans: &[Span]) -> Vec<usize> {
        let mut first_end = u64::MAX;
        let is_in_time = |&call: &usize| {
            first_end = first_end.min(spans[call].end.unwrap_or(u64::MAX));
            spans[call].start < first_end
        };
        self.skipped.iter().copied().chain(self.next..spans.len()).take_while(is_in_time).collect()
    }

    /// The position after `call`, which left the model as `model`.
    fn after(&self, call: usize, is_known: bool, model: M) -> Self {
        let skipped = self.skipped.iter().copied().filter(|&other| other != call);
        let skipped = skipped.chain(self.next..call).collect();
        let explained = self.explained + usize::from(is_known);
        Self { model, explained, next: self.next.max(call + 1), skipped }
    }
}

/// A search that can be put aside and taken up again.
pub(super) struct Search<M> {
    pub spans: Vec<Span>,
    /// How many of the calls have a known result.
    known: usize,
    seen: HashSet<Position<M>>,
    /// The positions still to be tried, the next one last.
    open: Vec<Position<M>>,
    /// The one that explains the most calls so far.
    pub furthest: Position<M>,
}

impl<M: Clone + Eq + Hash> Search<M> {
    pub fn new(spans: Vec<Span>, model: M) -> Self {
        let start = Position { model, explained: 0, next: 0, skipped: Vec::new() };
        let known = spans.iter().filter(|span| span.end.is_some()).count();
        Self { spans, known, seen: HashSet::new(), open: vec![start.clone()], furthest: start }
    }

    /// Whether `fits` accepts some order of the calls, one by one, that ends in a model which
    /// `is_end` accepts. `fits` applies a call to a model, and compares the result with the record.
    ///
    /// Gives `None` if it has seen `limit` positions in all, and does not know yet.
    pub fn run(
        &mut self,
        limit: usize,
        fits: impl Fn(&mut M, usize) -> bool,
        is_end: impl Fn(&M) -> bool,
    ) -> Option<bool> {
        while self.seen.len() < limit {
            let Some(position) = self.open.pop() else { return Some(false) };
            if position.explained == self.known && is_end(&position.model) {
                return Some(true);
            }
            // The call that ended first is the likeliest to have come first, so it is tried first.
            let mut candidates = position.candidates(&self.spans);
            candidates.sort_by_key(|&call| self.spans[call].end.unwrap_or(u64::MAX));
            for call in candidates.into_iter().rev() {
                let (mut model, is_known) =
                    (position.model.clone(), self.spans[call].end.is_some());
                // A call with no known result is worth a place only where it changes something.
                if fits(&mut model, call) && (is_known || model != position.model) {
                    let after = position.after(call, is_known, model);
                    self.open.extend(self.seen.insert(after.clone()).then_some(after));
                }
            }
            if position.explained > self.furthest.explained {
                self.furthest = position;
            }
        }
        None
    }
}
