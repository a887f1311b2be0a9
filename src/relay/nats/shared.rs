//! What a client's handles share with its link (chapter 24).

use std::collections::BTreeMap;

use super::outbox::Outbox;
use crate::PanicHook;
use crate::explore::Dice;
use crate::observe::{Counter, Logger};
use crate::sync::{Arc, Mutex};

/// How the subjects of replies begin.
pub(super) const INBOX: &str = "_INBOX.";

pub(crate) struct Shared {
    pub(super) subscribers: Mutex<Subscribers>,
    pub(super) outbox: Mutex<Outbox>,
    /// The addresses that the cluster last announced.
    pub(super) announced: Mutex<Vec<String>>,
    /// What the broker has lately forbidden, in its own words.
    pub denials: Mutex<Vec<String>>,
    pub(super) denied: Counter,
    pub(super) dice: Mutex<Dice>,
    pub(super) panics: PanicHook,
    pub logger: Logger,
}

#[derive(Default)]
pub(super) struct Subscribers {
    pub by_id: BTreeMap<u64, Arc<Subscriber>>,
    pub last_id: u64,
}

pub(super) struct Subscriber {
    pub subject: String,
    pub on_message: OnMessage,
}

type OnMessage = Box<dyn Fn(&str, &[u8]) + Send + Sync>;

impl Shared {
    /// Lets `fill` add to the outbox, and sees that the link comes for it.
    pub fn with_outbox<R>(&self, fill: impl FnOnce(&mut Outbox) -> R) -> R {
        let mut outbox = self.outbox.lock().unwrap();
        let (result, idle_link) = (fill(&mut outbox), outbox.claim_flush());
        drop(outbox);
        // A link that refuses the job is closing, and empties the outbox itself.
        if let Some(link) = idle_link {
            let _ = link.post(|session| session.request_drain());
        }
        result
    }

    pub fn random(&self) -> u64 {
        self.dice.lock().unwrap().next()
    }
}
