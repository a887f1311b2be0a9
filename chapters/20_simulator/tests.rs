//! The tests of the guide's section on testing your own server.

mod notes;

#[cfg(not(feature = "mine-20"))]
mod test_notes;
#[cfg(feature = "mine-20")]
#[path = "../../exercises/20_simulator/test_notes.rs"]
#[rustfmt::skip]
mod test_notes;

// ANCHOR: lines
use std::io::{self, Write};

use strandline::sim::{self, Fault, Host, Simulation, TcpStream};

fn store(server: Host, note: &str) -> io::Result<String> {
    let mut stream = TcpStream::connect(server.addr(9000))?;
    writeln!(stream, "{note}")?;
    stream.read_line()
}

#[test]
fn a_line_is_one_note() {
    sim::check(|| {
        let server = sim::host("server", notes::serve);
        assert_eq!(store(server, "milk")?, "stored 1");
        assert_eq!(store(server, "eggs")?, "stored 2");
        Ok(())
    });
}
// ANCHOR_END: lines

// ANCHOR: crash
#[test]
fn a_stored_note_outlives_a_crash() {
    Simulation::new().with([Fault::SlowSync]).depth(1).check(|| {
        let server = sim::host("server", notes::serve);
        // A slow disk may keep the server from listening in time, and then nothing was promised.
        let Ok(first) = store(server, "milk") else { return Ok(()) };
        server.crash();
        sim::calm();
        server.start();
        assert_eq!([first, store(server, "eggs")?], ["stored 1", "stored 2"]);
        Ok(())
    });
}
// ANCHOR_END: crash
