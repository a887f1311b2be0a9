//! Counting connections by the address that they come from (chapter 17).

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv6Addr};

use crate::sync::{Arc, Mutex};

/// How many more connections an address may have that are not open sessions.
const UNOPENED_FACTOR: usize = 8;

/// Gives a connection from an address, open or not, a place in the count until that is dropped. It is
/// a closure, so that a program which sets no limit has none of this code.
pub(super) type TakeSeat = Arc<dyn Fn(IpAddr, bool) -> Option<Arc<dyn Send + Sync>> + Send + Sync>;

/// An address, and whether the count is of its open sessions.
type Key = (IpAddr, bool);

struct Seat(Arc<Mutex<BTreeMap<Key, usize>>>, Key);

pub(super) fn seats(sessions: usize) -> TakeSeat {
    let counts: Arc<Mutex<BTreeMap<Key, usize>>> = Arc::default();
    Arc::new(move |address, is_open| {
        // One subscriber is given a whole /64.
        let network = match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        };
        let most = sessions.saturating_mul(if is_open { 1 } else { UNOPENED_FACTOR });
        let mut taken = counts.lock().unwrap();
        let count = Some(taken.entry((network, is_open)).or_default()).filter(|it| **it < most)?;
        *count += 1;
        Some(Arc::new(Seat(counts.clone(), (network, is_open))))
    })
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut taken = self.0.lock().unwrap();
        match taken.get_mut(&self.1) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = taken.remove(&self.1),
        }
    }
}
