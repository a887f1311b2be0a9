//! The client's side of a life: one thread writes the plan's requests, and one reads.

use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::time::Duration;

use strandline::explore::thread;
use strandline::sim::{self, Client, TcpStream};

use super::plan::{Ending, Plan, Reading};
use super::record::{Record, Seen};

const MOMENT: Duration = Duration::from_millis(250);

pub fn start(server: SocketAddr, plan: &Plan, record: &Record) -> Client<()> {
    let (plan, record) = (plan.clone(), record.clone());
    sim::client("peer", move || {
        let stream = TcpStream::connect(server)?;
        let (reading, theirs, their_plan) = (stream.try_clone()?, record.clone(), plan.clone());
        let reader = thread::spawn(move || read(reading, &their_plan, &theirs));
        if write(stream, &plan, &record).is_err() {
            record.note(Seen::PeerGotReset);
        }
        reader.join().unwrap();
        record.note(Seen::PeerLeft);
        Ok(())
    })
}

fn write(mut stream: TcpStream, plan: &Plan, record: &Record) -> io::Result<()> {
    if plan.has_transport {
        stream.write_all(b"+")?;
    }
    for (number, request) in plan.requests.iter().enumerate() {
        sim::sleep(request.after);
        stream.write_all(number.to_string().as_bytes())?;
        for _ in 0..if request.is_slow { 12 } else { 0 } {
            sim::sleep(MOMENT);
            stream.write_all(&[b'x'; 200])?;
            record.note(Seen::PeerWrote { has_request: false });
        }
        record.note(Seen::PeerWrote { has_request: true });
        stream.write_all(b"\n")?;
    }
    match plan.ending {
        Ending::HalfClose => stream.close_write()?,
        Ending::Silence => {}
        Ending::Reset(after) => {
            sim::sleep(after);
            record.note(Seen::PeerReset);
            stream.reset();
        }
    }
    Ok(())
}

fn read(mut stream: TcpStream, plan: &Plan, record: &Record) {
    let mut buffer = vec![0; if plan.reading == Reading::Slow { 2500 } else { 1 << 16 }];
    let (mut wire, mut plain) = (Vec::new(), Vec::new());
    // A reset takes effect when this handle is dropped too, so it must not block for long.
    stream.set_timeout(matches!(plan.ending, Ending::Reset(_)).then_some(MOMENT));
    while !record.has(Seen::PeerReset) {
        if plan.reading == Reading::Never && !record.has(Seen::StopEnded) {
            sim::sleep(MOMENT);
            continue;
        }
        match stream.read(&mut buffer) {
            Ok(0) => {
                let is_between_frames = wire.is_empty() && plain.is_empty();
                record.note(Seen::PeerGotFin { is_between_frames });
                return;
            }
            Ok(len) => {
                record.note(Seen::PeerRead(len));
                if plan.has_transport { &mut wire } else { &mut plain }.extend(&buffer[..len]);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
            Err(_) => {
                record.note(Seen::PeerGotReset);
                return;
            }
        }
        while let Some((len, rest)) = wire.split_first_chunk()
            && let Some(piece) = rest.get(..u32::from_be_bytes(*len) as usize)
        {
            plain.extend(piece);
            wire.drain(..4 + piece.len());
        }
        let mut text = str::from_utf8(&plain).unwrap();
        while let Some((line, rest)) = text.split_once('\n') {
            let digits = line.trim_end().rsplit(char::is_alphabetic).next().unwrap();
            let (number, tag) = (digits.parse().unwrap(), line.chars().next().unwrap());
            record.note(Seen::PeerGot { number, size: line.len() - 1, tag });
            text = rest;
        }
        plain.drain(..plain.len() - text.len());
        if plan.reading == Reading::Slow {
            sim::sleep(MOMENT);
        }
    }
}
