//! How a stream of bytes is cut into frames (chapter 15).

mod traits;

#[cfg(not(feature = "mine-15"))]
mod frames;
#[cfg(feature = "mine-15")]
#[path = "../../../exercises/15_sessions/frames.rs"]
#[rustfmt::skip]
mod frames;

mod halves;

#[cfg(test)]
mod frames_tests;

pub use frames::{LengthPrefixed, Lines, Raw};
pub(super) use halves::{Decoder, Encoder};
pub use traits::{Codec, Decoded};
