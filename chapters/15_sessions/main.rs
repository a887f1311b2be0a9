//! Checkpoint 15: reads against frames, and sessions that never end.

#[path = "../checkpoint.rs"]
mod checkpoint;
mod cycles;
mod reads;

use std::io;
use std::time::Duration;

use checkpoint::{Checkpoint, heading};
use strandline::net::{CloseReason, Handler, Lines, NetworkService, Session};

/// Whatever takes this long is not going to happen.
const HANG: Duration = Duration::from_secs(10);

fn main() -> io::Result<()> {
    let checkpoint = Checkpoint::start_with_server("Chapter 15: sessions and frames");

    heading("Messages that reach the handler whole and alone");
    reads::compare(checkpoint.size(10_000, 200), checkpoint.size(100, 4))?;

    let clients = checkpoint.size(100, 10);
    heading(&format!("{clients} clients come and go, and each session refers to itself"));
    cycles::compare(clients)?;

    if checkpoint.serves() { serve() } else { Ok(()) }
}

// ANCHOR: handler
/// Tells a client what became of its bytes.
#[derive(Default)]
struct Narrator {
    lines: u64,
}

impl Handler for Narrator {
    fn on_frame(&mut self, session: &mut Session, line: &[u8]) {
        self.lines += 1;
        session.send(format!("line {}: {}", self.lines, String::from_utf8_lossy(line)));
    }

    fn on_oversize(&mut self, session: &mut Session) {
        session.send("that line is too long");
    }

    fn on_close(&mut self, session: &mut Session, reason: CloseReason) {
        session.send(format!("goodbye: {reason}"));
    }
}
// ANCHOR_END: handler

fn serve() -> io::Result<()> {
    // ANCHOR: listen
    let service = NetworkService::builder().idle_timeout(Duration::ZERO).start()?;
    let listener = service.listen("127.0.0.1:0", Lines::new(20), Narrator::default)?;
    // ANCHOR_END: listen
    let address = listener.local_addr();
    service.stop_on_signal()?;
    println!("\nlistening on {address}, for lines of up to 20 bytes");
    println!("Talk to it with: cargo run -- connect {address}");
    println!("Ctrl-C stops the server.");
    service.run_until_signal()
}
