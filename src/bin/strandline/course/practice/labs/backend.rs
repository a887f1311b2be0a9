//! The other service that a lab's server depends on. It answers each line with a code for it.
//!
//! It runs in the lab's process, and the clients check its codes, so a learner cannot cure a server
//! by leaving out the slow work.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use crate::course::fingerprint::fingerprint;

pub struct Backend {
    pub address: SocketAddr,
    /// Held while a request is worked on: the backend does one at a time.
    busy: Arc<Mutex<()>>,
}

impl Backend {
    /// Starts a backend that takes `delay` over a request. It lasts as long as this process.
    pub fn start(delay: Duration) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let backend = Self { address: listener.local_addr()?, busy: Arc::default() };
        let busy = Arc::clone(&backend.busy);
        thread::spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                let busy = Arc::clone(&busy);
                thread::spawn(move || serve(&stream, delay, &busy));
            }
        });
        Ok(backend)
    }

    /// The answer to `request`.
    pub fn code(request: &str) -> String {
        fingerprint(request)[8..].to_owned()
    }

    /// Answers nothing until the guard is dropped.
    pub fn stall(&self) -> MutexGuard<'_, ()> {
        self.busy.lock().unwrap()
    }
}

fn serve(mut stream: &TcpStream, delay: Duration, busy: &Mutex<()>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    for request in BufReader::new(stream).lines() {
        let answer = Backend::code(&request?) + "\n";
        let turn = busy.lock().unwrap();
        thread::sleep(delay);
        drop(turn);
        stream.write_all(answer.as_bytes())?;
    }
    Ok(())
}
