//! Checkpoint 4: order for each key, keys that crowd one worker, and a race with shutdown.

#[path = "../checkpoint.rs"]
mod checkpoint;
mod flag_worker;
#[path = "../threaded_chat.rs"]
mod threaded_chat;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::{io, thread};

use checkpoint::{Checkpoint, commas, heading};
use strandline::exec::{DispatcherStats, Job, JobQueue, KeyedDispatcher, OrderedTaskQueue};
use strandline::explore::Explorer;
use strandline::queue::{Backpressure, ExecutionQueue, QueueOptions};
use threaded_chat::{Client, Event, Server};

const WORKERS: usize = 4;
const PLAYERS: u64 = 8;

fn main() -> io::Result<()> {
    let checkpoint = Checkpoint::start_with_server("Chapter 4: the keyed dispatcher");

    heading("Saves for 8 players on 4 workers");
    order_of_saves(checkpoint.size(1_000_000, 2_000))?;

    heading("The busiest of 4 workers' share of the jobs");
    strided_keys(checkpoint.size(10_000, 400))?;

    heading("Dispatch racing shutdown");
    race_with_shutdown(checkpoint.size(200, 5))?;

    heading("The chat, with its writes on workers");
    let server = Server::start(chat()?)?;
    let heard = server.converse(8, checkpoint.size(500, 20))?;
    println!("8 guests heard {} lines between them, all in one order", commas(heard));
    server.finish(checkpoint.serves());
    Ok(())
}

fn pool() -> io::Result<KeyedDispatcher> {
    KeyedDispatcher::builder().workers(WORKERS).start()
}

fn order_of_saves(saves: u64) -> io::Result<()> {
    let stale = count_stale_saves(saves, |jobs| {
        // ANCHOR: shared
        let queue = ExecutionQueue::<Job>::default();
        thread::scope(|threads| {
            for _ in 0..WORKERS {
                threads.spawn(|| {
                    while let Ok(job) = queue.pop() {
                        job();
                    }
                });
            }
            jobs.for_each(|(_player, job)| queue.push(job).unwrap());
            queue.shutdown();
        });
        // ANCHOR_END: shared
    });
    println!("one shared queue  {stale:>6} of {} overwrote a newer save", commas(saves));

    let pool = pool()?;
    let stale = count_stale_saves(saves, |jobs| {
        // ANCHOR: keyed
        jobs.for_each(|(player, job)| pool.dispatch(player, job).unwrap());
        pool.shutdown();
        // ANCHOR_END: keyed
    });
    println!("a queue for each  {stale:>6} of {} overwrote a newer save", commas(saves));
    assert_eq!((stale, pool.stats().completed), (0, saves));
    Ok(())
}

/// Has `run` run numbered saves, and counts those that found a later one already written.
fn count_stale_saves(saves: u64, run: impl FnOnce(&mut dyn Iterator<Item = (u64, Job)>)) -> u64 {
    static SAVED: [AtomicU64; PLAYERS as usize] = [const { AtomicU64::new(0) }; PLAYERS as usize];
    static STALE: AtomicU64 = AtomicU64::new(0);
    SAVED.iter().for_each(|saved| saved.store(0, Relaxed));
    run(&mut (0..saves).map(|number| {
        let player = number % PLAYERS;
        let save = move || {
            if SAVED[player as usize].swap(number, Relaxed) > number {
                STALE.fetch_add(1, Relaxed);
            }
        };
        (player, Box::new(save) as Job)
    }));
    STALE.swap(0, Relaxed)
}

fn strided_keys(jobs: u64) -> io::Result<()> {
    let busiest = |workers: Vec<DispatcherStats>| {
        let counts = || workers.iter().map(|worker| worker.completed);
        assert_eq!(counts().sum::<u64>(), jobs);
        100.0 * counts().max().unwrap_or(0) as f64 / jobs as f64
    };
    println!("keys              key % 4   hashed");
    for stride in [1, 2, 3, 10, 16, 1000, 0] {
        let (plain, hashed) = (pool()?, OrderedTaskQueue::new(pool()?));
        for key in (0..jobs).map(|index| index * stride) {
            plain.dispatch(key, || ()).unwrap();
            hashed.push(&key, || ()).unwrap();
        }
        plain.shutdown();
        hashed.shutdown();
        let keys = format!("0, {stride}, {} ...", 2 * stride);
        let [plain, hashed] = [plain.stats_per_worker(), hashed.stats_per_worker()].map(busiest);
        println!("{keys:<18} {plain:>5.1}%   {hashed:>5.1}%");
    }
    Ok(())
}

fn race_with_shutdown(rounds: u64) -> io::Result<()> {
    let queue = QueueOptions::bounded(64).when_full(Backpressure::Block { timeout: None });
    let (mut accepted, mut ran) = (0, 0);
    for _ in 0..rounds {
        let pool = KeyedDispatcher::builder().workers(1).queue(queue).start()?;
        let (report, reports) = mpsc::channel();
        thread::scope(|threads| {
            threads.spawn(|| {
                let job = |report: mpsc::Sender<()>| move || report.send(()).unwrap();
                accepted +=
                    (0..).map_while(|key| pool.dispatch(key, job(report.clone())).ok()).count();
            });
            // Shut down once the producer is in full flow.
            ran += reports.iter().take(1).count();
            pool.shutdown();
        });
        ran += reports.try_iter().count();
    }
    println!("KeyedDispatcher, {rounds} races: {} accepted, {} ran", commas(accepted), commas(ran));
    assert_eq!(accepted, ran);

    let verdict = Explorer::new().run(flag_worker::dispatch_races_shutdown);
    println!("check, then push: {}", verdict.expect_err("the explorer finds the race every time"));
    Ok(())
}

/// The room still decides the order of the lines. Workers do the writing, keyed by receiver.
fn chat() -> io::Result<impl Fn(Event)> {
    let queue = QueueOptions::bounded(1024).when_full(Backpressure::Block { timeout: None });
    let writers = KeyedDispatcher::builder().name("writer").queue(queue).start()?;
    let room = JobQueue::new((BTreeMap::<u64, Client>::new(), writers));
    Ok(move |event| {
        room.push(|(members, writers)| {
            let send = |to: &Client, line: Arc<str>| {
                let to = to.clone();
                writers.dispatch(to.id(), move || to.send(&line)).unwrap();
            };
            match event {
                Event::Joined(client) => {
                    send(&client, format!("welcome {client}").into());
                    members.insert(client.id(), client);
                }
                Event::Said(client, text) => {
                    let line = Arc::from(format!("{client}: {text}"));
                    members.values().for_each(|member| send(member, Arc::clone(&line)));
                }
                Event::Left(client) => drop(members.remove(&client.id())),
            }
        });
    })
}
