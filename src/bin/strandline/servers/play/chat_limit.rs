//! How fast people may chat (chapter 22).
//!
//! Invariant: the limit belongs to a name and an address, so a new connection brings no new allowance.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use strandline::sync::{Instant, Mutex};

use crate::servers::scores::name::Name;

/// So many lines may be said at once, and then one in each period.
const PERSON: (u32, Duration) = (5, Duration::from_secs(1));
/// This has room for a classroom, and stops one client that keeps changing its name.
const ADDRESS: (u32, Duration) = (60, Duration::from_millis(100));

/// When the lines so far will have been paid for, of a person or of all at one address.
#[derive(Default)]
pub struct ChatLimit(Mutex<BTreeMap<(IpAddr, Option<Name>), Instant>>);

impl ChatLimit {
    /// Counts a line, unless it is one too many.
    pub fn admits(&self, address: IpAddr, name: &Name) -> bool {
        let (mut paid, now) = (self.0.lock().unwrap(), Instant::now());
        paid.retain(|_, until| *until > now);
        let debts =
            [(Some(name.clone()), PERSON), (None, ADDRESS)].map(|(name, (burst, period))| {
                let key = (address, name);
                let until = *paid.get(&key).unwrap_or(&now) + period;
                (until - now <= period * burst).then_some((key, until))
            });
        let is_admitted = debts.iter().all(Option::is_some);
        paid.extend(debts.into_iter().flatten().filter(|_| is_admitted));
        is_admitted
    }
}
