//! Points and rectangles, in whole units (chapter 22).
//!
//! The page repeats this arithmetic to predict its own ship. Whole numbers give the same result in
//! Rust and in JavaScript, on every machine.

use std::f64::consts::TAU;
use std::ops::{Add, Sub};

/// A position, or the difference between two. `y` grows downwards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Vector {
    pub x: i32,
    pub y: i32,
}

impl Vector {
    pub const ZERO: Self = Self::new(0, 0);

    pub const fn new(x: i32, y: i32) -> Self {
        Self { x, y }
    }

    /// `angle` is in 256ths of a turn, clockwise from the right.
    pub fn from_angle(angle: u8, length: i32) -> Self {
        let (sin, cos) = (f64::from(angle) * TAU / 256.0).sin_cos();
        Self::new(
            (cos * f64::from(length)).round() as i32,
            (sin * f64::from(length)).round() as i32,
        )
    }

    pub fn angle(self) -> u8 {
        (f64::from(self.y).atan2(f64::from(self.x)) * 256.0 / TAU).round() as i32 as u8
    }

    /// Rounded down.
    pub fn length(self) -> i32 {
        (self.x * self.x + self.y * self.y).isqrt()
    }

    pub fn is_shorter_than(self, length: i32) -> bool {
        self.x * self.x + self.y * self.y < length * length
    }

    /// Multiplied by a fraction, and rounded towards zero.
    pub fn scaled(self, numerator: i32, denominator: i32) -> Self {
        Self::new(self.x * numerator / denominator, self.y * numerator / denominator)
    }
}

impl Add for Vector {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y)
    }
}

impl Sub for Vector {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y)
    }
}

/// From its top left corner to its bottom right one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rectangle {
    pub min: Vector,
    pub max: Vector,
}

impl Rectangle {
    /// The point in the rectangle that is nearest to `point`.
    pub fn nearest(&self, point: Vector) -> Vector {
        Vector::new(point.x.clamp(self.min.x, self.max.x), point.y.clamp(self.min.y, self.max.y))
    }

    pub fn contains(&self, point: Vector) -> bool {
        self.nearest(point) == point
    }
}
