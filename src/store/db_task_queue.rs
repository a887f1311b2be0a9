//! Background work that survives a crash (chapter 9).
//!
//! Invariant: every accepted task gets exactly one callback, in the order enqueued, and a task
//! whose callback said `Ok` reaches the sink, in this run or in a later one.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::task_workers::{Applier, ApplyStage, Shared};
use super::{DbTaskOptions, StoreError, Task, TaskSink, Wal};
use crate::queue::{Deadline, PushError};
use crate::sync::atomic::{AtomicBool, Ordering::Relaxed};
use crate::sync::thread;

/// How long a drop waits for the flush.
const DROP_TIMEOUT: Duration = Duration::from_secs(5);

/// Takes tasks without waiting, makes them durable, and hands them to a [`TaskSink`].
///
/// All tasks keep the order in which they were enqueued, and so those of each key do. Dropping a
/// running queue is a [`stop`](Self::stop) with a timeout of 5 s.
///
/// ```
/// use std::{io, sync::mpsc, time::Duration};
/// use strandline::store::{DbTaskOptions, DbTaskQueue, Task, TaskSink};
///
/// struct Print;
///
/// impl TaskSink for Print {
///     fn apply(&mut self, sequence: u64, task: &Task) -> io::Result<()> {
///         println!("task {sequence} is about {}", task.key());
///         Ok(())
///     }
///
///     fn checkpoint(&mut self, _through: u64) -> io::Result<()> {
///         Ok(())
///     }
/// }
///
/// # let folder = std::env::temp_dir().join(format!("db-task-queue-{}", std::process::id()));
/// let queue = DbTaskQueue::open(&folder, Print, DbTaskOptions::new())?;
/// let (sender, durable) = mpsc::channel();
/// queue.enqueue(Task::new("ada", "connect"), move |outcome| sender.send(outcome).unwrap())?;
/// assert_eq!(durable.recv()??, 1);
/// queue.stop(Duration::from_secs(60))?;
/// # std::fs::remove_dir_all(folder)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct DbTaskQueue {
    shared: Arc<Shared>,
    path: PathBuf,
    replayed: u64,
    torn_bytes: u64,
    /// Relaxed is enough: only `drop` reads it, and that has the queue to itself.
    stopped: AtomicBool,
}

impl DbTaskQueue {
    /// Opens the log `tasks.wal` in `folder`, creating both if need be.
    ///
    /// Before this returns, the sink is restored and has applied every unfinished task, on the
    /// calling thread. A folder that another queue has open is [`StoreError::InUse`].
    pub fn open(
        folder: impl AsRef<Path>,
        sink: impl TaskSink,
        options: DbTaskOptions,
    ) -> Result<Self, StoreError> {
        let folder = folder.as_ref();
        let path = folder.join("tasks.wal");
        let (mut wal, recovery) = Wal::open(&path).map_err(|error| match error {
            StoreError::InUse { .. } => StoreError::InUse { path: folder.into() },
            other => other,
        })?;
        let mut applier = Applier::new(Box::new(sink), &options);
        let replayed = applier.replay(&mut wal, &recovery, &path)?;
        let no_thread = |cause| StoreError::io("start a thread for", &path, cause);
        let apply = ApplyStage::start(applier, wal, options.capacity).map_err(no_thread)?;
        let shared = Arc::new(Shared::new(options));
        let theirs = Arc::clone(&shared);
        let writing = thread::Builder::new().name("store-write".into());
        writing.spawn(move || theirs.run(apply)).map_err(no_thread)?;
        let (torn_bytes, stopped) = (recovery.torn_bytes(), AtomicBool::new(false));
        Ok(Self { shared, path, replayed, torn_bytes, stopped })
    }

    /// Queues `task` without waiting for the disk, or hands it back: `Full` at the capacity, and
    /// `ShutDown` after a stop or a [`failure`](Self::failure). Then `on_durable` is never called.
    ///
    /// Otherwise `on_durable` gets the task's sequence number once it is durable, or the reason
    /// why it may not be. Callbacks run in order on the thread that writes, so keep them short.
    pub fn enqueue(
        &self,
        task: Task,
        on_durable: impl FnOnce(Result<u64, StoreError>) + Send + 'static,
    ) -> Result<(), PushError<Task>> {
        let pushed = self.shared.to_write.try_push((Some(task), Box::new(on_durable)));
        pushed.map_err(|refused| refused.map(|(task, _)| task.expect("it was pushed with one")))
    }

    /// Calls `on_durable` once every task enqueued so far is durable, after their callbacks. It
    /// writes nothing, and is refused or told of a failure as a task would be.
    ///
    /// An answer that reveals the effect of such a task should wait here, or a crash could undo
    /// what somebody has been told.
    pub fn barrier(
        &self,
        on_durable: impl FnOnce(Result<(), StoreError>) + Send + 'static,
    ) -> Result<(), PushError<()>> {
        let callback = move |outcome: Result<u64, _>| on_durable(outcome.map(drop));
        self.shared.to_write.try_push((None, Box::new(callback))).map_err(|e| e.map(drop))
    }

    /// Refuses new tasks, and waits until the accepted ones are written, applied and checkpointed.
    ///
    /// `Ok` means that all of them were, and that the folder is free. After `timeout`, or at once
    /// if called from a callback or the sink, it returns [`StoreError::Unflushed`] and the work
    /// goes on in the background. If the queue has failed, it returns that failure.
    pub fn stop(&self, timeout: Duration) -> Result<(), StoreError> {
        self.stopped.store(true, Relaxed);
        self.shared.to_write.shutdown();
        let deadline = Deadline::after(timeout);
        let mut status = self.shared.status.lock().unwrap();
        let may_wait = !status.threads.contains(&thread::current().id());
        while may_wait && !status.finished && !deadline.has_passed() {
            status = deadline.wait(&self.shared.finished, status);
        }
        match &status.failure {
            Some(failure) => Err(failure.clone()),
            None if status.finished => Ok(()),
            None => Err(StoreError::Unflushed),
        }
    }

    /// The failure of the log or the sink that stopped the queue, if there has been one.
    pub fn failure(&self) -> Option<StoreError> {
        self.shared.status.lock().unwrap().failure.clone()
    }

    /// How many unfinished tasks [`open`](Self::open) replayed.
    pub fn replayed(&self) -> u64 {
        self.replayed
    }

    /// The length of the torn tail that [`open`](Self::open) cut off the log, or 0.
    pub fn torn_bytes(&self) -> u64 {
        self.torn_bytes
    }
}

impl Drop for DbTaskQueue {
    fn drop(&mut self) {
        // Whoever stopped the queue has already chosen how long to wait.
        if !self.stopped.load(Relaxed) {
            let _ = self.stop(DROP_TIMEOUT);
        }
    }
}

impl fmt::Debug for DbTaskQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DbTaskQueue").field("path", &self.path).finish_non_exhaustive()
    }
}
