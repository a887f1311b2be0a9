//! The one map: its walls, its pickups and the places where ships appear (chapter 22).
//!
//! Invariant: two walls either touch or leave room for a ship between them.

use super::geometry::{Rectangle, Vector};

/// The map is laid out on a grid of squares of this many units.
pub const TILE: i32 = 256;

pub const FIELD: Rectangle = tiles(0, 0, 32, 22);

#[rustfmt::skip]
pub const WALLS: [Rectangle; 28] = [
    // A shelter in each corner.
    tiles(3, 3, 4, 1), tiles(25, 3, 4, 1), tiles(3, 18, 4, 1), tiles(25, 18, 4, 1),
    tiles(3, 3, 1, 3), tiles(28, 3, 1, 3), tiles(3, 16, 1, 3), tiles(28, 16, 1, 3),
    // The court in the middle.
    tiles(12, 7, 2, 1), tiles(18, 7, 2, 1), tiles(12, 14, 2, 1), tiles(18, 14, 2, 1),
    tiles(12, 7, 1, 2), tiles(19, 7, 1, 2), tiles(12, 13, 1, 2), tiles(19, 13, 1, 2),
    // Cover on the way there.
    tiles(10, 2, 1, 3), tiles(21, 2, 1, 3), tiles(10, 17, 1, 3), tiles(21, 17, 1, 3),
    tiles(7, 8, 2, 1), tiles(23, 8, 2, 1), tiles(7, 13, 2, 1), tiles(23, 13, 2, 1),
    tiles(14, 3, 4, 1), tiles(14, 18, 4, 1), tiles(3, 10, 1, 2), tiles(28, 10, 1, 2),
];

#[rustfmt::skip]
pub const SPAWNS: [Vector; 12] = [
    corner(8, 11), corner(24, 11), corner(16, 5), corner(16, 17),
    corner(2, 2), corner(30, 2), corner(2, 20), corner(30, 20),
    corner(13, 1), corner(19, 21), corner(1, 8), corner(31, 14),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pickup {
    Repair = 0,
    TripleShot = 1,
}

/// A snapshot has one byte for these, so there can be eight at most.
pub const PICKUPS: [(Pickup, Vector); 5] = [
    (Pickup::TripleShot, corner(16, 11)),
    (Pickup::Repair, corner(5, 5)),
    (Pickup::Repair, corner(27, 5)),
    (Pickup::Repair, corner(5, 17)),
    (Pickup::Repair, corner(27, 17)),
];

/// Whether `point` is in a wall or off the field.
pub fn is_solid(point: Vector) -> bool {
    !FIELD.contains(point) || WALLS.iter().any(|wall| wall.contains(point))
}

/// Whether the straight way from `from` to `to` is free, judged at every half tile.
pub fn is_clear(from: Vector, to: Vector) -> bool {
    let steps = (to - from).length() / (TILE / 2) + 1;
    (1..=steps).all(|step| !is_solid(from + (to - from).scaled(step, steps)))
}

/// Where a circle at `centre` comes to rest once the walls and the edge have pushed it out. Pushing
/// it straight away from each wall is what lets a ship slide along one, and round its corners.
pub fn push_out(mut centre: Vector, radius: i32) -> Vector {
    for wall in &WALLS {
        let nearest = wall.nearest(centre);
        let away = centre - nearest;
        if away.is_shorter_than(radius) {
            centre = nearest + away.scaled(radius, away.length().max(1));
        }
    }
    let margin = Vector::new(radius, radius);
    Rectangle { min: FIELD.min + margin, max: FIELD.max - margin }.nearest(centre)
}

const fn corner(column: i32, row: i32) -> Vector {
    Vector::new(column * TILE, row * TILE)
}

const fn tiles(column: i32, row: i32, width: i32, height: i32) -> Rectangle {
    Rectangle { min: corner(column, row), max: corner(column + width, row + height) }
}
