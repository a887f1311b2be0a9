//! The server's side of a life: a handler or a task that takes the plan's steps, and notes all.

use std::io;
use std::time::Duration;

use strandline::net::{CloseReason, Codec, Decoded, Handler, Output, Room, Session, SessionHandle};
use strandline::net::{Transport, TransportIo};
use strandline::sim;
use strandline::task::{AsyncHandler, Connection};

use super::plan::{Plan, Step};
use super::record::{Record, Seen, Wait, Way};

/// Lines. Each one that is sent starts with the tag, which shows the peer what has encoded it.
#[derive(Clone)]
pub struct Tagged(pub char);

impl Codec for Tagged {
    fn decode<'a>(&'a mut self, input: &'a [u8]) -> Decoded<'a> {
        let end = input.iter().position(|&byte| byte == b'\n');
        end.map_or(Decoded::Incomplete, |end| Decoded::Frame {
            frame: &input[..end],
            consumed: end + 1,
        })
    }

    fn encode(&self, frame: &[u8], output: &mut Output) {
        [&[self.0 as u8], frame, b"\n"].into_iter().for_each(|piece| output.put(piece));
    }
}

/// Waits for the peer's `+`. Then it sends each piece behind its length, in four bytes.
#[derive(Default)]
pub struct Cipher(bool);

impl Transport for Cipher {
    fn receive(&mut self, bytes: &mut [u8], io: &mut TransportIo) -> io::Result<()> {
        let greeting = usize::from(!self.0 && !bytes.is_empty());
        self.0 |= greeting > 0;
        io.deliver(&bytes[greeting..]);
        Ok(())
    }

    fn send(&mut self, bytes: &[u8], io: &mut TransportIo) {
        io.write(&(bytes.len() as u32).to_be_bytes());
        io.write(bytes);
    }

    fn is_established(&self) -> bool {
        self.0
    }
}

#[derive(Clone)]
pub struct Program {
    pub plan: Plan,
    pub record: Record,
    pub room: Room,
}

/// Notes each call, and passes it on to the task's handler if there is one.
pub struct Observer {
    program: Program,
    task: Option<AsyncHandler>,
}

fn number_of(request: &[u8]) -> usize {
    usize::from(request[0] - b'0')
}

impl Program {
    pub fn handler(&self) -> Observer {
        let program = self.clone();
        let task =
            self.plan.is_task.then(|| AsyncHandler::new(|connection| program.serve(connection)));
        Observer { program: self.clone(), task }
    }

    async fn serve(self, mut connection: Connection) -> io::Result<()> {
        struct Ends(Record);
        impl Drop for Ends {
            fn drop(&mut self) {
                self.0.note(Seen::TaskEnded);
            }
        }
        let (_began, _ends) = (self.record.note(Seen::TaskBegan), Ends(self.record.clone()));
        let mut steps = &self.plan.on_open;
        loop {
            // The sends are awaited last, so that the other steps happen while they wait.
            let mut sends = Vec::new();
            for step in steps.iter().cloned() {
                let program = self.clone();
                match step {
                    Step::Send(size) => {
                        let (number, frame) = self.make(Way::Task, size);
                        sends.push((number, size, connection.send(frame)));
                    }
                    Step::Panic => self.panic(),
                    _ => _ = connection.ask(move |session| program.take(&step, session)).await,
                }
            }
            for (number, size, send) in sends {
                self.record.note(Seen::Began(Wait::Send));
                self.accept(send.await.is_ok(), number, size);
                self.record.note(Seen::Ended(Wait::Send));
            }
            steps = &self.plan.requests[number_of(&connection.recv().await?)].steps;
        }
    }

    fn make(&self, way: Way, size: usize) -> (usize, String) {
        let number = self.record.note(Seen::Made(way));
        let head = format!("{number} ");
        (number, "x".repeat(size - head.len()) + &head)
    }

    fn accept(&self, is_accepted: bool, number: usize, size: usize) {
        if is_accepted {
            self.record.note(Seen::Accepted(number, size));
        }
    }

    fn send(&self, way: Way, size: usize, send: impl FnOnce(String) -> bool) {
        let (number, frame) = self.make(way, size);
        self.accept(send(frame), number, size);
    }

    fn panic(&self) -> ! {
        self.record.note(Seen::BeganToClose);
        std::panic::resume_unwind(Box::new("as planned"))
    }

    /// Has `end` run after `time`, outside the session's turn.
    fn wait(
        &self,
        wait: Wait,
        time: Duration,
        session: &Session,
        end: impl FnOnce() + Send + 'static,
    ) {
        let record = self.record.clone();
        record.note(Seen::Began(wait));
        session.context().post_after(time, move || {
            record.note(Seen::Ended(wait));
            end();
        });
    }

    fn take(&self, step: &Step, session: &mut Session) {
        // These sends return nothing, and are documented to be dropped from here on.
        let (record, handle) = (&self.record, session.handle());
        let is_sending = !record.has(Seen::EndedOutput);
        match step.clone() {
            Step::Send(size) => {
                self.send(Way::Own, size, |frame| (session.send(frame), is_sending).1)
            }
            Step::SendByHandle(size) => {
                self.send(Way::Shared, size, |frame| handle.send(frame).is_ok())
            }
            Step::Broadcast(size) => {
                let is_reached = is_sending && handle.is_open() && !record.has(Seen::Switched);
                self.send(Way::Shared, size, |frame| (session.broadcast(frame), is_reached).1);
            }
            Step::SendToRoom(size) => {
                self.send(Way::Shared, size, |frame| self.room.broadcast(frame) > 0)
            }
            Step::Defer(time, size) => {
                let (program, reply) = (self.clone(), session.defer());
                let frame = size.map(|size| self.make(Way::Own, size));
                self.wait(Wait::Reply, time, session, move || {
                    if let Some((number, frame)) = frame {
                        program.accept(is_sending, number, frame.len());
                        reply.send(frame);
                    }
                });
            }
            Step::Hold(time) => {
                let hold = session.hold();
                self.wait(Wait::Hold, time, session, || drop(hold));
            }
            Step::Pause(time) => {
                session.pause_reading();
                self.wait(Wait::Pause, time, session, move || _ = handle.resume_reading());
            }
            Step::Drain => (record.note(Seen::AskedForDrain), session.request_drain()).1,
            Step::Timer(time, step) => {
                session.post_after(time, move |own: &mut Observer, s| own.program.take(&step, s));
            }
            Step::Repost => (record.note(Seen::Reposted), repost(&handle)).1,
            Step::Switch => (session.switch_codec(Tagged('B')), record.note(Seen::Switched)).0,
            Step::ShutdownWrite => (record.note(Seen::EndedOutput), session.shutdown_write()).1,
            Step::CloseWhenDone => (record.note(Seen::BeganToClose), session.close_when_done()).1,
            Step::Close => (record.note(Seen::BeganToClose), session.close()).1,
            Step::Abort => (record.note(Seen::BeganToClose), session.abort()).1,
            Step::Panic => self.panic(),
        }
    }
}

fn repost(handle: &SessionHandle) {
    // Computing takes no time in a simulation, so a job that never slept would stop the clock.
    let _ =
        handle.post(|session| (sim::sleep(Duration::from_millis(20)), repost(&session.handle())).1);
}

impl Observer {
    fn note(&mut self, seen: Seen) -> Option<&mut AsyncHandler> {
        self.program.record.note(seen);
        self.task.as_mut()
    }
}

impl Handler for Observer {
    fn on_open(&mut self, session: &mut Session) {
        self.program.room.join(session.handle());
        match self.note(Seen::Open) {
            Some(task) => task.on_open(session),
            None => {
                self.program.plan.on_open.iter().for_each(|step| self.program.take(step, session))
            }
        }
        self.note(Seen::Greeted);
    }

    fn on_frame(&mut self, session: &mut Session, frame: &[u8]) {
        let Some(task) = self.note(Seen::Request(number_of(frame))) else {
            let steps = &self.program.plan.requests[number_of(frame)].steps;
            return steps.iter().for_each(|step| self.program.take(step, session));
        };
        task.on_frame(session, frame);
    }

    fn on_read_complete(&mut self, session: &mut Session) {
        self.task.iter_mut().for_each(|task| task.on_read_complete(session));
    }

    fn on_drain(&mut self, session: &mut Session) {
        self.note(Seen::Drain).into_iter().for_each(|task| task.on_drain(session));
    }

    fn on_input_end(&mut self, session: &mut Session) {
        match self.note(Seen::InputEnd) {
            Some(task) => task.on_input_end(session),
            None => session.close_when_done(),
        }
    }

    fn on_stopping(&mut self, session: &mut Session) {
        match self.note(Seen::Stopping) {
            Some(task) => task.on_stopping(session),
            None => self.program.take(&Step::Send(10), session),
        }
    }

    fn on_close(&mut self, session: &mut Session, reason: CloseReason) {
        match self.note(Seen::Close(reason)) {
            Some(task) => task.on_close(session, reason),
            None => self.program.take(&Step::Send(10), session),
        }
    }
}
