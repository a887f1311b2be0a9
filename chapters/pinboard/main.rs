//! Runs the pinboard on port 9000, with the password that is its one argument.

mod board;

#[cfg(test)]
mod tests;

fn main() -> std::io::Result<()> {
    let password = std::env::args().nth(1).expect("give it a password");
    board::serve("127.0.0.1:9000", password.leak())
}
