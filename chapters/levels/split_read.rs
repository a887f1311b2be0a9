//! Chapter 15: the server takes one read for one message.

use std::io::{self, Read, Write};

use strandline::sim::{self, Fault, TcpListener, TcpStream};

use crate::page::Level;
use crate::play::faults;

pub const LEVEL: Level = Level {
    role: "the network",
    title: "Half a message",
    goal: "The client bids 250, in one write. You decide how many of the bytes each read \
           returns, and you lose none of them. Make the server take a different bid.",
    cure: "The server keeps what it has read until the end of the line has come. How the bytes \
           were cut no longer matters.",
    broken: || faults(&[Fault::SplitRead], 3, || scenario(take_bid)),
    mended: || faults(&[Fault::SplitRead], 3, || scenario(mended_take_bid)),
};

type Serve = fn(TcpStream) -> io::Result<()>;

fn take_bid(mut client: TcpStream) -> io::Result<()> {
    let mut buffer = [0; 64];
    let count = client.read(&mut buffer)?;
    accept(&buffer[..count]);
    Ok(())
}

fn mended_take_bid(mut client: TcpStream) -> io::Result<()> {
    let (mut line, mut buffer) = (Vec::new(), [0; 64]);
    while !line.ends_with(b"\n") {
        let count = client.read(&mut buffer)?;
        assert!(count > 0, "the client has left");
        line.extend(&buffer[..count]);
    }
    accept(&line);
    Ok(())
}

#[track_caller]
fn accept(line: &[u8]) {
    let bid = line.trim_ascii().escape_ascii().to_string();
    sim::note(format!("takes a bid of {bid}"));
    assert!(bid == "250", "the server took a bid of {bid}");
}

fn bid(server: sim::Host) -> io::Result<()> {
    let mut stream = TcpStream::connect(server.addr(9000))?;
    stream.write_all(b"250\n")
}

fn scenario(serve: Serve) -> io::Result<()> {
    let server = sim::host("server", move || serve(TcpListener::bind(9000)?.accept()?.0));
    sim::client("client", move || bid(server)).join();
    server.wait();
    Ok(())
}
