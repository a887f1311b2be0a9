//! Checkpoint 8: what a log call costs its caller, when the output is quick and when it is not.

#[path = "../checkpoint.rs"]
mod checkpoint;
mod hasty_logger;
#[path = "../threaded_chat.rs"]
mod threaded_chat;

use std::fmt::Arguments;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::{self, Command};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};
use std::{env, thread};

use checkpoint::{Checkpoint, commas, heading, time};
use hasty_logger::HastyLogger;
use strandline::exec::JobQueue;
use strandline::observe::{AsyncLogger, AsyncLoggerBuilder};
use threaded_chat::{Event, Room, Server};

/// Lines in a burst. The default ring has room for eight bursts.
const BURST: u32 = 1_000;
/// How long the stalling output's first write takes.
const STALL: Duration = Duration::from_millis(100);
/// Lines that a child process logs before it returns from `main`.
const LAST_WORDS: usize = 100;

fn main() -> io::Result<()> {
    if let Some(kind) = env::args_os().nth(1).filter(|kind| kind == "hasty" || kind == "async") {
        return last_words(kind == "hasty");
    }
    let checkpoint = Checkpoint::start_with_server("Chapter 8: the logger");
    let path = env::temp_dir().join(format!("strandline-ch08-{}.log", process::id()));
    costs(&path, checkpoint.size(100, 2))?;
    stall()?;
    exits(checkpoint.size(20, 1))?;
    chat(&path, checkpoint)
}

/// A logger that never drops a line, so that it cannot look quick by doing less than the others.
fn lossless() -> AsyncLoggerBuilder {
    AsyncLogger::builder().block_when_full(true).stop_deadline(Duration::MAX)
}

/// Reads the log, and removes its file.
fn collect(path: &Path) -> io::Result<String> {
    let text = fs::read_to_string(path)?;
    fs::remove_file(path)?;
    Ok(text)
}

fn log_locked(output: &Mutex<impl Write>, message: Arguments) {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let mut line = Vec::with_capacity(96);
    writeln!(line, "{} INFO  {message}", now.as_micros()).unwrap();
    output.lock().unwrap().write_all(&line).unwrap();
}

/// Prints the mean time of a call, in bursts with a rest after each, and then with no rest at all.
fn print_cost(name: &str, bursts: u32, log: impl Fn(Arguments)) {
    let [rested, flat_out] = [Duration::from_millis(2), Duration::ZERO].map(|rest| {
        let burst = |_| {
            let lines = || (0..BURST).for_each(|id| log(format_args!("session {id} opened")));
            thread::sleep(rest);
            time(lines).1
        };
        ((0..bursts).map(burst).sum::<Duration>() / (bursts * BURST)).as_nanos()
    });
    println!("{name:22}{:>10}{:>10}", commas(rested), commas(flat_out));
}

fn costs(path: &Path, bursts: u32) -> io::Result<()> {
    heading("Nanoseconds that a call costs its caller");
    println!("{:22}{:>10}{:>10}", "", "in bursts", "flat out");
    let all_written =
        || collect(path).map(|text| text.lines().count() as u32 == 2 * bursts * BURST);

    let file = Mutex::new(File::create_new(path)?);
    print_cost("Mutex<File>", bursts, move |message| log_locked(&file, message));
    assert!(all_written()?);

    let buffer = Mutex::new(BufWriter::new(File::create_new(path)?));
    print_cost("Mutex<BufWriter>", bursts, move |message| log_locked(&buffer, message));
    assert!(all_written()?);

    let log = lossless().to_writer(File::create_new(path)?)?;
    let logger = log.logger();
    print_cost("AsyncLogger", bursts, |message| logger.info(message));
    log.stop()?;
    assert!(all_written()?);
    Ok(())
}

/// An output that hangs once, as a busy disk or a paused terminal does.
struct Stalling(Option<Duration>);

impl Write for Stalling {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.take().into_iter().for_each(thread::sleep);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Logs ten lines a millisecond, for long enough to meet the stall, and prints the slowest call.
fn print_longest(name: &str, log: impl Fn()) {
    let mut longest = Duration::ZERO;
    for _ in 0..30 {
        (0..10).for_each(|_| longest = longest.max(time(&log).1));
        thread::sleep(Duration::from_millis(1));
    }
    println!("{name:22}{:>10.1?}", longest);
}

fn stall() -> io::Result<()> {
    heading(&format!("The longest call, when one write takes {STALL:?}"));
    let buffer = Mutex::new(BufWriter::new(Stalling(Some(STALL))));
    print_longest("Mutex<BufWriter>", || log_locked(&buffer, format_args!("session opened")));

    let hasty = HastyLogger::start(Stalling(Some(STALL)));
    print_longest("HastyLogger", || hasty.log("session opened"));

    let log = AsyncLogger::builder().to_writer(Stalling(Some(STALL)))?;
    let logger = log.logger();
    print_longest("AsyncLogger", || logger.info("session opened"));
    log.stop()?;
    assert_eq!(log.dropped(), 0, "the ring had room for every line");
    Ok(())
}

/// The whole life of a child process.
fn last_words(hasty: bool) -> io::Result<()> {
    if hasty {
        let logger = HastyLogger::start(io::stdout());
        (0..LAST_WORDS).for_each(|_| logger.log("goodbye"));
    } else {
        let log = AsyncLogger::builder().to_writer(io::stdout())?;
        (0..LAST_WORDS).for_each(|_| log.logger().info("goodbye"));
    }
    Ok(())
}

fn exits(runs: usize) -> io::Result<()> {
    heading(&format!("Programs that log {LAST_WORDS} lines and return from main"));
    for (name, kind) in [("HastyLogger", "hasty"), ("AsyncLogger", "async")] {
        let mut written = 0;
        for _ in 0..runs {
            let output = Command::new(env::current_exe()?).arg(kind).output()?;
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            written += output.stdout.iter().filter(|&&byte| byte == b'\n').count();
        }
        println!("{name:22}{:>10} of {} written", commas(written), commas(runs * LAST_WORDS));
        assert!(kind == "hasty" || written == runs * LAST_WORDS, "the stop lost lines");
    }
    Ok(())
}

fn chat(path: &Path, checkpoint: Checkpoint) -> io::Result<()> {
    heading("The chat, with a log");
    let log = lossless().to_file(path)?;
    let (logger, room) = (log.logger(), JobQueue::new(Room::default()));
    let server = Server::start(move |event| {
        match &event {
            Event::Joined(guest) => logger.info(format_args!("{guest} joined")),
            Event::Said(guest, text) => logger.info(format_args!("{guest} said {text}")),
            Event::Left(guest) => logger.info(format_args!("{guest} left")),
        }
        room.push(|room| room.handle(event));
    })?;
    let each = checkpoint.size(500, 10);
    server.converse(8, each)?;
    if checkpoint.serves() {
        println!("The log is {}", path.display());
    }
    server.finish(checkpoint.serves());
    log.logger().warn("one record\nis one line");
    log.stop()?;

    let text = collect(path)?;
    let lines: Vec<_> = text.lines().collect();
    assert_eq!(lines.len(), 8 * (each + 2) + 1, "the log lacks lines");
    println!("{}\n...\n{}", lines[0], lines[lines.len() - 2..].join("\n"));
    println!("{} lines, none lost", commas(lines.len()));
    Ok(())
}
