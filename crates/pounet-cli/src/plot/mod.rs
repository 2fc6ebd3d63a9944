//! Figures: panels of curves, points and maps, drawn by kuva.

mod figure;

pub use figure::{Panel, Scale, render};
