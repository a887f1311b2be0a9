//! The game's scores in the broker's JetStream, so that they follow a room from server to server.
//!
//! Each data folder stores its own totals for a player, in a subject of its own, and a score is the
//! sum of those. A total can be stored again and again, so nothing is ever counted twice, and taking
//! in an old folder is the same as recovering from an outage. book/src/formats.md has the layout.
//!
//! Invariant: a total is read and queued for the broker under one lock, so totals never go back.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use strandline::io::IoContext;
use strandline::json;
use strandline::observe::Logger;
use strandline::relay::Nats;
use strandline::store::{fs, replace_file};
use strandline::sync::{Arc, Mutex};
use strandline::task::{
    ChannelReceiver, ChannelSender, Semaphore, block_on, channel, sleep, spawn,
};

use super::name::Name;
use super::score_store::ScoreStore;
use super::table::Score;
use crate::cli::{Error, Result};

const STREAM: &str = "strandline-scores";
const PREFIX: &str = "strandline.scores.v1";
const ID_HEADER: &str = "strandline folder 1\n";
const RETRY: Duration = Duration::from_millis(500);
/// How many scores may wait for the broker to be shown. Others are only stored, when it is back.
const MOST_WAITING: usize = 4096;

pub struct JetStream {
    nats: Nats,
    store: Arc<ScoreStore>,
    /// Names this server's data folder.
    id: String,
    in_order: Mutex<()>,
    waiting: Semaphore,
    /// Asks for all of this folder's totals to be stored again.
    catch_up: ChannelSender<()>,
    context: IoContext,
    logger: Logger,
    /// Whether the broker has JetStream, if it has said. One that has had it is waited for.
    is_present: Mutex<Option<bool>>,
}

impl JetStream {
    /// Makes the stream if there is none, and begins to store what the folder `data` holds.
    pub fn open(
        nats: &Nats,
        store: &Arc<ScoreStore>,
        data: &Path,
        context: &IoContext,
        logger: &Logger,
    ) -> Result<Arc<Self>> {
        let (catch_up, asked) = channel(1);
        let scores = Arc::new(Self {
            nats: nats.clone(),
            store: Arc::clone(store),
            id: folder_id(data)?,
            in_order: Mutex::new(()),
            waiting: Semaphore::new(MOST_WAITING),
            catch_up,
            context: context.clone(),
            logger: logger.clone(),
            is_present: Mutex::new(None),
        });
        // Asked here, so that a broker without JetStream is named before the first player comes.
        let _ = block_on(scores.create_stream());
        context.spawn(Arc::clone(&scores).keep_up(asked));
        Ok(scores)
    }

    /// Stores this folder's totals for `player`, and then calls `then` with the sum of all folders'.
    /// While the broker is away, that waits.
    pub fn settle(
        self: &Arc<Self>,
        room: &Name,
        player: &Name,
        then: impl FnOnce(Score) + Send + 'static,
    ) {
        let Some(permit) = self.waiting.try_acquire() else {
            let _ = self.catch_up.try_send(());
            return;
        };
        let (this, room, player) = (Arc::clone(self), room.clone(), player.clone());
        self.context.spawn(async move {
            let _permit = permit;
            while *this.is_present.lock().unwrap() != Some(false) {
                if this.put(&room, &player).await.is_ok()
                    && let Ok(score) = this.sum(&room, &player).await
                {
                    return then(score);
                }
                let _ = this.catch_up.try_send(());
                sleep(RETRY).await;
            }
            then(this.store.score_in_room(&room, &player));
        });
    }

    /// Stores all of this folder's totals: at the start, and after each failure.
    async fn keep_up(self: Arc<Self>, asked: ChannelReceiver<()>) {
        let mut complaint = String::new();
        loop {
            match Arc::clone(&self).put_all().await {
                Ok(()) => {
                    complaint.clear();
                    let _ = asked.recv().await;
                }
                Err(_) if *self.is_present.lock().unwrap() == Some(false) => {
                    sleep(20 * RETRY).await
                }
                Err(error) if complaint == error.to_string() => {}
                Err(error) => {
                    complaint = error.to_string();
                    self.logger.warn(format_args!("scores wait for JetStream: {complaint}"));
                }
            }
            sleep(RETRY).await;
        }
    }

    async fn put_all(self: Arc<Self>) -> io::Result<()> {
        self.create_stream().await?;
        for batch in self.store.players_in_rooms().chunks(64) {
            let start = |(room, player): &(Name, Name)| {
                let (this, room, player) = (Arc::clone(&self), room.clone(), player.clone());
                spawn(async move { this.put(&room, &player).await })
            };
            for stored in batch.iter().map(start).collect::<Vec<_>>() {
                stored.await??;
            }
        }
        Ok(())
    }

    async fn create_stream(&self) -> io::Result<()> {
        let config = format!(
            r#"{{"name":"{STREAM}","subjects":["{PREFIX}.>"],"max_msgs_per_subject":1,"storage":"file"}}"#
        );
        let account = self.ask("$JS.API.INFO", "").await;
        let is_off = account.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound);
        if is_off && self.is_present.lock().unwrap().is_none() {
            *self.is_present.lock().unwrap() = Some(false);
            self.logger
                .error("NATS has no JetStream, so scores stay here; start nats-server with -js");
        }
        account?;
        *self.is_present.lock().unwrap() = Some(true);
        if self.ask(&format!("$JS.API.STREAM.INFO.{STREAM}"), "").await.is_err() {
            self.ask(&format!("$JS.API.STREAM.CREATE.{STREAM}"), &config).await?;
        }
        Ok(())
    }

    async fn put(&self, room: &Name, player: &Name) -> io::Result<()> {
        let stored = {
            let _in_order = self.in_order.lock().unwrap();
            let Score { kills, deaths, .. } = self.store.score_in_room(room, player);
            if kills + deaths == 0 {
                return Ok(());
            }
            self.ask(&subject(room, player, &self.id), &format!("{kills} {deaths}"))
        };
        stored.await.map(drop)
    }

    async fn sum(&self, room: &Name, player: &Name) -> io::Result<Score> {
        let filter = format!(r#"{{"subjects_filter":"{}"}}"#, subject(room, player, "*"));
        let info = self.ask(&format!("$JS.API.STREAM.INFO.{STREAM}"), &filter).await?;
        let subjects = json::field(&info, "state").and_then(|state| json::field(state, "subjects"));
        let mut sum = Score::default();
        for (subject, _) in json::members(subjects.unwrap_or_default()) {
            let last = format!(r#"{{"last_by_subj":"{subject}"}}"#);
            let reply = self.ask(&format!("$JS.API.STREAM.MSG.GET.{STREAM}"), &last).await?;
            let (kills, deaths) = totals(&reply).unwrap_or_default();
            sum.kills = sum.kills.saturating_add(kills);
            sum.deaths = sum.deaths.saturating_add(deaths);
        }
        Ok(sum)
    }

    /// A request of JetStream's, which is queued by this call. Its reply is JSON.
    fn ask(
        &self,
        subject: &str,
        payload: &str,
    ) -> impl Future<Output = io::Result<String>> + use<> {
        let reply = self.nats.request(subject, payload.as_bytes());
        async {
            let reply = String::from_utf8_lossy(&reply.await?).trim().to_owned();
            let Some(error) = json::field(&reply, "error") else { return Ok(reply) };
            // These too say that JetStream is off, for the broker or for the account.
            let is_off = matches!(json::field(error, "err_code"), Some("10076" | "10039"));
            let kind = if is_off { ErrorKind::NotFound } else { ErrorKind::Other };
            Err(io::Error::new(kind, json::field(error, "description").unwrap_or(error)))
        }
    }
}

pub(super) fn subject(room: &Name, player: &Name, folder: &str) -> String {
    let hex =
        |name: &Name| name.folded().bytes().map(|byte| format!("{byte:02x}")).collect::<String>();
    format!("{PREFIX}.{}.{}.{folder}", hex(room), hex(player))
}

/// The kills and deaths in the reply to a request for a message, whose payload is in Base64.
pub(super) fn totals(reply: &str) -> Option<(u64, u64)> {
    let data = json::plain_string(json::field(json::field(reply, "message")?, "data")?)?;
    let text = String::from_utf8(from_base64(data)).ok()?;
    let (kills, deaths) = text.split_once(' ')?;
    kills.parse().ok().zip(deaths.parse().ok())
}

/// Each digit brings six bits, and every eight of those are a byte. The padding is ignored.
fn from_base64(text: &str) -> Vec<u8> {
    const ALPHABET: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut bytes = Vec::new();
    let (mut bits, mut count) = (0, 0);
    for digit in text.chars().map_while(|digit| ALPHABET.find(digit)) {
        bits = bits << 6 | digit;
        count += 6;
        if count >= 8 {
            count -= 8;
            bytes.push((bits >> count) as u8);
        }
    }
    bytes
}

/// Reads the name of the folder `data`, or gives it one.
pub(super) fn folder_id(data: &Path) -> Result<String> {
    let path = data.join("folder-id.txt");
    let text = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let text = format!("{ID_HEADER}{:016x}\n", RandomState::new().hash_one(0));
            replace_file(&path, text.as_bytes()).map_err(io::Error::from)?;
            text
        }
        Err(error) => return Err(Error::cannot(format!("read {path:?}"), &error)),
        Ok(bytes) => String::from_utf8_lossy(&bytes).into(),
    };
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let id = text.strip_prefix(ID_HEADER).map(str::trim);
    let id = id.filter(|id| id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit()));
    id.map(str::to_lowercase).ok_or_else(|| {
        Error::failure(format!("{path:?} is not a folder's name of version 1")).advise(
            "Restore it from a copy. Without it, this folder's scores would be counted twice.",
        )
    })
}
