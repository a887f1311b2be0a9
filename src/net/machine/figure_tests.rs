//! Draws chapter 15's figure of the phases from the machine's own moves, and holds the book to it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::Action;
use super::test_world::{Move, World};

const FIGURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/book/src/figures/ch15_phases.svg");
const MARK: &str = "  <!-- The drawing -->\n";
/// Each box, its colour and its middle. `Aborted` is drawn as part of `CutOff`.
const BOXES: [(&str, &str, i32, i32); 7] = [
    ("Handshake", "muted", 130, 20),
    ("Open", "blue", 130, 110),
    ("Finishing", "blue", 130, 200),
    ("Closing", "green", 130, 290),
    ("Release", "muted", 130, 380),
    ("CutOff", "red", 400, 200),
    ("Reset", "muted", 400, 380),
];

#[test]
fn the_books_figure_has_the_machines_moves() {
    let mut arrows = BTreeSet::new();
    World::EASY.explore(|before, how, after| match how {
        Move::Action(end @ (Action::Release | Action::Reset)) => {
            arrows.insert((format!("{:?}", after.phase), format!("{end:?}")));
        }
        _ if before.phase != after.phase => {
            arrows.insert((format!("{:?}", before.phase), format!("{:?}", after.phase)));
        }
        _ => {}
    });
    let merged = |name: String| name.replace("Aborted", "CutOff");
    let arrows = arrows.into_iter().map(|(from, to)| (merged(from), merged(to)));
    let drawing = draw(arrows.filter(|(from, to)| from != to).collect());

    let figure = std::fs::read_to_string(FIGURE).unwrap().replace('\r', "");
    let (_, shown) = figure.split_once(MARK).unwrap();
    assert!(shown == drawing, "put this in {FIGURE}, after {MARK}{drawing}");
}

fn draw(arrows: BTreeSet<(String, String)>) -> String {
    let mut svg =
        "  <title>The phases of a session, and every move between them</title>\n".to_owned();
    let places: BTreeMap<_, _> = BOXES.iter().map(|&(name, _, x, y)| (name, (x, y))).collect();
    for (name, colour, x, y) in BOXES {
        let (left, top) = (x - 60, y - 18);
        let class = format!("class=\"box {colour}\"");
        _ = writeln!(
            svg,
            r#"  <rect x="{left}" y="{top}" width="120" height="36" rx="4" {class}/>"#
        );
        _ = writeln!(svg, r#"  <text x="{x}" y="{}" class="middle mono">{name}</text>"#, y + 5);
    }
    for (from, to) in arrows {
        let ((x1, y1), (x2, y2)) = (places[&*from], places[&*to]);
        let path = match (x2 - x1, y2 - y1) {
            // Round the boxes in between.
            (0, far @ 91..) if x1 == 130 => {
                let (bend, end) = (100 - far / 3, y2 + far / 9 - 25);
                format!("M68 {y1}C{bend} {y1} {bend} {end} 66 {end}")
            }
            (0, _) => format!("M{x1} {}V{}", y1 + 20, y2 - 22),
            (1.., down) => format!("M{} {y1}L{} {}", x1 + 62, x2 - 64, y2 - down / 12),
            _ => format!("M{} {}L{} {y2}", x1 - 30, y1 + 20, x2 + 64),
        };
        let class = if to == "CutOff" || to == "Reset" { "arrow red" } else { "arrow" };
        _ = writeln!(svg, r#"  <path d="{path}" class="{class}"/><!-- {from} to {to} -->"#);
    }
    svg + "</svg>\n"
}
