//! Making other people's text safe to show.

/// Someone else's text, with every control character but the tab spelt out as an escape, so that it
/// cannot move the cursor or recolour the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && character != '\t' {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
