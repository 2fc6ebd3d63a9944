//! The variational problems of Actor, Huang and Trask.

use anyhow::{Context, Result};
use pounet::{Formula, Model, Problem, Recipe, SolveOptions};

use super::bench::{grid, partition_panel};
use super::study::{Study, number, rate};
use pounet::plot::{Panel, Scale, Style};

const V1: &str = "domain = { x = [0, 1] }
equation = { source = 2, exact = 'x * (1 - x)' }
boundary = { on = 'all', dirichlet = 0 }";
const V2_SOLUTION: &str = "sqrt(hypot(x, y)) * sin(atan2(y, x) / 2)";
/// The slides' rows for V2: the method, its cells, the size of its system, and its error.
const PUBLISHED: [[&str; 4]; 4] = [
    ["slides: polynomial-spline network", "16", "48", "0.0262"],
    ["slides: uniform finite elements", "18", "16", "0.0362"],
    ["slides: uniform finite elements", "72", "49", "0.0231"],
    ["slides: adaptive finite elements", "120", "72", "0.0242"],
];
const V1_PENALTY: f64 = 1e6;
const V2_PENALTY: f64 = 1000.0;

fn slides(epochs: usize, penalty: f64, (cells, intervals, degree): (Option<usize>, usize, usize)) -> SolveOptions {
    let recipe = Recipe { epochs: Some(epochs), ..Recipe::default() };
    SolveOptions {
        atol: Some(1e-9),
        penalty: Some(penalty),
        cells,
        knots: Some(intervals - 1),
        degree: Some(degree),
        recipe,
        ..SolveOptions::default()
    }
}

/// The RMS distance from the exact solution, in its units.
fn error(model: &Model) -> Result<f64> {
    let (report, output) = (model.report(), &model.report().outputs[0]);
    let scaled = report
        .solution
        .as_ref()
        .and_then(|solution| solution.true_error)
        .context("the problem has no exact solution")?;
    Ok(if report.tol.is_some() { scaled * output.abs_error / output.error } else { scaled })
}

pub fn run(study: &mut Study) -> Result<()> {
    smooth(study)?;
    slit(study)
}

fn smooth(study: &mut Study) -> Result<()> {
    let (problem, epochs, counts) = (Problem::from_toml(V1)?, study.epochs, [4, 8, 16, 32]);
    let series = [("a constant cell for each hat", None), ("2 constant cells", Some(2)), ("4 constant cells", Some(4))];
    let (mut convergence, mut rows) =
        (Panel::new("V1", "intervals between knots", "L2 error", Scale::LogLog), Vec::new());
    for (name, cells) in series {
        let errors = study.each(name, &counts, |&count| {
            error(&pounet::solve(&problem, &slides(epochs, V1_PENALTY, (cells, count, 0)))?)
        })?;
        let points: Vec<(f64, f64)> = counts.iter().map(|&count| count as f64).zip(errors.iter().copied()).collect();
        convergence.add(Style::Marked, name, points.iter().copied());
        rows.push(
            [name.to_owned()]
                .into_iter()
                .chain(errors.into_iter().map(number))
                .chain([format!("{:.2}", rate(&points))])
                .collect(),
        );
    }
    let caption = format!("V1 by the slides' method, with β = {V1_PENALTY:e}: L2 errors by the number of intervals.");
    study.table("v1", &caption, &["cells", "4", "8", "16", "32", "rate"], &rows)?;

    let penalties = [1e1, 1e2, 1e4, 1e6];
    let floors = study.each("penalties", &penalties, |&penalty| {
        error(&pounet::solve(&problem, &slides(epochs, penalty, (None, 2, 1)))?)
    })?;
    let mut rows: Vec<_> = penalties
        .iter()
        .zip(floors)
        .map(|(&penalty, floor)| vec![number(penalty), number(floor), number(0.5 / penalty)])
        .collect();
    rows.push(vec![
        "none: the default".into(),
        number(error(&pounet::solve(&problem, &SolveOptions { atol: Some(1e-13), ..SolveOptions::default() })?)?),
        "0".into(),
    ]);
    study.table(
        "v1-floor",
        "V1 with linear cells, which hold the solution, so that only the penalty's error is left.",
        &["β", "L2 error", "1/(2β)"],
        &rows,
    )?;

    let (model, x, title) = (
        pounet::solve(&problem, &slides(epochs, V1_PENALTY, (Some(4), 8, 0)))?,
        grid(801),
        "V1: 4 constant cells, 9 hats",
    );
    let [mut values, mut slopes] = ["u", "u′"].map(|label| Panel::new(title, "x", label, Scale::Linear));
    values.add(Style::Reference, "exact", x.iter().map(|&x| (x, x * (1.0 - x))));
    values.add(Style::Curve, "model", x.iter().copied().zip(model.eval(&x)?));
    slopes.add(Style::Reference, "exact", x.iter().map(|&x| (x, 1.0 - 2.0 * x)));
    slopes.add(Style::Curve, "model", x.iter().copied().zip(model.gradient(&x)?));
    study.figure("v1", vec![values, slopes, partition_panel(title, &model)?, convergence], 2)
}

fn slit(study: &mut Study) -> Result<()> {
    let problem = Problem::from_toml(&format!(
        "domain = {{ x = [-1, 1], y = [0, 1] }}
        equation = {{ exact = '{V2_SOLUTION}' }}
        boundary = [{{ on = 'all', dirichlet = '{V2_SOLUTION}' }}, {{ on = {{ x = [-1, 0], y = 0 }}, neumann = 0 }}]"
    ))?;
    let jobs = [
        (
            format!("the slides' method, 9 × 9 hats, β = {V2_PENALTY}"),
            SolveOptions { atol: None, ..slides(study.epochs, V2_PENALTY, (Some(16), 8, 1)) },
        ),
        ("the default, within 48 unknowns".into(), SolveOptions { max_unknowns: Some(48), ..SolveOptions::default() }),
        ("the default".into(), SolveOptions::default()),
    ];
    let models = study.each("V2", &jobs, |(_, options)| Ok(pounet::solve(&problem, options)?))?;
    let (mut rows, mut panels): (Vec<Vec<String>>, _) =
        (PUBLISHED.map(|row| row.map(String::from).into()).into(), Vec::new());
    let (exact, half) = (Formula::new(V2_SOLUTION, &["x", "y"])?, [(-1.0, 1.0), (0.0, 1.0)]);
    let map = |title: String, values: &dyn Fn(&[f64]) -> pounet::Result<Vec<f64>>| {
        Panel::map(&title, ["x", "y"], half, values)
    };
    for ((name, _), model) in jobs.iter().zip(&models) {
        let unknowns = model.report().solution.as_ref().map_or(0, |solution| solution.unknowns);
        rows.push(vec![
            name.clone(),
            model.cells().to_string(),
            unknowns.to_string(),
            number(error(model)? * 2f64.sqrt()),
        ]);
        panels.push(map(format!("u: {name}"), &|x| model.eval(x))?);
        panels.push(map("error".into(), &|x| {
            Ok(model.eval(x)?.iter().zip(exact.eval(x)?).map(|(own, exact)| own - exact).collect())
        })?);
        panels.push(map("heaviest cell".into(), &|x| model.heaviest_cells(x))?.nominal());
    }
    let caption = "V2 on the half domain. Our errors are absolute, in the L2 norm; the slides' are as published.";
    study.table("v2", caption, &["method", "cells", "size of the system", "L2 error"], &rows)?;
    study.figure("v2", panels, 3)
}
