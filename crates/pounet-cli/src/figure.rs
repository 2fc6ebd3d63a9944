//! Draws a grid of panels with kuva.

use anyhow::{Result, anyhow};
use kuva::prelude::{
    BandPlot, Figure, Heatmap, Layout, LegendPosition, LinePlot, Plot, PngBackend, ReferenceLine, ScatterPlot,
    SvgBackend, TickFormat,
};
use kuva::render::render::Scene;
use pounet::plot::{Map, Panel, Scale, Series, Style};

/// Okabe and Ito's colours, which stay apart under colour blindness, and two more.
const COLOURS: [&str; 9] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#882255", "#999999"];
const PANEL: (f64, f64) = (560.0, 380.0);

pub fn svg(panels: &[Panel], columns: usize) -> String {
    SvgBackend.render_scene(&scene(panels, columns))
}

pub fn png(panels: &[Panel], columns: usize) -> Result<Vec<u8>> {
    PngBackend::new()
        .with_scale(1.5)
        .render_scene(&scene(panels, columns))
        .map_err(|cause| anyhow!("cannot draw the figure: {cause}"))
}

fn scene(panels: &[Panel], columns: usize) -> Scene {
    let figure =
        Figure::new(panels.len().div_ceil(columns), columns).with_cell_size(PANEL.0, PANEL.1).with_keep_panel_legends();
    let plots: Vec<Vec<Plot>> = panels.iter().map(plots).collect();
    figure
        .with_layouts(panels.iter().zip(&plots).map(|(panel, plots)| layout(panel, plots)).collect())
        .with_plots(plots)
        .render()
}

fn plots(panel: &Panel) -> Vec<Plot> {
    let (mut plots, mut colours) = (Vec::<Plot>::new(), COLOURS.into_iter().cycle());
    if let Some(Map { ranges: [x, y], rows, .. }) = &panel.map {
        plots.push(
            Heatmap::new()
                .with_data(rows.clone())
                .with_cell_size(1.0)
                .with_x_range(x.0, x.1)
                .with_y_range(y.0, y.1)
                .into(),
        );
    }
    for Series { name, style, points } in &panel.series {
        let label = (!name.is_empty()).then(|| literal(name));
        let line = |colour: &str, width: f64| LinePlot {
            legend_label: label.clone(),
            ..LinePlot::new().with_data(points.clone()).with_color(colour).with_stroke_width(width)
        };
        let dots =
            |colour: &str, size: f64| ScatterPlot::new().with_data(points.clone()).with_color(colour).with_size(size);
        match style {
            Style::Curve | Style::Marked => {
                let colour = colours.next().unwrap_or_default();
                plots.push(line(colour, 1.5).into());
                plots.extend((*style == Style::Marked).then(|| dots(colour, 3.0).into()));
            }
            Style::Reference => plots.push(line("#cccccc", 5.0).into()),
            Style::Dots => plots.push(ScatterPlot { legend_label: label.clone(), ..dots("#888888", 1.5) }.into()),
            Style::Band => {
                let ends = |end: usize| points.iter().skip(end).step_by(2);
                let band = BandPlot::new(ends(0).map(|end| end.0), ends(0).map(|end| end.1), ends(1).map(|end| end.1));
                plots.push(band.with_color(COLOURS[0]).with_opacity(0.2).with_legend(literal(name)).into());
            }
            Style::Rules => {}
        }
    }
    plots
}

fn layout(panel: &Panel, plots: &[Plot]) -> Layout {
    let mut layout = Layout::auto_from_plots(plots)
        .with_title(literal(&panel.title))
        .with_title_size(14)
        .with_x_label(literal(&panel.labels[0]))
        .with_y_label(literal(&panel.labels[1]))
        .with_legend_position(LegendPosition::OutsideRightTop);
    for &(x, _) in panel.series.iter().filter(|series| series.style == Style::Rules).flat_map(|series| &series.points) {
        layout = layout.with_reference_line(ReferenceLine::vertical(x).with_color("#bbbbbb"));
    }
    layout.show_colorbar &= !panel.map.as_ref().is_some_and(|map| map.is_nominal);
    let powers = || TickFormat::Custom(std::sync::Arc::new(|value| format!("{value:.0e}")));
    match panel.scale {
        Scale::Linear => layout.with_clamp_axis(),
        Scale::LogY => layout.with_log_y().with_y_tick_format(powers()),
        Scale::LogLog => layout.with_log_scale().with_y_tick_format(powers()),
    }
}

/// kuva reads what stands between dollar signs as mathematics, and XML has no control characters.
fn literal(text: &str) -> String {
    text.replace(char::is_control, " ").replace('$', "\\$")
}
