//! Checkpoint 7: what it costs threads to count, and a chat server that counts what it does.

#[path = "../checkpoint.rs"]
mod checkpoint;
#[path = "../threaded_chat.rs"]
mod threaded_chat;

use std::hint::black_box;
use std::sync::Barrier;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{io, thread};

use checkpoint::{Checkpoint, commas, heading, time};
use strandline::exec::JobQueue;
use strandline::observe::{CachePadded, Counter, Metrics};
use threaded_chat::{Event, Room, Server};

/// Each figure is the median of this many races.
const RACES: u64 = 5;

fn main() -> io::Result<()> {
    let checkpoint = Checkpoint::start_with_server("Chapter 7: metrics and false sharing");
    let adds = checkpoint.size(2_000_000, 2_000);
    layouts(adds);
    distances(adds);
    with_work_between(adds);
    chat(checkpoint)
}

/// Has `threads` threads call `add` with their own number, `adds` times each and all at once.
/// Returns the nanoseconds that a thread spent on a call.
fn race(threads: usize, adds: u64, add: impl Fn(usize) + Sync) -> f64 {
    let start = Barrier::new(threads);
    let run = |me| {
        start.wait();
        time(|| (0..adds).for_each(|_| add(me))).1
    };
    let once = |_| {
        thread::scope(|scope| {
            let racers: Vec<_> = (0..threads).map(|me| scope.spawn(move || run(me))).collect();
            racers.into_iter().map(|racer| racer.join().unwrap()).sum()
        })
    };
    let mut times: Vec<Duration> = (0..RACES).map(once).collect();
    times.sort();
    times[times.len() / 2].as_nanos() as f64 / (threads as u64 * adds) as f64
}

/// A row of counters, 8 bytes apart, that begins where a cache line does.
#[repr(align(512))]
struct Row([AtomicU64; 64]);

impl Row {
    fn new() -> Self {
        Self([const { AtomicU64::new(0) }; 64])
    }

    fn total(&self) -> u64 {
        self.0.iter().map(|count| count.load(Relaxed)).sum()
    }
}

fn layouts(adds: u64) {
    heading("Nanoseconds for one add, by where the counts are kept");
    println!("{:28}{:>9}{:>11}", "", "1 thread", "2 threads");
    let report = |name: &str, add: &(dyn Fn(usize) + Sync)| {
        println!("{name:28}{:9.1}{:11.1}", race(1, adds, add), race(2, adds, add));
    };
    // ANCHOR: layouts
    let shared = AtomicU64::new(0);
    report("one atomic for all", &|_| _ = shared.fetch_add(1, Relaxed));

    let packed = Row::new();
    report("one each, side by side", &|me| _ = packed.0[me].fetch_add(1, Relaxed));
    // ANCHOR_END: layouts

    // ANCHOR: padded
    let padded = [const { CachePadded::new(AtomicU64::new(0)) }; 2];
    report("one each, padded", &|me| _ = padded[me].fetch_add(1, Relaxed));
    // ANCHOR_END: padded

    let counter = Counter::new();
    report("Counter", &|_| counter.increment());

    let padded = padded.iter().map(|count| count.load(Relaxed)).sum();
    let totals = [shared.into_inner(), packed.total(), padded, counter.get()];
    assert_eq!(totals, [3 * RACES * adds; 4], "an add was lost");
}

fn distances(adds: u64) {
    heading("Two threads, by the distance between their counts");
    for bytes in [8, 16, 32, 64, 128, 256] {
        let row = Row::new();
        let nanos = race(2, adds, |me| _ = row.0[me * bytes / 8].fetch_add(1, Relaxed));
        assert_eq!(row.total(), 2 * RACES * adds, "an add was lost");
        println!("{bytes:3} bytes {nanos:6.1} ns");
    }
    println!("CachePadded keeps values {} bytes apart here", size_of::<CachePadded<u8>>());
}

/// Stands for a server's real job: a chain of multiplications that touches no shared memory.
fn work(steps: u64) {
    black_box((0..steps).fold(black_box(3_u64), |value, step| value.wrapping_mul(value) ^ step));
}

fn with_work_between(adds: u64) {
    heading("Two threads that work between adds: nanoseconds for both");
    println!("steps of work  side by side   padded   ratio");
    for steps in [0, 10, 100, 1_000, 10_000] {
        let adds = (adds * 20 / (20 + steps)).max(1);
        let [packed, padded] = [8, size_of::<CachePadded<u8>>()].map(|bytes| {
            let row = Row::new();
            race(2, adds, |me| {
                work(steps);
                row.0[me * bytes / 8].fetch_add(1, Relaxed);
            })
        });
        println!("{:>13}{packed:14.1}{padded:9.1}{:8.1}", commas(steps), packed / padded);
    }
}

fn chat(checkpoint: Checkpoint) -> io::Result<()> {
    heading("The chat, measured");
    // ANCHOR: chat
    let metrics = Metrics::new();
    let guests = metrics.gauge("chat_guests", "Guests in the room.");
    let lines = metrics.counter("chat_lines_total", "Lines said.");
    let pushes = metrics.histogram("chat_push_seconds", "Time in JobQueue::push.");

    let room = JobQueue::new(Room::default());
    let server = Server::start({
        let (guests, lines, pushes) = (guests.clone(), lines.clone(), pushes.clone());
        move |event| {
            match event {
                Event::Joined(_) => guests.add(1),
                Event::Said(..) => lines.increment(),
                Event::Left(_) => guests.add(-1),
            }
            let start = Instant::now();
            room.push(|room| room.handle(event));
            pushes.record(start.elapsed());
        }
    })?;
    // ANCHOR_END: chat
    let each = checkpoint.size(500, 10);
    server.converse(8, each)?;
    if checkpoint.serves() {
        println!("Ten seconds apart, the metrics will be printed here.");
        let metrics = metrics.clone();
        thread::spawn(move || {
            loop {
                thread::sleep(Duration::from_secs(10));
                print_without_buckets(&metrics);
            }
        });
    }
    server.finish(checkpoint.serves());

    let (said, pushes) = (8 * each as u64, pushes.snapshot());
    assert_eq!((guests.get(), lines.get(), pushes.count()), (0, said, said + 2 * 8));
    print_without_buckets(&metrics);
    let [median, p99, longest] = [0.5, 0.99, 1.0].map(|fraction| pushes.quantile(fraction));
    let mean = pushes.mean();
    println!(
        "\na push: mean {mean:.1?}, median {median:.1?}, p99 {p99:.1?}, longest {longest:.1?}"
    );
    Ok(())
}

fn print_without_buckets(metrics: &Metrics) {
    let text = metrics.prometheus();
    text.lines().filter(|line| !line.contains("_bucket{")).for_each(|line| println!("{line}"));
}
