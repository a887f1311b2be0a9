//! Chapter 20: a client that hears no answer cannot know whether its request arrived.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::net::SocketAddr;

use strandline::sim::{self, Fault, TcpListener, TcpStream};

use crate::page::Level;
use crate::play::faults;

pub const LEVEL: Level = Level {
    role: "the network",
    title: "Paid twice",
    goal: "The client pays, and tries again if the connection breaks before the answer. You may \
           reset a connection once. Make it pay twice.",
    cure: "The request carries a number, and the server remembers those that it has carried \
           out. A repeat gets the answer again, and nothing else happens.",
    broken: || faults(&[Fault::Reset], 1, || scenario(serve)),
    mended: || faults(&[Fault::Reset], 1, || scenario(mended_serve)),
};

type Serve = fn(TcpStream, &mut Till) -> io::Result<()>;

#[derive(Default)]
struct Till {
    payments: u32,
    done: BTreeSet<String>,
}

impl Till {
    #[track_caller]
    fn charge(&mut self) {
        self.payments += 1;
        sim::note("takes the money");
        assert!(self.payments == 1, "the client has paid twice");
    }
}

fn serve(mut client: TcpStream, till: &mut Till) -> io::Result<()> {
    client.read_line()?;
    till.charge();
    client.write_all(b"paid\n")
}

fn mended_serve(mut client: TcpStream, till: &mut Till) -> io::Result<()> {
    let request = client.read_line()?;
    if till.done.insert(request) {
        till.charge();
    }
    client.write_all(b"paid\n")
}

fn pay(shop: SocketAddr) -> io::Result<()> {
    loop {
        let mut stream = TcpStream::connect(shop)?;
        let sent = stream.write_all(b"pay bill 7\n");
        if sent.is_ok() && stream.read_line().is_ok() {
            return Ok(());
        }
    }
}

fn listen(serve: Serve) -> io::Result<()> {
    let (listener, mut till) = (TcpListener::bind(9000)?, Till::default());
    loop {
        // A connection that breaks is no reason to stop.
        let _ = serve(listener.accept()?.0, &mut till);
    }
}

fn scenario(serve: Serve) -> io::Result<()> {
    let shop = sim::host("server", move || listen(serve)).addr(9000);
    sim::client("client", move || pay(shop)).join();
    Ok(())
}
