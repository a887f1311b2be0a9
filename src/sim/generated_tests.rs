//! The model is honest: random sequences of calls give the same results in it as on Linux.
//!
//! Real files stay in a scratch folder. Real sockets stay on loopback, and connect only to ports that
//! the test holds, or to port 0.

use std::fmt::Debug;
use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{Fault, Simulation};
use crate::explore::{Dice, thread};
use crate::store::fs::{self, File};
use crate::store::scratch::Scratch;
use crate::sys::{BACK_END, Listener, Poller, Stream};

/// Each call, with its result.
type Transcript = Vec<String>;

fn seeds() -> std::ops::Range<u64> {
    0..if std::env::var_os("STRANDLINE_FULL").is_some() { 3000 } else { 60 }
}

fn simulate(calls: impl Fn() -> Transcript + Send + Sync + 'static) -> Transcript {
    let transcript = Arc::new(Mutex::new(Vec::new()));
    let theirs = Arc::clone(&transcript);
    Simulation::new().without(Fault::ALL).depth(0).check(move || {
        *theirs.lock().unwrap() = calls();
        Ok(())
    });
    std::mem::take(&mut transcript.lock().unwrap())
}

#[track_caller]
fn assert_same(seed: u64, real: &Transcript, simulated: &Transcript) {
    if let Some(at) = real.iter().zip(simulated).position(|(real, simulated)| real != simulated) {
        let before = real[..at].join("\n");
        panic!("seed {seed}:\n{before}\nreal:      {}\nsimulated: {}", real[at], simulated[at]);
    }
}

fn show<T: Debug>(outcome: io::Result<T>) -> String {
    format!("{:?}", outcome.map_err(|error| error.kind()))
}

fn file_calls(seed: u64, scratch: &Path) -> Transcript {
    // So deep that no path below can climb out of the scratch folder.
    let base = scratch.join("1/2/3");
    fs::create_dir_all(&base).unwrap();
    let (longest, too_long) = ("n".repeat(255), "n".repeat(256));
    let odd = [".", "..", "", "é \\", "a\0", &longest, &too_long, &"./".repeat(2048)];
    let (mut dice, mut files) = (Dice::new(seed, 0), Vec::<File>::new());
    let choose_path = |dice: &mut Dice| {
        let parts = (0..[1, 1, 1, 2, 2, 3][dice.below(6)]).map(|_| match dice.below(5) {
            0 => odd[dice.below(odd.len())],
            _ => ["a", "b", "c"][dice.below(3)],
        });
        let name = parts.collect::<Vec<_>>().join("/");
        let path =
            if name.is_empty() { name.clone() } else { format!("{}/{name}", base.display()) };
        (
            PathBuf::from(path),
            format!("{:?}", name.replace(&longest, "n*255").replace(odd[7], "./*2048")),
        )
    };
    let call = |_| {
        let ((path, name), (other, other_name)) = (choose_path(&mut dice), choose_path(&mut dice));
        let (kind, number, bytes) =
            (dice.below(14), dice.below(9) as u64, &b"xyz"[dice.below(4)..]);
        let which = dice.below(files.len().max(1));
        match (kind, files.get_mut(which)) {
            (0, Some(file)) => format!("append to {which}: {}", show(file.append(bytes))),
            (1, Some(file)) => format!("write to {which}: {}", show(file.write(bytes))),
            (2, Some(file)) => {
                format!("write at {number} of {which}: {}", show(file.write_at(number, bytes)))
            }
            (3, Some(file)) => format!("cut {which} to {number}: {}", show(file.set_len(number))),
            (..=4, _) => {
                format!("create {name}: {}", show(File::create(path).map(|it| files.push(it))))
            }
            (5, _) => format!(
                "open {name}: {}",
                show(File::open_or_create(path).map(|it| files.push(it)))
            ),
            (6 | 7, _) => format!("read {name}: {}", show(fs::read(path))),
            (8, _) => format!("exists {name}: {}", show(fs::exists(path))),
            // Of two reasons to refuse, kernels differ in whether they see a last slash first.
            (9 | 10, _) if [&name, &other_name].iter().any(|it| it.ends_with("/\"")) => {
                format!("rename {name} to {other_name}: {}", fs::rename(path, other).is_ok())
            }
            (9 | 10, _) => {
                format!("rename {name} to {other_name}: {}", show(fs::rename(path, other)))
            }
            (11, _) => format!("remove {name}: {}", show(fs::remove_file(path))),
            // Which error this is depends on the order in which `std` tries the folders.
            (12, _) => format!("make {name}: {}", fs::create_dir_all(path).is_ok()),
            _ => format!("sync {name}: {}", show(fs::sync_folder(path))),
        }
    };
    (0..60).map(call).collect()
}

#[test]
fn any_calls_on_files_end_as_they_do_on_linux() {
    for seed in seeds() {
        let simulated = simulate(move || file_calls(seed, Path::new("scratch")));
        if BACK_END == "epoll" {
            assert_same(seed, &file_calls(seed, &Scratch::new()), &simulated);
        }
    }
}

struct Sockets {
    dice: Dice,
    poller: Poller,
    listeners: Vec<Listener>,
    streams: Vec<Stream>,
    /// How long a real kernel gets to deliver what a call has sent.
    pause: Duration,
}

impl Sockets {
    fn loopback(&mut self) -> IpAddr {
        [127, 0, 0, 1 + self.dice.below(2) as u8].into()
    }

    /// A listener's address, or one with port 0.
    fn address(&mut self) -> (SocketAddr, String) {
        let (ip, which) = (self.loopback(), self.dice.below(self.listeners.len() + 1));
        match self.listeners.get(which) {
            Some(listener) => (listener.local_addr().unwrap(), format!("listener {which}")),
            None => ((ip, 0).into(), format!("{ip}:0")),
        }
    }

    fn connect(&mut self) -> String {
        let ((to, name), source) = (self.address(), self.loopback());
        let source = (self.dice.below(3) == 0).then_some(source);
        let connected = Stream::connect(&self.poller, 0, to, source).and_then(|mut stream| {
            thread::sleep(self.pause);
            stream.finish_connect()?;
            // Its port is taken, although nobody listens on it.
            let own = stream.local_addr()?;
            self.streams.push(stream);
            Ok((own.ip(), show(Listener::bind(own).map(drop))))
        });
        format!("connect to {name} from {source:?}: {}", show(connected))
    }

    fn call(&mut self) -> String {
        thread::sleep(self.pause);
        let (kind, length) = (self.dice.below(20), self.dice.below(5));
        let listener = self.dice.below(self.listeners.len().max(1));
        let which = self.dice.below(self.streams.len().max(1));
        let has_listener = !self.listeners.is_empty();
        let result = match (kind, self.streams.get_mut(which)) {
            (0..3, Some(stream)) => {
                format!("write {length}: {}", show(stream.write(&b"wxyz"[..length])))
            }
            (3..7, Some(stream)) => {
                let mut buffer = vec![0; length];
                format!(
                    "read {length}: {}",
                    show(stream.read(&mut buffer).map(|count| &buffer[..count]))
                )
            }
            (7 | 8, Some(stream)) => format!("FIN: {}", show(stream.send_fin())),
            (9, Some(stream)) => {
                format!("error: {:?}", stream.take_error().map(|error| error.kind()))
            }
            (10, Some(stream)) => {
                format!("peer: {}", show(stream.peer_addr().map(|peer| peer.ip())))
            }
            (11 | 12, Some(_)) => {
                let mut stream = self.streams.remove(which);
                if length == 0 {
                    stream.reset();
                }
                format!("close, with a reset: {}", length == 0)
            }
            (13..17, _) if has_listener => {
                let accepted = self.listeners[listener].accept();
                let from = accepted.map(|(stream, from)| (self.streams.push(stream), from.ip()).1);
                return format!("accept from listener {listener}: {}", show(from));
            }
            (17, _) if has_listener && length == 0 => {
                self.listeners.remove(listener);
                return format!("close listener {listener}");
            }
            _ if kind == 17 || !has_listener => {
                let (address, name) = self.address();
                return format!(
                    "bind {name}: {}",
                    show(Listener::bind(address).map(|it| self.listeners.push(it)))
                );
            }
            _ => return self.connect(),
        };
        format!("stream {which}, {result}")
    }
}

fn socket_calls(seed: u64, pause: Duration) -> Transcript {
    let (dice, poller) = (Dice::new(seed, 0), Poller::new().unwrap());
    let mut sockets = Sockets { dice, poller, listeners: Vec::new(), streams: Vec::new(), pause };
    (0..50).map(|_| sockets.call()).collect()
}

#[test]
fn any_calls_on_sockets_end_as_they_do_on_linux() {
    for seed in seeds() {
        let simulated = simulate(move || socket_calls(seed, Duration::ZERO));
        if BACK_END == "epoll" {
            // Loopback delivers within the call that sends, unless the machine is very busy.
            let mut real = Vec::new();
            let _ = [0, 2, 20, 200].map(Duration::from_millis).into_iter().any(|pause| {
                real = socket_calls(seed, pause);
                real == simulated
            });
            assert_same(seed, &real, &simulated);
        }
    }
}
