//! A grid of panels, as SVG.

use anyhow::Result;
use kuva::prelude::{Figure, Heatmap, Layout, LegendPosition, LinePlot, Plot, ScatterPlot, SvgBackend, TickFormat};

/// Okabe and Ito's colours, which stay apart under colour blindness, and two more.
const COLOURS: [&str; 9] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#882255", "#999999"];
const PIXELS: usize = 80;
const PANEL: (f64, f64) = (560.0, 380.0);

#[derive(Clone, Copy, PartialEq)]
pub enum Scale {
    Linear,
    LogY,
    LogLog,
}

pub struct Panel {
    title: String,
    labels: [String; 2],
    scale: Scale,
    plots: Vec<Plot>,
    colours: usize,
}

impl Panel {
    pub fn new(title: &str, x: &str, y: &str, scale: Scale) -> Self {
        Self { title: literal(title), labels: [literal(x), literal(y)], scale, plots: Vec::new(), colours: 0 }
    }

    /// A function of two inputs, in colour. `values` takes rows of points, and gives NaN for a blank.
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
        let map = Heatmap::new().with_data(values(&points)?.chunks(PIXELS).map(<[f64]>::to_vec)).with_cell_size(1.0);
        let map = map.with_x_range(ranges[0].0, ranges[0].1).with_y_range(ranges[1].0, ranges[1].1);
        Ok(Self { plots: vec![map.into()], ..Self::new(title, x, y, Scale::Linear) })
    }

    /// A line in the next colour. With no name, it is not in the legend.
    pub fn curve(&mut self, name: &str, points: impl IntoIterator<Item = (f64, f64)>) {
        let line =
            LinePlot::new().with_data(self.drawable(points)).with_color(self.next_colour()).with_stroke_width(1.5);
        self.plots.push(if name.is_empty() { line } else { line.with_legend(literal(name)) }.into());
    }

    /// A broad grey line, for others to be drawn over.
    pub fn reference(&mut self, name: &str, points: impl IntoIterator<Item = (f64, f64)>) {
        self.plots.push(
            LinePlot::new()
                .with_data(self.drawable(points))
                .with_color("#cccccc")
                .with_stroke_width(5.0)
                .with_legend(literal(name))
                .into(),
        );
    }

    /// A line with a mark at each point.
    pub fn marked(&mut self, name: &str, points: &[(f64, f64)]) {
        let marks = ScatterPlot::new()
            .with_data(self.drawable(points.iter().copied()))
            .with_color(COLOURS[self.colours % COLOURS.len()]);
        self.curve(name, points.iter().copied());
        self.plots.push(marks.with_size(3.0).into());
    }

    fn next_colour(&mut self) -> &'static str {
        self.colours += 1;
        COLOURS[(self.colours - 1) % COLOURS.len()]
    }

    fn drawable(&self, points: impl IntoIterator<Item = (f64, f64)>) -> Vec<(f64, f64)> {
        let shows = |&(x, y): &(f64, f64)| {
            x.is_finite()
                && y.is_finite()
                && (y > 0.0 || self.scale == Scale::Linear)
                && (x > 0.0 || self.scale != Scale::LogLog)
        };
        points.into_iter().filter(shows).collect()
    }

    fn layout(&self) -> Layout {
        let layout = Layout::auto_from_plots(&self.plots).with_title(&self.title).with_title_size(14);
        let layout = layout
            .with_x_label(&self.labels[0])
            .with_y_label(&self.labels[1])
            .with_legend_position(LegendPosition::OutsideRightTop);
        let powers = || TickFormat::Custom(std::sync::Arc::new(|value| format!("{value:.0e}")));
        match self.scale {
            Scale::Linear => layout.with_clamp_axis(),
            Scale::LogY => layout.with_log_y().with_y_tick_format(powers()),
            Scale::LogLog => layout.with_log_scale().with_y_tick_format(powers()),
        }
    }
}

/// kuva reads what stands between dollar signs as mathematics, and XML has no control characters.
fn literal(text: &str) -> String {
    text.replace(char::is_control, " ").replace('$', "\\$")
}

pub fn render(panels: Vec<Panel>, columns: usize) -> String {
    let figure =
        Figure::new(panels.len().div_ceil(columns), columns).with_cell_size(PANEL.0, PANEL.1).with_keep_panel_legends();
    let layouts = panels.iter().map(Panel::layout).collect();
    SvgBackend.render_scene(
        &figure.with_layouts(layouts).with_plots(panels.into_iter().map(|panel| panel.plots).collect()).render(),
    )
}
