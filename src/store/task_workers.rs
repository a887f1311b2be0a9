//! The two threads of a durable task queue (chapter 9).
//!
//! One writes tasks to the log and acknowledges them. The other is the worker of a dispatcher, and
//! feeds the sink. They are two so that a slow checkpoint does not delay acknowledgements.
//!
//! Invariant: a task reaches the sink only after it is durable in the log, and leaves the log only
//! after it is durable in the sink.

use std::path::Path;
use std::sync::Arc;
use std::{io, iter, mem};

use super::format::RECORD_HEADER;
use super::{DbTaskOptions, Recovery, StoreError, Task, TaskSink, Wal};
use crate::PanicHook;
use crate::exec::KeyedDispatcher;
use crate::queue::{Backpressure, ExecutionQueue, QueueOptions};
use crate::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use crate::sync::thread::{self, ThreadId};
use crate::sync::{Condvar, Mutex};

/// The most tasks that share a sync, so that steady producers cannot keep a batch open for ever.
const MAX_BATCH: usize = 4096;

pub(super) type Callback = Box<dyn FnOnce(Result<u64, StoreError>) + Send>;

pub(super) struct Shared {
    /// An entry with no task is a barrier.
    pub(super) to_write: ExecutionQueue<(Option<Task>, Callback)>,
    pub(super) status: Mutex<Status>,
    pub(super) finished: Condvar,
    /// The log space taken by tasks that the sink has yet to get. Relaxed is enough: it only decides
    /// when compacting pays.
    backlog_bytes: AtomicUsize,
    options: DbTaskOptions,
}

#[derive(Default)]
pub(super) struct Status {
    pub(super) failure: Option<StoreError>,
    /// Nothing more will be written, and the folder is free.
    pub(super) finished: bool,
    /// The queue's own threads, on which a stop must not wait.
    pub(super) threads: Vec<ThreadId>,
}

impl Shared {
    pub(super) fn new(options: DbTaskOptions) -> Self {
        Self {
            to_write: ExecutionQueue::new(QueueOptions::bounded(options.capacity)),
            status: Mutex::new(Status::default()),
            finished: Condvar::new(),
            backlog_bytes: AtomicUsize::new(0),
            options,
        }
    }

    /// The life of the writing thread.
    pub(super) fn run(self: &Arc<Self>, apply: ApplyStage) {
        self.register_thread();
        self.dispatch(&apply, |shared, _, _| {
            shared.register_thread();
            Ok(())
        });
        self.write_tasks(&apply);
        self.dispatch(&apply, |_, applier, wal| applier.checkpoint(wal, 0));
        apply.dispatcher.shutdown();
        // Release the folder first, so that it can be opened as soon as `stop` returns.
        drop(apply.wal);
        self.options.panic_hook.catch(|| drop(apply.applier));
        self.status.lock().unwrap().finished = true;
        self.finished.notify_all();
    }

    /// One sync for all the tasks that arrived during the previous one.
    fn write_tasks(self: &Arc<Self>, apply: &ApplyStage) {
        let wal = &apply.wal;
        let stage = |task: &Option<Task>| task.as_ref().map_or(Ok(0), |t| wal.stage(&t.encode()));
        while let Ok(first) = self.to_write.pop() {
            let others = iter::from_fn(|| self.to_write.try_pop().ok());
            let batch: Vec<_> = (iter::once(first).chain(others).take(MAX_BATCH))
                .map(|(task, callback)| (stage(&task), task, callback))
                .collect();
            let committed = wal.commit();
            if let Err(error) = &committed {
                self.fail(error);
            }
            let mut durable = Vec::with_capacity(batch.len());
            for (staged, task, callback) in batch {
                let outcome = staged.and_then(|sequence| committed.clone().map(|()| sequence));
                if let (Ok(sequence), Some(task)) = (&outcome, task) {
                    durable.push((*sequence, task));
                }
                self.options.panic_hook.catch(|| callback(outcome));
            }
            let bytes = durable.iter().map(|(_, task)| log_space(task)).sum();
            self.backlog_bytes.fetch_add(bytes, Relaxed);
            for (sequence, task) in durable {
                self.dispatch(apply, move |shared, applier, wal| {
                    let bytes = log_space(&task);
                    let backlog = shared.backlog_bytes.fetch_sub(bytes, Relaxed) - bytes;
                    applier.apply(sequence, &task, wal, backlog)
                });
            }
        }
    }

    /// Has `work` done on the dispatcher's worker, unless the sink has failed. The tasks are then
    /// in the log for the next start.
    fn dispatch(
        self: &Arc<Self>,
        apply: &ApplyStage,
        work: impl FnOnce(&Self, &mut Applier, &Wal) -> Result<(), StoreError> + Send + 'static,
    ) {
        let (shared, applier, wal) = (self.clone(), apply.applier.clone(), apply.wal.clone());
        let job = move || {
            let mut applier = applier.lock().unwrap();
            if !applier.has_failed
                && let Err(error) = work(&shared, &mut applier, &wal)
            {
                applier.has_failed = true;
                shared.fail(&error);
            }
        };
        // All jobs have one key, since the sink must get the tasks in the order of the log.
        apply.dispatcher.dispatch(0, job).expect("only this thread shuts the dispatcher down");
    }

    fn register_thread(&self) {
        self.status.lock().unwrap().threads.push(thread::current().id());
    }

    /// Refuses new tasks, and reports the first failure.
    fn fail(&self, error: &StoreError) {
        let mut status = self.status.lock().unwrap();
        if status.failure.is_none() {
            status.failure = Some(error.clone());
            // Under the lock, so that whoever sees the failure is refused, and the other way round.
            self.to_write.shutdown();
            drop(status);
            self.options.panic_hook.catch(|| (self.options.on_failure)(error));
        }
    }
}

/// What the writing thread hands durable tasks to.
pub(super) struct ApplyStage {
    dispatcher: KeyedDispatcher,
    applier: Arc<Mutex<Applier>>,
    wal: Arc<Wal>,
}

impl ApplyStage {
    pub(super) fn start(applier: Applier, wal: Wal, capacity: usize) -> io::Result<Self> {
        // A slow sink holds the writer up, which fills `to_write`, which refuses new tasks.
        let queue =
            QueueOptions::bounded(capacity).when_full(Backpressure::Block { timeout: None });
        let builder = KeyedDispatcher::builder().workers(1).name("store-apply").queue(queue);
        let (applier, wal) = (Arc::new(Mutex::new(applier)), Arc::new(wal));
        Ok(Self { dispatcher: builder.start()?, applier, wal })
    }
}

/// The sink, and how far it has got.
pub(super) struct Applier {
    sink: Box<dyn TaskSink>,
    panic_hook: PanicHook,
    checkpoint_bytes: usize,
    /// The last task applied.
    applied: u64,
    /// The log space taken by tasks applied since the last checkpoint.
    unsaved_bytes: usize,
    /// The log space taken by tasks that a checkpoint covers, which compacting would free.
    saved_bytes: usize,
    has_failed: bool,
}

impl Applier {
    pub(super) fn new(sink: Box<dyn TaskSink>, options: &DbTaskOptions) -> Self {
        Self {
            sink,
            panic_hook: options.panic_hook.clone(),
            checkpoint_bytes: options.checkpoint_bytes,
            applied: 0,
            unsaved_bytes: 0,
            saved_bytes: 0,
            has_failed: false,
        }
    }

    /// Brings the sink up to the end of the log. Returns how many tasks that took.
    pub(super) fn replay(
        &mut self,
        wal: &mut Wal,
        recovery: &Recovery,
        path: &Path,
    ) -> Result<u64, StoreError> {
        let forgotten = recovery.first - 1;
        let restored = self.call(|sink| sink.restore())?.unwrap_or(forgotten);
        if restored < forgotten {
            return Err(sink_error(format!(
                "its checkpoint ends at task {restored}, but {} starts at task {}: the checkpoint \
                 is missing or out of date",
                path.display(),
                recovery.first
            )));
        }
        if restored > recovery.last() {
            // The log was lost and the checkpoint kept. New tasks must not pass for old ones.
            wal.restart_after(restored)?;
        }
        self.applied = restored;
        for ((sequence, record), place) in recovery.records().zip(&recovery.payloads) {
            if sequence > restored {
                let offset = (place.start - RECORD_HEADER) as u64;
                let task = Task::decode(record)
                    .ok_or_else(|| StoreError::Damaged { path: path.into(), offset })?;
                self.apply_one(sequence, &task)?;
            }
        }
        self.checkpoint(wal, 0)?;
        Ok(self.applied - restored)
    }

    fn apply(
        &mut self,
        sequence: u64,
        task: &Task,
        wal: &Wal,
        backlog: usize,
    ) -> Result<(), StoreError> {
        self.apply_one(sequence, task)?;
        if self.unsaved_bytes < self.checkpoint_bytes {
            return Ok(());
        }
        self.checkpoint(wal, backlog)
    }

    fn apply_one(&mut self, sequence: u64, task: &Task) -> Result<(), StoreError> {
        self.call(|sink| sink.apply(sequence, task))?;
        self.applied = sequence;
        self.unsaved_bytes += log_space(task);
        Ok(())
    }

    /// `backlog` is the log space taken by the tasks after the last one applied.
    fn checkpoint(&mut self, wal: &Wal, backlog: usize) -> Result<(), StoreError> {
        if self.unsaved_bytes == 0 {
            return Ok(());
        }
        // ANCHOR: checkpoint
        let through = self.applied;
        // In this order, a crash between the two leaves a task in both places, never in neither.
        self.call(|sink| sink.checkpoint(through))?;
        self.saved_bytes += mem::take(&mut self.unsaved_bytes);
        // Compacting copies the backlog. Wait until it frees as much as it copies, or a long
        // backlog would be copied again at every checkpoint.
        if self.saved_bytes < backlog {
            return Ok(());
        }
        self.saved_bytes = 0;
        wal.compact(through)
        // ANCHOR_END: checkpoint
    }

    fn call<R>(
        &mut self,
        method: impl FnOnce(&mut dyn TaskSink) -> io::Result<R>,
    ) -> Result<R, StoreError> {
        match self.panic_hook.catch(|| method(&mut *self.sink)) {
            Some(outcome) => outcome.map_err(|cause| StoreError::Sink(Arc::new(cause))),
            None => Err(sink_error("it panicked".into())),
        }
    }
}

fn log_space(task: &Task) -> usize {
    RECORD_HEADER + task.encoded_length()
}

fn sink_error(message: String) -> StoreError {
    StoreError::Sink(Arc::new(io::Error::other(message)))
}
