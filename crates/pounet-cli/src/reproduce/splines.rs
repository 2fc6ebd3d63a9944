//! The regression problems of Actor, Huang and Trask, "Polynomial-Spline Networks with Exact Integrals and
//! Convergence Rates".

use anyhow::Result;
use pounet::{FitOptions, Knots, Recipe, Trainer};

use super::bench::{Target, loss_panel, partition_panel};
use super::study::{Study, number, rate};
use pounet::plot::{Panel, Scale, Style};

/// Cells, intervals between knots, and the degree of the polynomials.
type Size = (usize, usize, usize);

/// A sequence of nets, each with the number that grows along it.
struct Series {
    name: String,
    /// The rate that the approximation theory of a smooth function gives, if it is a power law.
    theory: Option<usize>,
    sizes: Vec<(usize, Size)>,
}

fn refinements() -> [(&'static str, Vec<Series>); 3] {
    // With a cell for each hat, the nets hold every continuous piecewise polynomial of one degree more.
    let together = |degree: usize| Series {
        name: format!("degree {degree}"),
        theory: Some(degree + 2),
        sizes: [3, 5, 9, 17, 25, 33].map(|cells| (cells - 1, (cells, cells - 1, degree))).into(),
    };
    let splines = |cells: usize| Series {
        name: format!("{cells} linear cells"),
        theory: None,
        sizes: [8, 16, 32, 64].map(|intervals| (intervals, (cells, intervals, 1))).into(),
    };
    let degrees = |cells: usize| Series {
        name: format!("{cells} {}", if cells == 1 { "cell" } else { "cells" }),
        theory: None,
        sizes: (1..=6).map(|degree| (degree, (cells, 2 * cells, degree))).collect(),
    };
    [
        ("cells", (0..=3).map(together).collect()),
        ("splines", [2, 4, 8].map(splines).into()),
        ("degree", [1, 4, 8].map(degrees).into()),
    ]
}

fn options((cells, intervals, degree): Size, epochs: usize) -> FitOptions {
    let recipe = Recipe {
        trainer: Some(Trainer::Lsgd),
        epochs: Some(epochs),
        ridge: Some(1e-3),
        ridge_epochs: Some(epochs / 10),
        ..Recipe::default()
    };
    FitOptions {
        cells: Some(cells),
        knots: Some(Knots::Count(intervals - 1)),
        degree: Some(degree),
        recipe,
        ..FitOptions::tol(1e-14)
    }
}

pub fn run(study: &mut Study) -> Result<()> {
    let targets = [Target::new("R1", "sin(2*pi*x)")?, Target::new("R2", "abs(sin(3*pi*x^2)) + abs(cos(5*pi*x^2))")?];
    let (mut errors, mut rates, mut convergence, mut pictures, mut defaults) = (vec![], vec![], vec![], vec![], vec![]);
    for target in &targets {
        for (refined, all) in refinements() {
            let sizes: Vec<Size> = all.iter().flat_map(|series| series.sizes.iter().map(|&(_, size)| size)).collect();
            let title = format!("{}, refined in {refined}", target.name);
            let mut fits = study.each(&title, &sizes, |&size| target.fit(&options(size, study.epochs)))?.into_iter();
            let by_degree = refined == "degree";
            let (axis, scale) =
                if by_degree { ("degree", Scale::LogY) } else { ("intervals between knots", Scale::LogLog) };
            let mut panel = Panel::new(&title, axis, "relative L2 error", scale);
            for Series { name, theory, sizes } in all {
                let points: Vec<(f64, f64)> =
                    sizes.iter().zip(&mut fits).map(|(&(count, _), fit)| (count as f64, fit.error)).collect();
                for (&(_, (cells, intervals, degree)), &(_, error)) in sizes.iter().zip(&points) {
                    let size = [cells, intervals + 1, degree].map(|count| count.to_string());
                    errors.push([&[target.name.clone(), refined.into()], &size[..], &[number(error)]].concat());
                }
                let measured = if by_degree {
                    format!(
                        "{:.2} digits a degree",
                        rate(&points.iter().map(|&(degree, error)| (10f64.powf(degree), error)).collect::<Vec<_>>())
                    )
                } else {
                    // The coarsest nets gain most from their free knots, which would hide the rate.
                    format!("{:.2}", rate(&points[points.len() - 3..]))
                };
                let theory = theory.map_or(String::new(), |order| order.to_string());
                rates.push(vec![
                    target.name.clone(),
                    refined.into(),
                    name.clone(),
                    measured,
                    theory,
                    number(points[points.len() - 1].1),
                ]);
                panel.add(Style::Marked, &name, points.iter().copied());
            }
            convergence.push(panel);
        }
        let (shown, title) =
            (target.fit(&options((8, 32, 3), study.epochs))?.model, format!("{}: 8 cubic cells, 33 hats", target.name));
        let mut losses = loss_panel(&title);
        losses.add(Style::Curve, "training", target.losses(&shown, false));
        losses.add(Style::Curve, "validation", target.losses(&shown, true));
        pictures.extend([target.fit_panel(&title, &shown)?, partition_panel(&title, &shown)?, losses]);
        let default = target.fit(&FitOptions::tol(1e-12))?;
        defaults.push(vec![target.name.clone(), number(default.error), default.model.n_params().to_string()]);
    }
    let caption = format!(
        "Rates of the relative L2 error at fresh points, after {} epochs of LSGD; in cells and splines, over the last three sizes.",
        study.epochs
    );
    study.table(
        "rates",
        &caption,
        &["problem", "refined in", "with", "rate", "rate for a smooth function", "last error"],
        &rates,
    )?;
    study.table("default", "The default fit, at tol 1e-12.", &["problem", "error", "parameters"], &defaults)?;
    study.data("errors", &["problem", "refined in", "cells", "splines", "degree", "error"], &errors)?;
    study.figure("convergence", convergence, 3)?;
    study.figure("fits", pictures, 3)
}
