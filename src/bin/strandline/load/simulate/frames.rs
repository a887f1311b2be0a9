//! The scenarios of the echo and fanout servers (chapter 20).

use std::io::{self, Read, Write};
use std::time::Duration;

use strandline::explore::thread;
use strandline::net::{LengthPrefixed, NetworkService};
use strandline::sim::{self, Client, Fault, Host, TcpStream};

use super::server::{self, PORT};
use crate::servers::frames::{Echo, Fanout};

const CLIENTS: [&str; 3] = ["ann", "bob", "cat"];

/// The longest is more than two sockets' buffers hold.
const LENGTHS: [usize; 6] = [4, 5, 30, 300, 3_000, 150_000];

/// Longer than the faults that break nothing can keep a client from joining.
const TIME_TO_JOIN: Duration = Duration::from_secs(12);

/// Longer than those faults can hold up a reply, and shorter than the server's idle timeout, whose
/// last look at the socket would make up for a lost event.
const PATIENCE: Duration = Duration::from_secs(25);

/// How many reads and writes of a server that trickles take one byte.
const TRICKLE: usize = 700;

/// Two clients each send some frames and a FIN, and must get those frames and a FIN.
pub fn echo() -> io::Result<()> {
    let server = server::start(NetworkService::builder, |service| {
        service.listen(("0.0.0.0", PORT), LengthPrefixed::default(), || Echo).map(drop)
    });
    // A byte at a time in both directions, so that a reply is made while the last is half written.
    if sim::choose(4) == 3 {
        for _ in 0..TRICKLE {
            server.inject(Fault::SplitRead);
            server.inject(Fault::ShortWrite);
        }
    }
    let clients = [0, 1].map(|sender| {
        let (frames, dawdle) = (choose_frames(sender), choose_dawdle());
        sim::client(CLIENTS[sender], move || {
            server::unless_disrupted(talk_to_echo(server, frames, dawdle))
        })
    });
    clients.into_iter().for_each(Client::join);
    server::settle(server);
    // No later client comes to remind the server of this one.
    if sim::choose(4) == 3 {
        server.inject(Fault::NoDescriptors);
    }
    talk_to_echo(server, vec![frame(0, 0, 4)], Duration::ZERO)?;
    server::stop(server);
    Ok(())
}

fn talk_to_echo(server: Host, frames: Vec<Vec<u8>>, dawdle: Duration) -> io::Result<()> {
    let mut stream = connect(server)?;
    let (mut writer, sent) = (stream.try_clone()?, frames.clone());
    // Whatever makes a write fail makes a read fail too.
    thread::spawn(move || write_frames(&mut writer, &sent).and_then(|()| writer.close_write()));
    sim::sleep(dawdle);
    for (number, sent) in frames.iter().enumerate() {
        assert!(read_frame(&mut stream)? == *sent, "reply {number} is not frame {number}");
    }
    assert_eq!(stream.read(&mut [0])?, 0, "there is more than was sent");
    Ok(())
}

/// Three clients join, and then each sends some frames. Each must get all of them.
pub fn fanout() -> io::Result<()> {
    let server = server::start(NetworkService::builder, |service| {
        service.listen(("0.0.0.0", PORT), LengthPrefixed::default(), || Fanout).map(drop)
    });
    let frames = [0, 1, 2].map(choose_frames);
    let clients = [0, 1, 2].map(|me| {
        let (frames, dawdle) = (frames.clone(), choose_dawdle());
        sim::client(CLIENTS[me], move || {
            server::unless_disrupted(talk_to_fanout(server, me, &frames, dawdle))
        })
    });
    clients.into_iter().for_each(Client::join);
    server::settle(server);
    server::stop(server);
    Ok(())
}

fn talk_to_fanout(
    server: Host,
    me: usize,
    frames: &[Vec<Vec<u8>>; 3],
    dawdle: Duration,
) -> io::Result<()> {
    let mut stream = connect(server)?;
    sim::sleep(TIME_TO_JOIN.saturating_sub(sim::now()));
    write_frames(&mut stream, &frames[me])?;
    sim::sleep(dawdle);
    // The number of the last frame from each sender. One who joined late has missed the first few.
    let mut last: [Option<usize>; 3] = [None; 3];
    let mut missing: usize = frames.iter().map(Vec::len).sum();
    while missing > 0 {
        let frame = read_frame(&mut stream)?;
        let (sender, number) = (usize::from(frame[0] - b'a'), usize::from(frame[1] - b'0'));
        let name = CLIENTS[sender];
        assert!(frame == frames[sender][number], "frame {number} from {name} has changed");
        if let Some(last) = last[sender].replace(number) {
            assert_eq!(number, last + 1, "a frame from {name} is lost, doubled or out of order");
        }
        missing -= 1;
    }
    Ok(())
}

fn connect(server: Host) -> io::Result<TcpStream> {
    let mut stream = TcpStream::connect(server.addr(PORT))?;
    stream.set_timeout(Some(PATIENCE));
    Ok(stream)
}

fn choose_frames(sender: usize) -> Vec<Vec<u8>> {
    let choose = |number| frame(sender, number, LENGTHS[sim::choose(LENGTHS.len())]);
    (0..=sim::choose(4)).map(choose).collect()
}

/// How long a client leaves its replies unread.
fn choose_dawdle() -> Duration {
    Duration::from_secs(3 * sim::choose(2) as u64)
}

/// It says whose it is and which, as in `a0`, and goes on with a pattern that shows any gap.
fn frame(sender: usize, number: usize, length: usize) -> Vec<u8> {
    let pattern = [&[b'a' + sender as u8, b'0' + number as u8], &b"-123456789-"[..]].concat();
    let mut frame = pattern.repeat(length.div_ceil(pattern.len()));
    frame.truncate(length);
    frame
}

fn write_frames(stream: &mut TcpStream, frames: &[Vec<u8>]) -> io::Result<()> {
    for frame in frames {
        stream.write_all(&[&(frame.len() as u32).to_be_bytes()[..], frame].concat())?;
    }
    Ok(())
}

fn read_frame(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length) as usize;
    assert!(LENGTHS.contains(&length), "nobody sent a frame of {length} bytes");
    let mut frame = vec![0; length];
    stream.read_exact(&mut frame)?;
    Ok(frame)
}
