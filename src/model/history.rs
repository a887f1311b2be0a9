//! A record of calls with their starts and ends, and the verdict on it (chapter 2).
//!
//! Invariant: a call's recorded span holds its real one, so a history that fails is truly wrong.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::{self, Debug};
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use super::linearize::{Search, Span};

/// The most positions that the search of one history, or of one key, keeps in memory.
const MOST_POSITIONS: usize = 1 << 22;

/// The calls that clients have made on one object, and their results. Clones share the record.
///
/// Calls are ordered as they are recorded, which suits real threads and a [simulation](crate::sim).
/// The check may take time exponential in the number of calls that overlap, so check a store
/// [by key](Self::check_by_key).
///
/// ```
/// use strandline::model::History;
///
/// let history = History::new();
/// drop(history.start("Ada", Some(5))); // A write that timed out.
/// history.start("Bob", None).returned(5); // A read.
/// history.start("Bob", None).returned(0);
///
/// let verdict = history.check(0, |value, write| {
///     *value = write.unwrap_or(*value);
///     *value
/// });
/// assert!(verdict.unwrap_err().contains("Bob: None returned 0, where the model gives 5"));
/// ```
pub struct History<Op, Output>(Arc<Mutex<Record<Op, Output>>>);

struct Record<Op, Output> {
    /// In the order of their starts. `None` for one that was withdrawn.
    entries: Vec<Option<Entry<Op, Output>>>,
    /// Counts the starts and the ends.
    clock: u64,
}

struct Entry<Op, Output> {
    /// Counts from 1.
    number: usize,
    client: String,
    op: Op,
    span: Span,
    output: Option<Output>,
}

/// A call that has started. If this is dropped, its outcome is unknown, as after a timeout: it may
/// take effect at any later time, or never.
///
/// ```
/// let history = strandline::model::History::new();
/// history.start("Ada", "add").withdraw(); // The connection was refused.
/// history.start("Ada", "add").returned(1);
/// let count = |count: &mut u32, _add: &&str| std::mem::replace(count, *count + 1) + 1;
/// assert_eq!(history.check(0, count), Ok(()));
/// ```
pub struct Call<Op, Output> {
    history: History<Op, Output>,
    index: usize,
}

impl<Op: Debug, Output: Debug + PartialEq> History<Op, Output> {
    /// A history with no calls.
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Record { entries: Vec::new(), clock: 0 })))
    }

    /// Notes that `client` is about to ask for `op`.
    pub fn start(&self, client: impl fmt::Display, op: Op) -> Call<Op, Output> {
        let (client, mut record) = (client.to_string(), self.0.lock().unwrap());
        record.clock += 1;
        let span = Span { start: record.clock, end: None };
        let number = record.entries.len() + 1;
        record.entries.push(Some(Entry { number, client, op, span, output: None }));
        Call { history: self.clone(), index: number - 1 }
    }

    /// Looks for an order of the calls in which `apply`, beginning with `model`, gives each result.
    /// A call that had returned before another started must come before it.
    ///
    /// # Errors
    ///
    /// If there is none: where the best order came to a halt, and why, in a few lines.
    ///
    /// # Panics
    ///
    /// If so many calls overlap that four million partial orders do not settle the question.
    #[track_caller]
    pub fn check<M: Clone + Eq + Hash + Debug>(
        &self,
        model: M,
        apply: impl Fn(&mut M, &Op) -> Output,
    ) -> Result<(), String> {
        self.check_by_key(|_| (), model, apply)
    }

    /// As [`check`](Self::check), for calls that each concern one `key` and affect no other. Each key
    /// has a `model` of its own.
    #[track_caller]
    pub fn check_by_key<K: Ord, M: Clone + Eq + Hash + Debug>(
        &self,
        key: impl Fn(&Op) -> K,
        model: M,
        apply: impl Fn(&mut M, &Op) -> Output,
    ) -> Result<(), String> {
        let (record, mut by_key) = (self.0.lock().unwrap(), BTreeMap::<K, Vec<_>>::new());
        for entry in record.entries.iter().flatten() {
            by_key.entry(key(&entry.op)).or_default().push(entry);
        }
        let mut unsettled = VecDeque::new();
        for entries in by_key.into_values() {
            let search =
                Search::new(entries.iter().map(|entry| entry.span).collect(), model.clone());
            unsettled.push_back((entries, search, 1 << 10));
        }
        // The keys take turns, so that a hard one cannot hide another that is plainly wrong.
        while let Some((entries, mut search, limit)) = unsettled.pop_front() {
            assert!(
                limit <= MOST_POSITIONS,
                "too many calls overlap: use fewer clients or more keys"
            );
            let fits = |model: &mut M, call: usize| {
                let expected = apply(model, &entries[call].op);
                entries[call].output.as_ref().is_none_or(|output| *output == expected)
            };
            match search.run(limit, fits, |_| true) {
                Some(true) => {}
                Some(false) => return Err(explain(&entries, &search, apply)),
                None => unsettled.push_back((entries, search, 2 * limit)),
            }
        }
        Ok(())
    }
}

fn explain<Op: Debug, Output: Debug, M: Clone + Debug>(
    entries: &[&Entry<Op, Output>],
    Search { spans, furthest, .. }: &Search<M>,
    apply: impl Fn(&mut M, &Op) -> Output,
) -> String {
    let mut text = format!(
        "no order of the calls gives their results. The best explains {} of them, and leaves the \
         model at {:?}. Then:",
        furthest.explained, furthest.model
    );
    for call in furthest.candidates(spans) {
        if let Entry { number, client, op, output: Some(output), .. } = entries[call] {
            let expected = apply(&mut furthest.model.clone(), op);
            text += &format!(
                "\n  call {number}, {client}: {op:?} returned {output:?}, where the model gives \
                 {expected:?}"
            );
        }
    }
    text
}

impl<Op, Output> Call<Op, Output> {
    /// Notes that the call has ended, with `output`.
    pub fn returned(self, output: Output) {
        let record = &mut *self.history.0.lock().unwrap();
        record.clock += 1;
        let entry = record.entries[self.index].as_mut().expect("only its call withdraws an entry");
        (entry.span.end, entry.output) = (Some(record.clock), Some(output));
    }

    /// Takes the call out of the history, because it certainly had no effect.
    pub fn withdraw(self) {
        self.history.0.lock().unwrap().entries[self.index] = None;
    }
}

impl<Op: Debug, Output: Debug + PartialEq> Default for History<Op, Output> {
    fn default() -> Self {
        Self::new()
    }
}

impl<Op, Output> Clone for History<Op, Output> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<Op, Output> Debug for History<Op, Output> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("History").finish_non_exhaustive()
    }
}

impl<Op, Output> Debug for Call<Op, Output> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Call").field(&(self.index + 1)).finish()
    }
}
