//! Tells whether a text is still the one that was seen before.

/// The 64-bit FNV-1a hash of `text`. Unlike `std`'s hashers, it is the same in every release.
pub fn fingerprint(text: &str) -> String {
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", text.bytes().fold(0xcbf2_9ce4_8422_2325, mix))
}
