//! One thing that can be asked of a subject, and of its model (chapter 2).

use std::sync::Arc;

/// Gives a result as `Debug` prints it, so that operations may differ in their results' types.
pub(super) type OnSubject<S> = Arc<dyn Fn(&S) -> String + Send + Sync>;
pub(super) type OnModel<M> = Arc<dyn Fn(&mut M) -> String + Send + Sync>;
pub(super) type Condition<M> = Arc<dyn Fn(&M) -> bool + Send + Sync>;

/// A method, with one of its arguments.
pub(super) struct Operation<S, M> {
    /// `push`.
    pub method: &'static str,
    /// `push(1)`.
    pub name: String,
    pub on_subject: OnSubject<S>,
    pub on_model: OnModel<M>,
    /// If it can wait, what it waits for.
    pub is_ready: Option<Condition<M>>,
    /// The beginning of a result that it may give, with no effect, while it overlaps another call.
    pub excuse: Option<&'static str>,
}

impl<S, M> Operation<S, M> {
    pub fn must_wait(&self, model: &M) -> bool {
        self.is_ready.as_ref().is_some_and(|is_ready| !is_ready(model))
    }
}
