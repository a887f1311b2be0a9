//! Writes boards as HTML: a plain table of one failing run, and the data for `viewer.js`.
//!
//! The data holds the source files that the runs went through, read from the current folder.
//!
//! Invariant: every text goes through [`escape`] or [`quoted`], so it stays text.

use std::collections::BTreeMap;
use std::fs;

use strandline::explore::level::{Actor, Board, Ending, Move, Position, Step};
use strandline::json::quoted;

use crate::board::shortest_failure;

type Place = &'static std::panic::Location<'static>;

/// The version of the data, which `viewer.js` checks.
const VERSION: u32 = 1;

/// A broken program for the reader to make fail, and a mended one that cannot be made to.
pub struct Level {
    /// Who the reader is: "the scheduler", "the network" or "the disk".
    pub role: &'static str,
    /// A few words.
    pub title: &'static str,
    /// What the program does, and what the reader is to bring about. Backticks mark code.
    pub goal: &'static str,
    /// What the mended program does differently.
    pub cure: &'static str,
    /// Makes the board of the broken program.
    pub broken: fn() -> Board,
    /// Makes that of the mended one.
    pub mended: fn() -> Board,
}

impl Level {
    /// The level as a part of a page, which must also load `viewer.js` and `viewer.css`, and in
    /// plain Markdown.
    ///
    /// # Errors
    ///
    /// If the broken program cannot fail, or the mended one can.
    pub fn html_and_markdown(&self) -> Result<[String; 2], String> {
        let (broken, mended) = ((self.broken)(), (self.mended)());
        if shortest_failure(&broken).is_none() {
            return Err("the broken program cannot fail".into());
        }
        if let Some((_, message)) = shortest_failure(&mended) {
            return Err(format!("the mended program can fail: {message}"));
        }
        let (role, title, goal) = (escape(self.role), escape(self.title), prose(self.goal));
        let before =
            format!("<p class=\"level-title\"><span>Be {role}</span> {title}</p>\n<p>{goal}</p>");
        let after = format!("<p class=\"level-cure\"><b>Mended:</b> {}</p>\n", prose(self.cure));
        Ok([section(&before, &[&broken, &mended], &after), self.markdown(&broken)])
    }

    /// The goal, and in a fold the shortest run that reaches it.
    fn markdown(&self, broken: &Board) -> String {
        let Self { role, title, goal, cure, .. } = self;
        let (rows, message) = rows(broken, &mut Sources::default());
        let mut table = "| Who | Does | In |\n| --- | --- | --- |\n".to_owned();
        for [who, what, code] in rows {
            let code = if code.is_empty() { code } else { format!("`{code}`") };
            let cells = [escape(&who), escape(&what), code].map(|cell| cell.replace('|', "\\|"));
            table += &format!("| {} |\n", cells.join(" | "));
        }
        format!(
            "**Be {role}: {title}.** {goal}\n\n<details>\n<summary>The shortest run that fails\
             </summary>\n\n{table}\n```text\n{message}\n```\n\n**Mended:** {cure}\n\n</details>\n"
        )
    }
}

fn section(before: &str, boards: &[&Board], after: &str) -> String {
    let mut sources = Sources::default();
    let table = table(boards[0], &mut sources);
    let boards = array(boards, |it| board(it, &mut sources));
    let files = array(&sources.0, |(path, text)| format!("[{},{}]", quoted(path), quoted(text)));
    format!(
        "<section class=\"level\">\n{before}\n{table}{after}<script type=\"application/json\">\
         {{\"version\":{VERSION},\"files\":{files},\"boards\":{boards}}}</script>\n</section>\n"
    )
}

/// The shortest failing run: who does what in which line of code, and the failure's message.
fn rows<'a>(board: &'a Board, sources: &mut Sources) -> (Vec<[String; 3]>, &'a str) {
    let (moves, message) = shortest_failure(board).unwrap_or_default();
    let row = |step: &Step| {
        let code = step.place.and_then(|place| sources.line(place)).unwrap_or_default();
        [&board.actors[step.actor], &step.text, code.trim()].map(str::to_owned)
    };
    (moves.iter().flat_map(|it| &it.steps).map(row).collect(), message)
}

/// Those rows, for print and for a browser without scripts.
fn table(board: &Board, sources: &mut Sources) -> String {
    let (steps, message) = rows(board, sources);
    let mut rows = String::new();
    for step in steps {
        let [who, what, code] = step.map(|cell| escape(&cell));
        rows += &format!("<tr><td>{who}</td><td>{what}</td><td><code>{code}</code></td></tr>\n");
    }
    format!(
        "<div class=\"level-plain\"><p>The shortest run that fails:</p><table>\n\
         <thead><tr><th>Who</th><th>Does</th><th>In</th></tr></thead>\n\
         {rows}</table>\n<p>{}</p></div>\n",
        escape(message)
    )
}

/// The files that places have been met in, by path. One that cannot be read is empty.
#[derive(Default)]
struct Sources(BTreeMap<String, String>);

impl Sources {
    fn line(&mut self, place: Place) -> Option<&str> {
        let read = || fs::read_to_string(place.file()).unwrap_or_default();
        let text = self.0.entry(place.file().replace('\\', "/")).or_insert_with(read);
        text.lines().nth(place.line() as usize - 1)
    }

    fn json(&mut self, place: Option<Place>) -> String {
        match place.filter(|place| self.line(place).is_some()) {
            Some(it) => format!("[{},{}]", quoted(&it.file().replace('\\', "/")), it.line()),
            None => "null".into(),
        }
    }
}

fn board(board: &Board, sources: &mut Sources) -> String {
    let actors = array(&board.actors, |name| quoted(name));
    let positions = array(&board.positions, |it| position(it, sources));
    format!(r#"{{"actors":{actors},"positions":{positions}}}"#)
}

fn position(position: &Position, sources: &mut Sources) -> String {
    let actors = array(&position.actors, |Actor { place, status, holds }| {
        let (place, status) = (sources.json(*place), quoted(status));
        let holds = array(holds, |lock| quoted(lock));
        format!(r#"{{"place":{place},"status":{status},"holds":{holds}}}"#)
    });
    let values =
        array(&position.values, |(name, value)| format!("[{},{}]", quoted(name), quoted(value)));
    let moves = array(&position.moves, |Move { actor, label, steps, to }| {
        let (label, steps) = (quoted(label), array(steps, step));
        format!(r#"{{"actor":{actor},"label":{label},"steps":{steps},"to":{to}}}"#)
    });
    let failure = match &position.ending {
        Some(Ending::Failed(message)) => quoted(message),
        Some(Ending::Passed) | None => "null".into(),
    };
    format!(r#"{{"actors":{actors},"values":{values},"moves":{moves},"failure":{failure}}}"#)
}

fn step(Step { actor, text, is_fault, .. }: &Step) -> String {
    format!(r#"{{"actor":{actor},"text":{},"fault":{is_fault}}}"#, quoted(text))
}

fn array<T>(items: impl IntoIterator<Item = T>, json: impl FnMut(T) -> String) -> String {
    format!("[{}]", items.into_iter().map(json).collect::<Vec<_>>().join(","))
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Text in which every other piece between backticks is code.
fn prose(text: &str) -> String {
    let piece = |(index, piece): (usize, &str)| match index % 2 {
        0 => escape(piece),
        _ => format!("<code>{}</code>", escape(piece)),
    };
    text.split('`').enumerate().map(piece).collect()
}
