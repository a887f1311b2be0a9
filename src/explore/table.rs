//! Lays out a run's steps, a column for each thread, so that they fit one screen.
//!
//! Invariant: a row has text in one column only, so a long text may run over its empty neighbours.

use std::fmt;

use super::trace::Place;

const MAX_ROWS: usize = 24;

/// Leaves room to indent the table on a screen of 100 columns.
const MAX_WIDTH: usize = 96;

/// The width of `step | `.
const MARGIN: usize = 7;

const BAR: &str = " | ";

#[derive(Clone, Default)]
pub(super) struct Table {
    pub threads: Vec<String>,
    pub rows: Vec<Row>,
}

#[derive(Clone)]
pub(super) struct Row {
    pub thread: usize,
    pub text: String,
    pub place: String,
    pub source: Option<Place>,
}

/// Where each thread's column starts, and last of all where the places do.
struct Columns(Vec<usize>);

impl Table {
    /// The rows that fit a screen. A race shows where threads change over, so the middles of long
    /// turns go first, and then the steps furthest from the failure.
    fn rows_to_show(&self, all: bool) -> Vec<usize> {
        let height = |shown: &[usize]| {
            shown.len() + shown.windows(2).filter(|pair| pair[1] > pair[0] + 1).count()
        };
        let mut shown: Vec<usize> = (0..self.rows.len()).collect();
        for reach in [5, 3] {
            if all || height(&shown) <= MAX_ROWS {
                return shown;
            }
            shown.retain(|&row| {
                let thread = |row: usize| self.rows.get(row).map(|row| row.thread);
                row < reach || (row - reach..=row + reach).any(|near| thread(near) != thread(row))
            });
        }
        while height(&shown) > MAX_ROWS {
            shown.drain(..shown.len().saturating_sub(MAX_ROWS).max(1));
        }
        shown
    }

    /// Gives every column the width of its longest text, or as near to that as the screen allows.
    fn columns(&self, shown: &[&Row]) -> Columns {
        let mut longest: Vec<usize> = self.threads.iter().map(|name| width(name)).collect();
        for row in shown {
            longest[row.thread] = longest[row.thread].max(width(&row.text));
        }
        let places = shown.iter().map(|row| width(&row.place)).fold("where".len(), usize::max);
        let no_wider_than = |limit: usize| {
            let (mut starts, mut next, mut end) = (Vec::new(), 0, 0);
            for &text in &longest {
                starts.push(next);
                end = end.max(next + text + BAR.len());
                next += text.min(limit) + BAR.len();
            }
            starts.push(end);
            Columns(starts)
        };
        let fits = |columns: &Columns| MARGIN + columns.0[longest.len()] + places <= MAX_WIDTH;
        (1..MAX_WIDTH).rev().map(no_wider_than).find(fits).unwrap_or_else(|| no_wider_than(0))
    }
}

impl Columns {
    fn has_room(&self, column: usize, text: &str) -> bool {
        self.0[column] + width(text) + BAR.len() <= self.0[column + 1]
    }

    /// One line, on which `cell` supplies each column's text.
    fn line<'a>(&self, step: &str, cell: impl Fn(usize) -> &'a str, place: &'a str) -> String {
        let mut line = String::new();
        for (column, &start) in self.0.iter().enumerate() {
            // A column that an earlier text has run over gets no bar.
            if width(&line) <= start {
                let text = if column + 1 == self.0.len() { place } else { cell(column) };
                line = format!("{line:start$}{BAR}{text}");
            }
        }
        format!("{step:>4}{line}").trim_end().to_owned()
    }
}

/// `{:#}` leaves no row out.
impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.rows_to_show(f.alternate());
        let columns = self.columns(&shown.iter().map(|&row| &self.rows[row]).collect::<Vec<_>>());
        let single = |step: &str, thread: usize, text: &str, place: &str| {
            columns.line(step, |column| if column == thread { text } else { "" }, place)
        };

        let names = || self.threads.iter().enumerate();
        if names().all(|(thread, name)| columns.has_room(thread, name)) {
            writeln!(f, "{}", columns.line("step", |column| &self.threads[column], "where"))?;
        } else {
            names()
                .try_for_each(|(thread, name)| writeln!(f, "{}", single("", thread, name, "")))?;
        }

        let mut next = 0;
        for index in shown {
            if index > next {
                writeln!(f, " ...{BAR}{} not shown", index - next)?;
            }
            next = index + 1;
            let Row { thread, text, place, .. } = &self.rows[index];
            writeln!(f, "{}", single(&next.to_string(), *thread, text, place))?;
        }
        Ok(())
    }
}

fn width(text: &str) -> usize {
    text.chars().count()
}
