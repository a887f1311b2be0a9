//! One run of a scenario under the explorer, and the verdict on its results (chapter 2).
//!
//! Invariant: a call that is recorded as ended before another started also happens before it, as it
//! would if its caller had told the other. So a stale load is never blamed for a missed call.

use std::hash::Hash;
use std::sync::{Arc, Mutex};

use super::linearize::{Search, Span};
use super::operation::Operation;
use super::scenario::Scenario;
use crate::explore::{settle, synchronize, thread};

/// How the message of a failed verdict begins.
pub(super) const VERDICT: &str = "no order of these calls explains them";

pub(super) type Action<S> = Arc<dyn Fn(&S) + Send + Sync>;

/// A type under test, and its model.
pub(super) struct Subject<S, M> {
    pub new: Box<dyn Fn() -> S + Send + Sync>,
    pub model: M,
    pub operations: Vec<Operation<S, M>>,
    /// Ends every wait, so that the threads can be joined.
    pub release: Action<S>,
}

/// The calls of one run. Each start and end is a `synchronize` step, so that even calls which touch
/// nothing in common are tried in both orders.
#[derive(Default)]
struct Record {
    entries: Vec<Entry>,
    clock: u64,
    /// The verdict is in, and threads are to make no more calls.
    is_over: bool,
}

struct Entry {
    /// 0 is the main thread.
    thread: usize,
    operation: usize,
    span: Span,
    result: Option<String>,
}

struct Run<S, M> {
    subject: Arc<Subject<S, M>>,
    value: S,
    record: Mutex<Record>,
}

/// Makes the calls of `scenario` on a new value.
///
/// # Panics
///
/// If no order of the calls explains their results.
pub(super) fn run<S, M>(subject: &Arc<Subject<S, M>>, scenario: &Scenario)
where
    S: Send + Sync + 'static,
    M: Clone + Eq + Hash + Send + Sync + 'static,
{
    let (value, record) = ((subject.new)(), Mutex::default());
    let run = Arc::new(Run { subject: subject.clone(), value, record });
    run.call_all(0, &scenario.before);
    let start = |(calls, number): (&Vec<usize>, usize)| {
        let (run, calls) = (Arc::clone(&run), calls.clone());
        thread::spawn(move || run.call_all(number, &calls))
    };
    let threads: Vec<_> = scenario.threads.iter().zip(1..).map(start).collect();
    settle();
    if run.record.lock().unwrap().entries.iter().all(|entry| entry.result.is_some()) {
        run.call_all(0, &scenario.after);
    }
    let record = std::mem::replace(&mut *run.record.lock().unwrap(), Record::over());
    if let Err(why) = judge(subject, &record.entries) {
        panic!("{why}\n\n{}", table(subject, &record.entries));
    }
    if record.entries.iter().any(|entry| entry.result.is_none()) {
        (subject.release)(&run.value);
    }
    threads.into_iter().for_each(|thread| thread.join().expect("a panic ends the exploration"));
}

impl<S, M> Run<S, M> {
    fn call_all(&self, thread: usize, calls: &[usize]) {
        for &index in calls {
            let operation = &self.subject.operations[index];
            synchronize(operation.method);
            let Some(entry) = self.record.lock().unwrap().start(thread, index) else { return };
            let result = (operation.on_subject)(&self.value);
            synchronize("it returns");
            self.record.lock().unwrap().end(entry, result);
        }
    }
}

impl Record {
    fn over() -> Self {
        Self { is_over: true, ..Self::default() }
    }

    fn start(&mut self, thread: usize, operation: usize) -> Option<usize> {
        self.clock += 1;
        let span = Span { start: self.clock, end: None };
        self.entries.push(Entry { thread, operation, span, result: None });
        (!self.is_over).then_some(self.entries.len() - 1)
    }

    fn end(&mut self, index: usize, result: String) {
        self.clock += 1;
        if !self.is_over {
            (self.entries[index].span.end, self.entries[index].result) =
                (Some(self.clock), Some(result));
        }
    }
}

/// Looks for an order of the calls that returned, after which all others have to wait.
fn judge<S, M: Clone + Eq + Hash>(subject: &Subject<S, M>, all: &[Entry]) -> Result<(), String> {
    let operation = |entry: &Entry| &subject.operations[entry.operation];
    let overlaps_another = |entry: &Entry| {
        let is_before = |a: &Entry, b: &Entry| a.span.end.is_some_and(|end| end < b.span.start);
        all.iter().filter(|other| !is_before(other, entry) && !is_before(entry, other)).count() > 1
    };
    let is_excused = |entry: &Entry| {
        let excuse = operation(entry).excuse.zip(entry.result.as_ref());
        excuse.is_some_and(|(excuse, result)| result.starts_with(excuse)) && overlaps_another(entry)
    };
    let (ended, waiting): (Vec<&Entry>, Vec<&Entry>) =
        all.iter().filter(|entry| !is_excused(entry)).partition(|entry| entry.result.is_some());
    let spans: Vec<Span> = ended.iter().map(|entry| entry.span).collect();
    let expected = |model: &mut M, entry: &Entry| {
        (!operation(entry).must_wait(model)).then(|| (operation(entry).on_model)(model))
    };
    let fits = |model: &mut M, call: usize| expected(model, ended[call]) == ended[call].result;
    let is_end = |model: &M| waiting.iter().all(|entry| operation(entry).must_wait(model));
    let mut search = Search::new(spans, subject.model.clone());
    if search.run(usize::MAX, fits, is_end) == Some(true) {
        return Ok(());
    }
    let Search { spans, furthest: halt, .. } = search;

    // The call that the best order could not get past, or else one that should not be waiting.
    let is_stranded = |entry: &&&Entry| !operation(entry).must_wait(&halt.model);
    let stuck = halt.candidates(&spans).into_iter().map(|call| &ended[call]);
    let culprit =
        stuck.chain(waiting.iter().filter(is_stranded)).next().expect("some call is wrong");
    let got =
        culprit.result.as_ref().map_or("never returned".into(), |it| format!("returned {it}"));
    let wanted = expected(&mut halt.model.clone(), culprit);
    let wanted = wanted.map_or("waits".into(), |result| format!("returns {result}"));
    let name = &operation(culprit).name;
    Err(format!("{VERDICT}: {name} {got}, where the model {wanted}"))
}

/// A line for each call, with a bar that shows when it was under way.
fn table<S, M>(subject: &Subject<S, M>, entries: &[Entry]) -> String {
    let (last, is_concurrent) = (2 * entries.len() as u64, entries.iter().any(|it| it.thread > 1));
    let line = |Entry { thread, operation, span, result }: &Entry| {
        let (name, result) = (&subject.operations[*operation].name, result.as_deref());
        let call = format!("{name} -> {}", result.unwrap_or("(still waiting)"));
        let who = if *thread == 0 { "main".to_owned() } else { format!("thread {thread}") };
        let is_under_way = |time| span.start <= time && time <= span.end.unwrap_or(last);
        let bar: String =
            (1..=last).map(|time| if is_under_way(time) { '=' } else { ' ' }).collect();
        if is_concurrent { format!("  {who:<8} |{bar}| {call}\n") } else { format!("  {call}\n") }
    };
    entries.iter().map(line).collect()
}
