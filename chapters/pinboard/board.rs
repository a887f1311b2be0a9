//! The pinboard of the page "A whole service": logins, a POST route, rooms on demand and a log.

// ANCHOR: state
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use strandline::exec::{KeyedDispatcher, OrderedTaskQueue};
use strandline::io::{Actor, Promise};
use strandline::net::{NetworkService, Room};
use strandline::store::Wal;
use strandline::task::Connection;
use strandline::web::{Request, Response, Routes, WebSocket, random_token};

#[derive(Default)]
struct State {
    /// Each token's user.
    users: BTreeMap<String, String>,
    notes: BTreeMap<String, Vec<String>>,
    /// Only the topics that somebody is watching have a room.
    rooms: BTreeMap<String, Room>,
}

impl State {
    /// An event is `login TOKEN NAME` or `note TOPIC TEXT`.
    fn apply(&mut self, event: &str) {
        match event.splitn(3, ' ').collect::<Vec<_>>()[..] {
            ["login", token, name] => _ = self.users.insert(token.into(), name.into()),
            ["note", topic, text] => {
                self.notes.entry(topic.into()).or_default().push(text.into());
                self.rooms.get(topic).inspect(|room| _ = room.broadcast(text));
            }
            _ => panic!("the log holds an event that this version does not know"),
        }
    }
}

#[derive(Clone)]
struct Board {
    password: &'static str,
    state: Actor<State>,
    log: Arc<Wal>,
    /// One thread, which may block. It takes events in order, so the log and the state agree.
    disk: Arc<OrderedTaskQueue<()>>,
}

impl Board {
    /// Makes `event` durable, and only then applies it.
    async fn record(&self, event: String) -> Result<(), Response> {
        let ((promise, is_stored), board) = (Promise::new(), self.clone());
        let _ = self.disk.try_push(&(), move || {
            if board.log.append(event.as_bytes()).is_ok() {
                board.state.post(move |state| {
                    state.apply(&event);
                    promise.keep(());
                });
            }
        });
        // If the queue is full or the disk fails, the promise is dropped, and this is `None`.
        is_stored.await.ok_or(Response::text(503, "That could not be stored."))
    }
}
// ANCHOR_END: state

// ANCHOR: routes
fn word(text: Option<String>) -> Result<String, Response> {
    let is_word =
        |it: &String| (1..=40).contains(&it.len()) && it.chars().all(char::is_alphanumeric);
    text.filter(is_word).ok_or(Response::text(400, "A name or a topic is one word."))
}

impl Board {
    async fn log_in(self, request: Request) -> Result<Response, Response> {
        if request.form("password").as_deref() != Some(self.password) {
            return Err(Response::text(401, "That is not the password."));
        }
        let (name, token) = (word(request.form("name"))?, random_token());
        self.record(format!("login {token} {name}")).await?;
        let cookie = format!("token={token}; HttpOnly; SameSite=Strict");
        Ok(Response::text(200, "Welcome.").header("Set-Cookie", &cookie))
    }

    async fn user(&self, request: &Request) -> Result<String, Response> {
        let token = request.cookie("token").unwrap_or_default().to_owned();
        let name = self.state.ask(move |state| state.users.get(&token).cloned()).await;
        name.flatten().ok_or(Response::text(401, "Log in first."))
    }

    async fn pin(self, request: Request) -> Result<Response, Response> {
        let (name, topic) = (self.user(&request).await?, word(request.query("topic"))?);
        let text = String::from_utf8_lossy(request.body());
        self.record(format!("note {topic} {name}: {text}")).await?;
        Ok(Response::text(201, "Pinned."))
    }

    /// Sends a topic's notes, and then each new one, for as long as the client stays.
    async fn watch(self, mut connection: Connection) -> io::Result<()> {
        let topic = connection.request().and_then(Request::identity::<String>).unwrap().clone();
        let (session, joined) = (connection.handle(), topic.clone());
        // Both in one job, so that no note falls between the old ones and the new.
        self.state.post(move |state| {
            state.notes.get(&joined).into_iter().flatten().for_each(|it| _ = session.send(it));
            state.rooms.entry(joined).or_insert(Room::new(WebSocket::server())).join(session);
        });
        while connection.recv().await.is_ok() {}
        let session = connection.handle();
        self.state.post(move |state| {
            state.rooms.get(&topic).inspect(|room| _ = room.leave(&session));
            state.rooms.retain(|_, room| !room.is_empty());
        });
        Ok(())
    }
}
// ANCHOR_END: routes

// ANCHOR: serve
pub fn serve(address: &str, password: &'static str) -> io::Result<()> {
    let (log, stored) = Wal::open("pinboard.wal")?;
    let mut state = State::default();
    stored.records().for_each(|(_, event)| state.apply(&String::from_utf8_lossy(event)));

    let disk = Arc::new(OrderedTaskQueue::new(KeyedDispatcher::builder().workers(1).start()?));
    let service = NetworkService::builder().start()?;
    let board =
        Board { password, state: Actor::new(service.context(), state), log: Arc::new(log), disk };

    let either = |outcome: Result<Response, Response>| outcome.unwrap_or_else(|refusal| refusal);
    let [first, second, third] = [(); 3].map(|()| board.clone());
    let routes = Routes::new()
        .max_body(4096)
        .route_async("POST", "/login", async move |request| either(first.log_in(request).await))
        .route_async("POST", "/notes", async move |request| either(second.pin(request).await));
    let codec = WebSocket::server().routes(routes).authorize(async move |request| {
        third.user(&request).await?;
        word(request.query("topic"))
    });
    service.listen_async(address, codec, |connection| board.watch(connection))?;
    service.run_until_signal()
}
// ANCHOR_END: serve
