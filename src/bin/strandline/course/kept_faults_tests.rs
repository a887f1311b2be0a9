//! The simulator's kept faults do not go stale.

use std::path::Path;

use super::checkout::Checkout;
use super::kept_faults;

#[test]
fn every_kept_fault_still_fits_the_engine() {
    let checkout = Checkout::around(Path::new(env!("CARGO_MANIFEST_DIR"))).unwrap();
    let faults = kept_faults::read(&checkout).unwrap_or_else(|error| panic!("{error}"));
    assert!(faults.len() >= 15);
}
