//! The few shapes that the picture is made of. Lengths are in pixels.

use maud::{Markup, html};

use crate::analysis::check::Severity;
use crate::model::MegabytesPerSecond;

#[derive(Debug, Clone, Copy)]
pub(super) struct Point {
    pub x: i32,
    pub y: i32,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Rect {
    pub x: i32,
    pub y: i32,
    pub width: i32,
    pub height: i32,
}

impl Rect {
    pub fn left(self) -> Point {
        Point { x: self.x, y: self.y + self.height / 2 }
    }

    pub fn right(self) -> Point {
        Point { x: self.x + self.width, ..self.left() }
    }

    pub fn draw(self, class: &str) -> Markup {
        html! { rect class=(class) x=(self.x) y=(self.y) width=(self.width) height=(self.height) rx="5" {} }
    }
}

pub(super) fn text(x: i32, y: i32, class: &str, words: &str) -> Markup {
    html! { text class=[Some(class).filter(|class| !class.is_empty())] x=(x) y=(y) { (words) } }
}

/// `words`, cut to so many characters. No font is at hand to measure them.
pub(super) fn cut(words: &str, length: usize) -> String {
    match words.chars().count() > length {
        true => format!("{words:.0$}…", length - 1),
        false => words.into(),
    }
}

/// A line's width grows with the square root of its rate, which differ by a hundred times.
pub(super) fn line(path: &str, class: &str, rate: Option<MegabytesPerSecond>) -> Markup {
    let width = rate.map_or(1.5, |rate| (f64::from(rate.get()).sqrt() / 56.0).clamp(1.0, 18.0));
    html! { path class=(class) d=(path) stroke-width=(format!("{width:.1}")) {} }
}

pub(super) fn gigabytes_per_second(rate: MegabytesPerSecond) -> String {
    format!("{:.0} GB/s", f64::from(rate.get()) / 1000.0)
}

/// An octagon for an error, and a triangle for a warning, so that neither needs its colour.
pub(super) fn sign(Point { x, y }: Point, severity: Severity) -> Markup {
    let corners: &[[i32; 2]] = match severity {
        Severity::Error => {
            &[[-4, -9], [4, -9], [9, -4], [9, 4], [4, 9], [-4, 9], [-9, 4], [-9, -4]]
        }
        _ => &[[0, -11], [10, 7], [-10, 7]],
    };
    let points = corners.iter().map(|[right, down]| format!("{},{}", x + right, y + down));
    html! {
        polygon class=(severity) points=(crate::model::join(points, " ")) {}
        (text(x, y + 4, "sign", "!"))
    }
}
