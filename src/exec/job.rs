//! Jobs with their types erased, so that one queue can hold any of them (chapters 3 and 4).

use std::any::Any;

/// A boxed closure that any thread may run, once.
///
/// ```
/// let job: strandline::exec::Job = Box::new(|| println!("saved"));
/// std::thread::spawn(job).join().unwrap();
/// ```
pub type Job = Box<dyn FnOnce() + Send>;

/// A job that can come out of its box again, so that a refusal hands back what was given.
pub(super) trait Runnable: Any + Send {
    fn run(self: Box<Self>);
}

impl<F: FnOnce() + Send + 'static> Runnable for F {
    fn run(self: Box<Self>) {
        self();
    }
}

/// Undoes `Box::new` on a `T`.
pub(super) fn unbox<T: Runnable>(task: Box<dyn Runnable>) -> T {
    let task: Box<dyn Any> = task;
    *task.downcast().expect("a queue hands back the task that it was given")
}
