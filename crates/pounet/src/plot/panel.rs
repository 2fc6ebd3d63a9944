//! What one pair of axes shows, for any plotting library to draw.

use serde::Serialize;

use crate::error::Result;

/// Along each side of a map.
const PIXELS: usize = 120;

/// Which axes are logarithmic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    /// Neither.
    Linear,
    /// The vertical one.
    LogY,
    /// Both.
    LogLog,
}

/// How a series of points is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    /// A line in the next colour.
    Curve,
    /// The same, with a mark at each point.
    Marked,
    /// A broad grey line, for others to be drawn over.
    Reference,
    /// Grey dots.
    Dots,
    /// A faint vertical line at each point.
    Rules,
    /// A shaded range. Its lower and its upper ends stand by turns.
    Band,
}

/// Points with a style. With no name, it is not in the legend.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs)]
pub struct Series {
    pub name: String,
    pub style: Style,
    pub points: Vec<(f64, f64)>,
}

/// Values in colour on an even grid.
#[derive(Clone, Debug, Serialize)]
pub struct Map {
    /// Of the horizontal and the vertical axis.
    pub ranges: [(f64, f64); 2],
    /// From the bottom up, with NaN for a blank.
    pub rows: Vec<Vec<f64>>,
    /// Whether the values only tell regions apart.
    pub is_nominal: bool,
}

/// One pair of axes.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs)]
pub struct Panel {
    pub title: String,
    pub labels: [String; 2],
    pub scale: Scale,
    pub series: Vec<Series>,
    pub map: Option<Map>,
}

impl Panel {
    /// Empty axes.
    pub fn new(title: &str, x: &str, y: &str, scale: Scale) -> Self {
        Self { title: title.into(), labels: [x.into(), y.into()], scale, series: Vec::new(), map: None }
    }

    /// A function of two inputs, in colour. `values` takes rows of points.
    pub fn map(
        title: &str,
        [x, y]: [&str; 2],
        ranges: [(f64, f64); 2],
        values: &dyn Fn(&[f64]) -> Result<Vec<f64>>,
    ) -> Result<Self> {
        let at = |(low, high): (f64, f64), pixel: usize| low + (high - low) * (pixel as f64 + 0.5) / PIXELS as f64;
        let points: Vec<f64> = (0..PIXELS * PIXELS)
            .flat_map(|pixel| [at(ranges[0], pixel % PIXELS), at(ranges[1], pixel / PIXELS)])
            .collect();
        let rows = values(&points)?.chunks(PIXELS).map(<[f64]>::to_vec).collect();
        Ok(Self { map: Some(Map { ranges, rows, is_nominal: false }), ..Self::new(title, x, y, Scale::Linear) })
    }

    /// Says that a map's values only tell regions apart.
    #[must_use]
    pub fn nominal(self) -> Self {
        Self { map: self.map.map(|map| Map { is_nominal: true, ..map }), ..self }
    }

    /// Adds those of some points that the axes can show.
    pub fn add(&mut self, style: Style, name: &str, points: impl IntoIterator<Item = (f64, f64)>) {
        let shows = |&(x, y): &(f64, f64)| {
            x.is_finite()
                && y.is_finite()
                && (y > 0.0 || self.scale == Scale::Linear)
                && (x > 0.0 || self.scale != Scale::LogLog)
        };
        let points: Vec<_> = points.into_iter().filter(shows).collect();
        self.series.extend((!points.is_empty()).then(|| Series { name: name.into(), style, points }));
    }
}
