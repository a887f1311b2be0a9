//! Checkpoint 19: hold 100,000 connections, and ask what each figure about them leaves out.

#[path = "../checkpoint.rs"]
mod checkpoint;
#[path = "../command.rs"]
mod command;

use std::hint::black_box;
use std::process::ExitCode;
use std::{fs, thread};

use checkpoint::{Checkpoint, commas, heading};
use cli::Result;
use cli::terminal::brief;
use command::{cli, load, servers};
use load::bots::Bot;
use load::stress::{self, LoadTest};
use strandline::observe::HistogramSnapshot;
use strandline::sys::limits::resident_bytes;

const BUFFER: usize = 4096;

fn main() -> ExitCode {
    // The servers and the bots are copies of this program, so with `--mine` they run your files.
    if stress::is_child() {
        return cli::exit_code(stress::run_child());
    }
    let checkpoint = Checkpoint::start_with_server("Chapter 19: 100,000 connections");
    heading("Four servers that answer every frame");
    count_or_check();
    heading("Resident bytes for a 4 KiB buffer");
    weigh_buffers(checkpoint.size(100_000, 1_000));
    cli::exit_code(hold_connections(checkpoint).and_then(|()| stay_up(checkpoint)))
}

/// Gives one bot's three frames to servers with a flaw each, and judges the replies in two ways.
fn count_or_check() {
    type Flaw = fn(&mut [[u8; 64]]);
    let flaws: [(&str, Flaw); 4] = [
        ("swaps two", |frames| frames.swap(1, 2)),
        ("repeats one", |frames| frames[2] = frames[1]),
        ("flips a bit", |frames| frames[1][40] ^= 1),
        ("mixes clients", |frames| frames[0] = Bot::for_echo(2).next_frame(1, 0).unwrap()),
    ];
    println!("{:<15}{:<10}checking", "the server", "counting");
    for (name, flaw) in flaws {
        let mut bot = Bot::for_echo(1);
        let sent = [0, 1, 2].map(|now| bot.next_frame(3, now).expect("the window has room"));
        let mut replies = sent;
        flaw(&mut replies);
        let counted = replies.as_flattened().len() == sent.as_flattened().len();
        let fault = replies.iter().find_map(|reply| bot.check(reply, 3).err());
        let fault = fault.expect("the bot notices every one of these flaws");
        println!("{name:<15}{:<10}{fault}", if counted { "passes" } else { "fails" });
    }
}

/// Makes `count` buffers in three ways, and prints how much this process grew for each buffer.
fn weigh_buffers(count: usize) {
    let weigh = |what: &str, before: Option<u64>| {
        let now = resident_bytes();
        print_bytes(what, growth(before, now, count as u64));
        now
    };
    let start = resident_bytes();
    let mut block = black_box(vec![0u8; count * BUFFER]);
    let reserved = weigh("part of one block, never used", start);

    black_box(&mut block).chunks_mut(BUFFER).for_each(|buffer| buffer[0] = 1);
    let used = weigh("the same, after one byte is written", reserved);

    let own: Vec<Vec<u8>> = (0..count).map(|_| black_box(Vec::with_capacity(BUFFER))).collect();
    weigh("a Vec of its own, never used", used);
    black_box((block, own));
}

fn hold_connections(checkpoint: Checkpoint) -> Result {
    heading("Bytes for a connection");
    let threads = checkpoint.size(thread::available_parallelism().map_or(4, usize::from), 2);
    let (connections, servers) = stress::plan(checkpoint.size(None, Some(200)), threads)?;
    let mut test = LoadTest::start(servers, threads)?;
    let before = kernel_objects();
    test.connect(connections)?;
    let kernel = growth(before, kernel_objects(), 2 * connections);
    let alone = test.time_round_trips(checkpoint.size(20_000, 100))?.clone();
    let crowded = test.echo(checkpoint.size(1_000_000, 2_000))?;
    let report = test.stop()?;
    print_bytes("in the server's process", report.bytes_per_session);
    print_bytes("in the kernel, for each end", kernel);

    heading("Means and tails");
    let columns = ["mean", "median", "p99", "p99.9", "longest"].map(|name| format!("{name:>9}"));
    println!("{:<14}{}", "", columns.concat());
    print_times("one at a time", &alone);
    print_times("at full load", &crowded);
    println!();
    report.publish(false)
}

/// Under `--serve`, runs an echo server for the reader's own `strandline bots 9000`.
fn stay_up(checkpoint: Checkpoint) -> Result {
    if checkpoint.serves() { servers::serve::SERVE.execute(&["echo".into()]) } else { Ok(()) }
}

/// The memory in which Linux keeps its own objects, sockets among them, for the whole machine.
fn kernel_objects() -> Option<u64> {
    let text = fs::read_to_string("/proc/meminfo").ok()?;
    let kibibytes = text.split_whitespace().skip_while(|word| *word != "Slab:").nth(1)?;
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}

fn growth(before: Option<u64>, after: Option<u64>, count: u64) -> Option<u64> {
    Some(after?.saturating_sub(before?) / count)
}

fn print_bytes(what: &str, bytes: Option<u64>) {
    println!("{what:<37}{:>6}", bytes.map_or("not measured on this system".into(), commas));
}

fn print_times(what: &str, times: &HistogramSnapshot) {
    let quantiles = [0.5, 0.99, 0.999, 1.0].map(|fraction| times.quantile(fraction));
    let cells = [times.mean()].into_iter().chain(quantiles);
    println!("{what:<14}{}", cells.map(|time| format!("{:>9}", brief(time))).collect::<String>());
}
