//! Counting a listener's connections by the address that they come from (chapter 17).

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv6Addr};

use crate::sync::{Arc, Mutex};

/// How many more connections an address may have that are not open sessions.
const UNOPENED_FACTOR: usize = 8;

/// An address, and whether the count is of its open sessions.
type Key = (IpAddr, bool);

pub(crate) struct Seats {
    most: usize,
    taken: Mutex<BTreeMap<Key, usize>>,
}

/// One connection's place in the count. Dropping it frees the place.
pub(super) struct Seat(Arc<Seats>, Key);

impl Seats {
    pub(super) fn new(most: usize) -> Arc<Self> {
        Arc::new(Self { most, taken: Mutex::default() })
    }

    pub(super) fn take(self: &Arc<Self>, address: IpAddr, is_open: bool) -> Option<Seat> {
        // One subscriber is given a whole /64.
        let network = match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        };
        let most = self.most.saturating_mul(if is_open { 1 } else { UNOPENED_FACTOR });
        let mut taken = self.taken.lock().unwrap();
        let count = taken.entry((network, is_open)).or_default();
        (*count < most).then(|| {
            *count += 1;
            Seat(self.clone(), (network, is_open))
        })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut taken = self.0.taken.lock().unwrap();
        match taken.get_mut(&self.1) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = taken.remove(&self.1),
        }
    }
}
