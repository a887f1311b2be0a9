//! Cuts a failing list down to the items that matter (chapter 20).
//!
//! Invariant: the list in hand always fails.

// ANCHOR: shrink
/// Returns some of `items`, in their order, that still fail, and that stop failing if any single one
/// of them is left out. `items` is known to fail, and `fails` tries another list.
///
/// Each try is a whole simulated run. So where only a few items matter, the number of tries must
/// grow with the logarithm of the list's length, not with the length.
// The tests allow 4 + 4k² tries for each bit of the length, where k items matter.
pub(super) fn shrink<T: Clone>(mut items: Vec<T>, mut fails: impl FnMut(&[T]) -> bool) -> Vec<T> {
    let mut size = items.len();
    while size > 0 {
        let before = items.len();
        // From the end, since leaving out a late fault moves none of the earlier ones.
        for start in (0..before).step_by(size).rev() {
            let rest = [&items[..start], &items[(start + size).min(items.len())..]].concat();
            if fails(&rest) {
                items = rest;
            }
        }
        // An item that was needed may have been so only for the sake of one that has now gone.
        if size > 1 || items.len() == before {
            size /= 2;
        }
    }
    items
}
// ANCHOR_END: shrink
