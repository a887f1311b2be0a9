//! `check --class`: grades a folder of students into one CSV table.
//!
//! Invariant: whatever a student's folder is called, a spreadsheet reads its name as text.

use std::path::Path;

use super::chapter::Chapter;
use super::checker::Checker;
use super::checkout::names_in;
use super::grade::{Grader, Outcome, Until};
use super::hidden::HiddenMistakes;
use super::report::Grade;
use super::staging::StagingArea;
use crate::cli::terminal::{Output, printable};
use crate::cli::{Error, Result};

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// Prints a row for each folder in `class`, with the number of tests passed in each chapter.
pub fn print_table(checker: &Checker, class: &Path, chapters: &[&Chapter]) -> Result {
    let (students, files): (Vec<_>, Vec<_>) =
        names_in(class)?.into_iter().partition(|name| !class.join(name).is_file());
    if students.is_empty() {
        let error = Error::usage(format!("there is no student's folder in {class:?}"));
        return Err(error.advise("Give each student a folder there, or grade one with --from."));
    }
    for file in files {
        Output::Stderr.line(format_args!("warning: {file:?} is not a folder, and is not graded"));
    }

    // Without a byte-order mark, Excel reads UTF-8 as the system's code page.
    let mark = if students.iter().all(|name| name.is_ascii()) { "" } else { "\u{feff}" };
    let (mut header, mut most) = (format!("{mark}student"), 0);
    for chapter in chapters {
        let tests = count_tests(checker, chapter)?;
        header += &format!(",chapter {} (of {tests})", chapter.number);
        most += tests;
    }
    Output::Stdout.result(format!("{header},total (of {most}),notes"))?;

    for student in students {
        let checker = Checker { from: Some(class.join(&student)), until: Until::End, ..*checker };
        let (mut row, mut total, mut notes) = (text_cell(&student), 0, Vec::new());
        for chapter in chapters {
            let grade = checker.grade(chapter)?;
            row += &format!(",{}", grade.marks());
            total += grade.marks();
            if let Grade::Refused(Outcome { failure: Some(why), .. }) = &grade {
                let cause = why.lines().next().unwrap_or_default();
                notes.push(format!("chapter {}: {cause}", chapter.number));
            }
        }
        Output::Stdout.result(format!("{row},{total},{}", text_cell(&notes.join("; "))))?;
    }
    Ok(())
}

/// Counted on the reference, since there may be no student whose file compiles.
fn count_tests(checker: &Checker, chapter: &Chapter) -> Result<usize> {
    let (staging, filters) = (StagingArea::open(checker.checkout, 0)?, chapter.filters());
    let grader = Grader::build(&staging, &[], &filters, checker.limit)?
        .map_err(|error| Error::failure(format!("the engine does not compile\n{error}")))?;
    let mut count = grader.names(&filters).len();
    for subject in chapter.steps.iter().flat_map(|step| &step.subject) {
        count += HiddenMistakes::read(checker.checkout, chapter, subject)?.outcomes();
    }
    Ok(count)
}

/// `text` as a quoted cell. An apostrophe goes before whatever a spreadsheet would take for a
/// formula, a number, a date or a truth value, since quotes alone do not prevent that.
fn text_cell(text: &str) -> String {
    let lower = text.to_lowercase();
    let is_date = MONTHS.iter().any(|month| lower.starts_with(month))
        && lower.contains(|c: char| c.is_ascii_digit());
    let is_value = is_date || ["true", "false"].contains(&lower.trim());
    let apostrophe =
        if is_value || text.starts_with(|c: char| !c.is_alphabetic()) { "'" } else { "" };
    format!("\"{apostrophe}{}\"", printable(text).replace('"', "\"\""))
}

#[cfg(test)]
mod tests {
    use super::text_cell;

    #[test]
    fn a_name_is_never_a_formula_a_number_or_a_second_cell() {
        for name in ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "007", "Mar-1", "TRUE"] {
            assert_eq!(text_cell(name), format!("\"'{name}\""));
        }
        for name in ["Ada", "Marta", "Ольга", "Lovelace, Ada", ""] {
            assert_eq!(text_cell(name), format!("\"{name}\""));
        }
        assert_eq!(text_cell("a\",=1\r\n"), r#""a"",=1\r\n""#);
    }
}
