//! Draws a grid of panels with kuva.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use kuva::prelude::{
    BandPlot, ColorMap, Figure, Heatmap, Layout, LegendPosition, LinePlot, Plot, PngBackend, ReferenceLine,
    ScatterPlot, SvgBackend, TickFormat,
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
    let panels: Vec<Panel> = panels.iter().cloned().map(rescaled).collect();
    let plots: Vec<Vec<Plot>> = panels.iter().map(plots).collect();
    figure
        .with_layouts(panels.iter().zip(&plots).map(|(panel, plots)| layout(panel, plots)).collect())
        .with_plots(plots)
        .render()
}

/// kuva takes a very small range for none at all, so the labels carry a power of ten.
fn rescaled(mut panel: Panel) -> Panel {
    fn rescale(label: &mut String, values: Vec<&mut f64>) {
        let power = values.iter().fold(0.0, |largest: f64, value| largest.max(value.abs())).log10().floor();
        if (-300.0..-4.0).contains(&power) || power > 8.0 {
            values.into_iter().for_each(|value| *value /= 10f64.powf(power));
            *label += &format!(" / 1e{power}");
        }
    }
    if panel.scale == Scale::Linear {
        let (rules, others): (Vec<_>, Vec<_>) =
            panel.series.iter_mut().partition(|series| series.style == Style::Rules);
        let (mut xs, mut ys): (Vec<_>, Vec<_>) =
            others.into_iter().flat_map(|series| &mut series.points).map(|(x, y)| (x, y)).unzip();
        xs.extend(rules.into_iter().flat_map(|series| &mut series.points).map(|(x, _)| x));
        if let Some(Map { ranges: [x, y], rows, .. }) = &mut panel.map {
            xs.extend([&mut x.0, &mut x.1]);
            ys.extend([&mut y.0, &mut y.1]);
            rescale(&mut panel.title, rows.iter_mut().flatten().collect());
        }
        panel.labels.iter_mut().zip([xs, ys]).for_each(|(label, values)| rescale(label, values));
    }
    panel
}

fn plots(panel: &Panel) -> Vec<Plot> {
    let (mut plots, mut colours) = (Vec::<Plot>::new(), COLOURS.into_iter().cycle());
    if let Some(Map { ranges: [x, y], rows, .. }) = &panel.map {
        let blanked = |share: f64| if share.is_nan() { "#ffffff".into() } else { ColorMap::Viridis.map(share) };
        plots.push(
            Heatmap::new()
                .with_color_map(ColorMap::Custom(Arc::new(blanked)))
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
                plots.push(band.with_color(COLOURS[0]).with_opacity(0.2).into());
                // kuva's legend leaves bands out, so a line of no length stands for it.
                plots.push(line("#cce3f0", 8.0).with_data([points[0]; 2]).into());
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
    if let Some(Map { ranges: [x, y], is_nominal, .. }) = &panel.map {
        layout.show_colorbar = !is_nominal;
        layout = layout.with_x_axis_min(x.0).with_x_axis_max(x.1).with_y_axis_min(y.0).with_y_axis_max(y.1);
    }
    let powers = || TickFormat::Custom(Arc::new(|value| format!("{value:.0e}")));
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
