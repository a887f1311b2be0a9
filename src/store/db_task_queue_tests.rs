//! The contract of [`DbTaskQueue`].

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::time::Duration;
use std::{env, io};

use super::fixture::{LOG, SYNC, alone, check, count_syncs, durable_record, inject};
use super::format::{FILE_HEADER, RECORD_HEADER};
use super::scratch::Scratch;
use super::{DbTaskOptions, DbTaskQueue, StoreError, Task, TaskSink, Wal, fs};
use crate::PanicHook;
use crate::explore::thread;
use crate::queue::{Channel, PushError, QueueOptions};
use crate::sim::{Fault, Simulation};

/// A sink that remembers what it was given. Clones are the same database.
#[derive(Clone, Default)]
struct Database(Arc<Mutex<Tables>>);

#[derive(Default)]
struct Tables {
    applied: Vec<(u64, String)>,
    /// The last checkpoint. A restore forgets what was applied after it.
    through: u64,
    checkpoints_fail: bool,
}

impl Database {
    fn tables(&self) -> MutexGuard<'_, Tables> {
        self.0.lock().unwrap()
    }

    fn keys(&self) -> Vec<String> {
        self.tables().applied.iter().map(|(_, key)| key.clone()).collect()
    }
}

impl TaskSink for Database {
    fn restore(&mut self) -> io::Result<Option<u64>> {
        let Tables { applied, through, .. } = &mut *self.tables();
        applied.retain(|(sequence, _)| sequence <= through);
        Ok(Some(*through))
    }

    fn apply(&mut self, sequence: u64, task: &Task) -> io::Result<()> {
        assert_ne!(task.key(), "poison", "on purpose");
        self.tables().applied.push((sequence, task.key().into()));
        Ok(())
    }

    fn checkpoint(&mut self, through: u64) -> io::Result<()> {
        if self.tables().checkpoints_fail {
            return Err(io::Error::other("the database is down"));
        }
        self.tables().through = through;
        Ok(())
    }
}

/// A queue on the simulated disk.
fn start(database: &Database, options: DbTaskOptions) -> DbTaskQueue {
    DbTaskQueue::open("", database.clone(), options).unwrap()
}

fn start_in(folder: &Path, database: &Database) -> DbTaskQueue {
    DbTaskQueue::open(folder, database.clone(), DbTaskOptions::new()).unwrap()
}

/// Enqueues `task`, and waits for its callback.
fn write(queue: &DbTaskQueue, task: Task) -> Result<u64, StoreError> {
    let (tell, told) = Channel::open(QueueOptions::unbounded());
    queue.enqueue(task, move |outcome| tell.send(outcome).unwrap()).unwrap();
    told.recv().unwrap()
}

fn task(key: &str) -> Task {
    Task::new(key, "")
}

#[test]
fn tasks_that_race_a_stop_are_handed_back_or_synced_acknowledged_and_applied_in_order() {
    let scenario = || {
        let database = Database::default();
        let options = DbTaskOptions::new().checkpoint_bytes(0);
        let queue = Arc::new(start(&database, options));
        let acknowledged = Arc::new(Mutex::new(Vec::new()));
        let enqueue = {
            let (queue, acknowledged) = (Arc::clone(&queue), Arc::clone(&acknowledged));
            move |key: &'static str| {
                let acknowledged = Arc::clone(&acknowledged);
                let on_durable = move |outcome: Result<u64, _>| {
                    let record = durable_record(outcome.unwrap());
                    assert_eq!(record, Some(task(key).encode()), "acknowledged before its sync");
                    acknowledged.lock().unwrap().push(key);
                };
                queue.enqueue(task(key), on_durable).is_ok().then_some(key)
            }
        };
        let first = enqueue("a");
        let producer = thread::spawn(move || [first, enqueue("b"), enqueue("c")]);
        queue.stop(Duration::MAX).unwrap();
        let applied = database.keys();
        let accepted: Vec<_> = producer.join().unwrap().into_iter().flatten().collect();
        assert_eq!(applied, accepted);
        assert_eq!(*acknowledged.lock().unwrap(), accepted);
        assert_eq!(database.tables().through, accepted.len() as u64);
        Ok(())
    };
    Simulation::new().without(Fault::ALL).max_runs(150).check(scenario);
}

#[test]
fn a_stalled_disk_fills_the_queue_and_holds_up_neither_enqueue_nor_stop() {
    check(1, 30, || {
        let (database, moment) = (Database::default(), SYNC / 10);
        let queue = start(&database, DbTaskOptions::new().capacity(1));
        let syncs = count_syncs();
        queue.enqueue(task("being written"), drop).unwrap();
        thread::sleep(moment);
        queue.enqueue(task("waiting"), drop).unwrap();
        let refused = queue.enqueue(task("extra"), |_| unreachable!());
        assert!(matches!(refused, Err(PushError::Full(back)) if back == task("extra")));

        assert!(matches!(queue.stop(moment), Err(StoreError::Unflushed)));
        assert_eq!(syncs(), 0, "something waited for the disk");
        queue.stop(Duration::MAX).unwrap();
        assert_eq!(database.keys(), ["being written", "waiting"]);
    });
}

#[test]
fn a_barrier_writes_nothing_and_shares_the_fate_of_the_tasks_before_it() {
    for fails in [false, true] {
        check(2, 40, move || {
            let (queue, (tell, told)) =
                (start(&Database::default(), DbTaskOptions::new()), mpsc::channel());
            (0..2).for_each(|_| inject(Fault::SlowSync));
            if fails {
                inject(Fault::FailedSync);
            }
            let first = tell.clone();
            queue.enqueue(task("a"), move |o| first.send(("task", o.is_ok())).unwrap()).unwrap();
            let queued = queue.barrier(move |o| tell.send(("barrier", o.is_ok())).unwrap());
            // A second sync would end later than this.
            thread::sleep(SYNC + SYNC / 2);
            let told: Vec<_> = told.try_iter().collect();
            let sound = queue.stop(Duration::MAX).is_ok();
            assert_eq!(sound, !fails);
            let expected = [("task", sound), ("barrier", sound)];
            let called = if queued.is_ok() || sound { 2 } else { 1 };
            assert_eq!(told, expected[..called]);
        });
    }
}

#[test]
fn after_a_crash_only_unfinished_tasks_replay_and_in_order() {
    let (folder, database) = (Scratch::new(), Database::default());
    write(&start_in(&folder, &database), task("finished")).unwrap();
    let queue = start_in(&folder, &database);
    database.tables().checkpoints_fail = true;
    assert_eq!(["b", "c"].map(|key| write(&queue, task(key)).unwrap()), [2, 3]);
    assert!(matches!(queue.stop(Duration::MAX), Err(StoreError::Sink(_))));

    database.tables().checkpoints_fail = false;
    fs::File::open_or_create(folder.join(LOG)).unwrap().append(b"torn").unwrap();
    let queue = start_in(&folder, &database);
    assert_eq!((queue.replayed(), queue.torn_bytes()), (2, 4));
    assert_eq!(database.keys(), ["finished", "b", "c"]);
    assert_eq!(write(&queue, task("d")).unwrap(), 4);
}

#[test]
fn a_crash_between_checkpoint_and_compaction_applies_nothing_twice() {
    let (folder, database) = (Scratch::new(), Database::default());
    let queue = start_in(&folder, &database);
    write(&queue, task("a")).unwrap();
    let uncompacted = Scratch::new();
    let log = fs::read(folder.join(LOG)).unwrap();
    fs::File::create(uncompacted.join(LOG)).unwrap().append(&log).unwrap();
    queue.stop(Duration::MAX).unwrap();
    assert_eq!(start_in(&uncompacted, &database).replayed(), 0);
    assert_eq!(database.keys(), ["a"]);
}

#[test]
fn a_lost_checkpoint_is_refused_and_a_lost_log_reuses_no_number() {
    let (folder, database) = (Scratch::new(), Database::default());
    write(&start_in(&folder, &database), task("a")).unwrap();
    let error = DbTaskQueue::open(&*folder, Database::default(), DbTaskOptions::new())
        .unwrap_err()
        .to_string();
    assert!(error.contains("missing or out of date"), "{error}");
    assert_eq!(write(&start_in(&Scratch::new(), &database), task("b")).unwrap(), 2);
}

#[test]
fn a_failed_sync_is_reported_once_and_its_task_never_reaches_the_sink() {
    alone(|| {
        let (database, (report, reports)) = (Database::default(), mpsc::channel());
        let options = DbTaskOptions::new().on_failure(move |e| report.send(e.to_string()).unwrap());
        let queue = start(&database, options);
        write(&queue, task("kept")).unwrap();
        inject(Fault::FailedSync);
        assert!(write(&queue, task("lost")).is_err());
        assert!(queue.failure().is_some());
        assert!(matches!(queue.enqueue(task("late"), drop), Err(PushError::ShutDown(_))));
        let error = queue.stop(Duration::MAX).unwrap_err().to_string();
        assert_eq!(error, "cannot sync tasks.wal: tasks.wal is not on the disk");
        assert_eq!(reports.try_iter().collect::<Vec<_>>(), [error]);
        assert_eq!(database.keys(), ["kept"]);
    });
}

#[test]
fn a_panic_in_a_callback_costs_nothing_and_one_in_the_sink_loses_no_task() {
    let (folder, database, (report, reports)) =
        (Scratch::new(), Database::default(), mpsc::channel());
    let hook = PanicHook::new(move |message| report.send(message.contains("on purpose")).unwrap());
    let queue =
        DbTaskQueue::open(&*folder, database.clone(), DbTaskOptions::new().panic_hook(hook))
            .unwrap();
    queue.enqueue(task("a"), |_| panic!("on purpose")).unwrap();
    assert_eq!(write(&queue, task("poison")).unwrap(), 2);
    assert!(matches!(queue.stop(Duration::MAX), Err(StoreError::Sink(_))));
    assert_eq!(reports.try_iter().collect::<Vec<_>>(), [true, true]);
    assert_eq!(database.keys(), ["a"]);
    assert!(
        Wal::open(folder.join(LOG))
            .unwrap()
            .1
            .records()
            .any(|it| it == (2, &task("poison").encode()))
    );
}

#[test]
fn an_oversized_task_fails_alone() {
    let folder = Scratch::new();
    let queue = start_in(&folder, &Database::default());
    let outcome = write(&queue, Task::new("big", vec![0; super::Wal::MAX_RECORD]));
    assert!(matches!(outcome, Err(StoreError::TooLarge { .. })));
    assert_eq!(write(&queue, task("small")).unwrap(), 1);
}

#[test]
fn a_stop_from_a_callback_returns_and_the_work_still_finishes() {
    let (folder, database) = (Scratch::new(), Database::default());
    let queue = Arc::new(start_in(&folder, &database));
    let (own, (tell, told)) = (Arc::clone(&queue), mpsc::channel());
    queue.enqueue(task("a"), move |_| tell.send(own.stop(Duration::MAX)).unwrap()).unwrap();
    assert!(matches!(told.recv().unwrap(), Err(StoreError::Unflushed)));
    queue.stop(Duration::MAX).unwrap();
    queue.stop(Duration::ZERO).unwrap();
    assert_eq!(database.keys(), ["a"]);
}

#[test]
fn a_folder_in_use_is_named_and_is_free_after_a_stop() {
    let folder = Scratch::new();
    let open = || DbTaskQueue::open(&*folder, Database::default(), DbTaskOptions::new());
    let first = open().unwrap();
    assert_eq!(open().unwrap_err().to_string(), format!("{} is already in use", folder.display()));
    first.stop(Duration::MAX).unwrap();
    open().unwrap();
}

#[test]
fn the_log_stays_small_however_many_tasks_finish() {
    const WINDOW: usize = 100;
    const CHECKPOINT: usize = 8192;

    /// Checks that no task is missed, and measures the log when it is at its largest.
    struct Watchman {
        log: PathBuf,
        applied: u64,
        report: mpsc::Sender<(u64, usize)>,
    }

    impl TaskSink for Watchman {
        fn apply(&mut self, sequence: u64, _: &Task) -> io::Result<()> {
            self.applied += 1;
            assert_eq!(sequence, self.applied);
            Ok(())
        }

        fn checkpoint(&mut self, through: u64) -> io::Result<()> {
            self.report.send((through, fs::read(&self.log)?.len())).map_err(io::Error::other)
        }
    }

    let tasks = if env::var_os("STRANDLINE_FULL").is_some() { 1_000_000 } else { 5_000 };
    let (folder, (report, reports)) = (Scratch::new(), mpsc::channel());
    let options = DbTaskOptions::new().capacity(WINDOW).checkpoint_bytes(CHECKPOINT);
    let queue = DbTaskQueue::open(
        &*folder,
        Watchman { log: folder.join(LOG), applied: 0, report },
        options,
    )
    .unwrap();
    for _ in 0..tasks / WINDOW {
        (1..WINDOW).for_each(|_| queue.enqueue(task("ada"), drop).unwrap());
        write(&queue, task("ada")).unwrap();
    }
    queue.stop(Duration::MAX).unwrap();

    let (checkpoints, sizes): (Vec<_>, Vec<_>) = reports.try_iter().unzip();
    let largest = sizes.into_iter().max().unwrap();
    let unfinished = 3 * WINDOW * (RECORD_HEADER + task("ada").encoded_length());
    assert_eq!(checkpoints.last(), Some(&(tasks as u64)));
    assert!(largest <= CHECKPOINT + unfinished, "the log grew to {largest} bytes");
    assert_eq!(fs::read(folder.join(LOG)).unwrap().len(), FILE_HEADER);
}
