//! Stands in for [`std::thread`].
//!
//! A thread that is spawned from an explored thread is explored too.

use std::num::NonZero;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread as real;
pub use std::thread::{Result, Scope, ScopedJoinHandle, ThreadId, panicking};
use std::time::Duration;
use std::{fmt, io};

use super::hook::{Body, Spawned, hook};

/// As [`std::thread::spawn`].
#[track_caller]
pub fn spawn<F, T>(body: F) -> JoinHandle<T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    Builder::new().spawn(body).expect("failed to spawn thread")
}

/// As [`std::thread::scope`], outside an exploration.
///
/// # Panics
///
/// Inside one: explored threads are reused, so safe Rust cannot lend them a borrow.
#[track_caller]
pub fn scope<'env, F, T>(body: F) -> T
where
    F: for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> T,
{
    let explored = hook().is_some();
    assert!(!explored, "scoped threads cannot be explored: use thread::spawn and an Arc");
    real::scope(body)
}

/// As [`std::thread::current`].
#[must_use]
pub fn current() -> Thread {
    let name = hook().map(|hook| hook.name());
    Thread { real: real::current(), explored_name: name }
}

/// As [`std::thread::available_parallelism`]. It is always 2 in an exploration, on every machine.
pub fn available_parallelism() -> io::Result<NonZero<usize>> {
    match hook() {
        Some(_) => Ok(NonZero::<usize>::MIN.saturating_add(1)),
        None => real::available_parallelism(),
    }
}

/// As [`std::thread::yield_now`]. An explored thread lets the others go first; for it to run ahead
/// of them counts as a preemption.
#[track_caller]
pub fn yield_now() {
    match hook() {
        Some(hook) => hook.yield_now(),
        None => real::yield_now(),
    }
}

/// As [`std::thread::sleep`]. An explored thread sleeps in virtual time.
#[track_caller]
pub fn sleep(duration: Duration) {
    let Some(hook) = hook() else { return real::sleep(duration) };
    hook.sleep(duration);
}

/// As [`std::thread::park`].
#[track_caller]
pub fn park() {
    let Some(hook) = hook() else { return real::park() };
    hook.park(None);
}

/// As [`std::thread::park_timeout`].
#[track_caller]
pub fn park_timeout(timeout: Duration) {
    let Some(hook) = hook() else { return real::park_timeout(timeout) };
    hook.park(Some(timeout));
}

/// As [`std::thread::Builder`].
///
/// ```
/// use strandline::explore::thread;
///
/// let worker = thread::Builder::new().name("worker".into()).spawn(|| 7)?;
/// assert_eq!(worker.thread().name(), Some("worker"));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "no thread starts until `spawn`"]
pub struct Builder {
    real: real::Builder,
    name: Option<String>,
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

impl Builder {
    /// The settings of an unnamed thread.
    pub fn new() -> Self {
        Self { real: real::Builder::new(), name: None }
    }

    /// Names the thread, and its column in a failure's table.
    pub fn name(self, name: String) -> Self {
        Self { real: self.real.name(name.clone()), name: Some(name) }
    }

    /// Sets the size of the stack. An explored thread has the default size regardless.
    pub fn stack_size(self, bytes: usize) -> Self {
        Self { real: self.real.stack_size(bytes), ..self }
    }

    /// As [`std::thread::Builder::spawn`].
    #[track_caller]
    pub fn spawn<F, T>(self, body: F) -> io::Result<JoinHandle<T>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let result = Arc::new(Mutex::new(None));
        let theirs = Arc::clone(&result);
        let (thread, inner) = self.start(Box::new(move || {
            let value = body();
            *theirs.lock().unwrap_or_else(PoisonError::into_inner) = Some(value);
        }))?;
        Ok(JoinHandle { thread, inner, result })
    }

    /// The part of `spawn` that is built once, and not for every closure.
    #[track_caller]
    fn start(self, body: Body) -> io::Result<(Thread, Inner)> {
        let Some(hook) = hook() else {
            let handle = self.real.spawn(body)?;
            let thread = Thread { real: handle.thread().clone(), explored_name: None };
            return Ok((thread, Inner::Real(handle)));
        };
        let spawned = hook.spawn(self.name.clone(), body)?;
        let thread = Thread { real: spawned.thread.clone(), explored_name: Some(self.name) };
        Ok((thread, Inner::Explored(spawned)))
    }
}

/// As [`std::thread::JoinHandle`].
///
/// ```
/// use strandline::explore::{self, thread};
///
/// explore::check(|| assert_eq!(thread::spawn(|| 7).join().unwrap(), 7));
/// ```
pub struct JoinHandle<T> {
    thread: Thread,
    inner: Inner,
    result: Arc<Mutex<Option<T>>>,
}

enum Inner {
    Real(real::JoinHandle<()>),
    Explored(Spawned),
}

impl Inner {
    #[track_caller]
    fn join(self) -> Result<()> {
        match (self, hook()) {
            (Self::Real(handle), _) => handle.join(),
            (Self::Explored(spawned), Some(hook)) => hook.join(&spawned),
            (Self::Explored(spawned), None) => spawned.take_outcome(),
        }
    }

    #[track_caller]
    fn is_finished(&self) -> bool {
        match (self, hook()) {
            (Self::Real(handle), _) => handle.is_finished(),
            (Self::Explored(spawned), Some(hook)) => hook.is_finished(spawned),
            (Self::Explored(spawned), None) => spawned.has_outcome(),
        }
    }
}

impl<T> JoinHandle<T> {
    /// As [`std::thread::JoinHandle::join`].
    #[track_caller]
    pub fn join(self) -> Result<T> {
        self.inner.join()?;
        let result = self.result.lock().unwrap_or_else(PoisonError::into_inner).take();
        Ok(result.expect("a thread that did not panic has left its result"))
    }

    /// As [`std::thread::JoinHandle::is_finished`].
    #[track_caller]
    pub fn is_finished(&self) -> bool {
        self.inner.is_finished()
    }

    /// The thread that this handle joins.
    #[must_use]
    pub fn thread(&self) -> &Thread {
        &self.thread
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle").finish_non_exhaustive()
    }
}

/// As [`std::thread::Thread`].
///
/// ```
/// use strandline::explore::{self, thread};
///
/// explore::check(|| {
///     let parker = thread::spawn(thread::park);
///     parker.thread().unpark();
///     parker.join().unwrap();
/// });
/// ```
#[derive(Clone, Debug)]
pub struct Thread {
    real: real::Thread,
    /// For an explored thread, which may or may not have a name, and whose carrier has another.
    explored_name: Option<Option<String>>,
}

impl Thread {
    /// Tells this thread from the others in its run.
    #[must_use]
    pub fn id(&self) -> ThreadId {
        self.real.id()
    }

    /// The name that its [`Builder`] gave it.
    #[must_use]
    pub fn name(&self) -> Option<&str> {
        self.explored_name.as_ref().map_or(self.real.name(), Option::as_deref)
    }

    /// As [`std::thread::Thread::unpark`].
    #[track_caller]
    pub fn unpark(&self) {
        let Some(hook) = hook() else { return self.real.unpark() };
        hook.unpark(&self.real);
    }
}
