//! What the program and the peer of one life will do. The first of each choice is the plainest.

use std::time::Duration;

use strandline::sim::choose;

pub const IDLE: Duration = Duration::from_secs(2);
pub const DRAIN: Duration = Duration::from_secs(4);
pub const PAUSE_MARK: usize = 2000;
pub const WATERMARK: usize = 150_000;
pub const SEND_BUFFER: usize = 4096;
/// What the peer's kernel holds for it.
pub const RECEIVE_BUFFER: usize = 64 << 10;

#[derive(Clone, Debug)]
pub struct Plan {
    pub threads: usize,
    pub is_shared: bool,
    pub is_task: bool,
    pub has_transport: bool,
    pub on_open: Vec<Step>,
    pub requests: Vec<Request>,
    pub reading: Reading,
    pub ending: Ending,
    pub stop_at: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct Request {
    /// How long the peer waits before it sends this.
    pub after: Duration,
    /// It takes the peer longer than the idle timeout to send, at a steady rate.
    pub is_slow: bool,
    pub steps: Vec<Step>,
}

/// One use of the API. A number is the size of a frame.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Send(usize),
    SendByHandle(usize),
    Broadcast(usize),
    SendToRoom(usize),
    /// Replies after so long, or gives the place up.
    Defer(Duration, Option<usize>),
    Hold(Duration),
    Pause(Duration),
    Drain,
    Timer(Duration, Box<Step>),
    /// A job that posts itself again for as long as it can.
    Repost,
    Switch,
    ShutdownWrite,
    CloseWhenDone,
    Close,
    Abort,
    Panic,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    Eager,
    /// 10,000 bytes a second.
    Slow,
    /// Nothing until the stop has ended.
    Never,
}

/// What the peer does after its last request. Unless it resets, it closes when it has read all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    HalfClose,
    Silence,
    Reset(Duration),
}

fn pick<T: Clone>(options: &[T]) -> T {
    options[choose(options.len())].clone()
}

fn time() -> Duration {
    Duration::from_millis(pick(&[0, 100, 700, 5000]))
}

fn size() -> usize {
    pick(&[10, 10, 3000, 90_000])
}

fn steps(most: usize) -> Vec<Step> {
    (0..choose(most + 1)).map(|_| step()).collect()
}

fn step() -> Step {
    match choose(24) {
        0..5 => Step::Send(size()),
        5..7 => Step::SendByHandle(size()),
        7 => Step::Broadcast(size()),
        8 => Step::SendToRoom(size()),
        9..12 => Step::Defer(time(), (choose(4) < 3).then(size)),
        12..14 => Step::Hold(time()),
        14 => Step::Pause(time()),
        15..17 => Step::Drain,
        17..19 => Step::Timer(time(), Box::new(step())),
        19 => pick(&[Step::Switch, Step::Repost]),
        20..22 => Step::ShutdownWrite,
        22 => pick(&[Step::CloseWhenDone, Step::Close]),
        _ => pick(&[Step::Close, Step::Abort, Step::Panic]),
    }
}

impl Plan {
    pub fn draw() -> Self {
        let request = |_| Request {
            after: Duration::from_millis(pick(&[0, 0, 300, 1100])),
            is_slow: choose(10) == 9,
            steps: steps(4),
        };
        Self {
            threads: 1 + choose(2),
            is_shared: choose(2) == 1,
            is_task: choose(2) == 1,
            has_transport: choose(2) == 1,
            on_open: steps(2),
            requests: (0..choose(5)).map(request).collect(),
            reading: pick(&[Reading::Eager, Reading::Eager, Reading::Slow, Reading::Never]),
            ending: match choose(4) {
                0..2 => Ending::HalfClose,
                2 => Ending::Silence,
                _ => Ending::Reset(time()),
            },
            stop_at: (choose(3) == 2).then(|| time() + Duration::from_millis(50)),
        }
    }
}
