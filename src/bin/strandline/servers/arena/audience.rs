//! All that a player knows of the room (chapter 18). Its tests supply an audience of their own.

// ANCHOR: audience
/// Those who hear what happens to a player: the room that the player is in.
pub trait Audience: Send + Sync {
    /// Sends `line` to all of them, from any thread. Lines keep the order of the calls.
    fn announce(&self, line: String);
}
// ANCHOR_END: audience
