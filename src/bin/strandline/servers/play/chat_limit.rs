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
        let person = (address, Some(name.clone()));
        let mut debts = Vec::new();
        for (key, (burst, period)) in [(person, PERSON), ((address, None), ADDRESS)] {
            let until = *paid.get(&key).unwrap_or(&now) + period;
            if until - now > period * burst {
                return false;
            }
            debts.push((key, until));
        }
        paid.extend(debts);
        true
    }
}
