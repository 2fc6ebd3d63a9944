//! Fan, "Learning waveforms with partition of unity networks".

use anyhow::Result;
use pounet::plot::Style;
use pounet::{Basis, FitOptions, Gate, PartitionKind, Recipe, Trainer};

use super::bench::{Fit, Target, loss_panel, partition_panel};
use super::study::{Study, number};

/// Her Table 1: the baseline, the softmax and the sparsemax, which she did not run on sines.
const PUBLISHED: [&[f64]; 10] = [
    &[2.739e-4, 6.091e-4, 1.0],
    &[1.589e-3, 1.915e-3, 1.647e-3],
    &[1.0, 5.350e-1, 8.953e-3],
    &[1.0, 1.556e-2, 5.329e-1],
    &[1.766e-3, 1.576e-3, 6.452e-1],
    &[1.342e-2, 3.433e-3, 4.122e-3],
    &[3.739e-2, 1.058e-2, 1.840e-2],
    &[4.807e-1, 2.500e-2, 6.200e-2],
    &[2.554e-3, 4.597e-3],
    &[7.776e-1, 5.343e-3],
];
/// The rows of her two studies.
const BATCH_STUDY: usize = 6;
const DEGREE_STUDY: usize = 9;
const HERS: [&str; 3] = ["baseline", "softmax", "sparsemax"];
const OURS: [&str; 2] = ["steady", "varpro"];
/// Below any error that her trainer reaches, so that it runs every epoch.
const NEVER: f64 = 1e-14;

struct Row {
    target: Target,
    cells: usize,
    degree: usize,
}

impl Row {
    fn all() -> Result<Vec<Self>> {
        let row = |name: String, formula: String, p: u32, degree| {
            Ok(Self { target: Target::new(&name, &formula)?, cells: 1 << p, degree })
        };
        let waves = [("T", 1), ("T²", 2)].into_iter().flat_map(|(name, power)| {
            (1..=4).map(move |p| {
                row(format!("{name}(x; {p})"), format!("(2*abs({p}*x - floor({p}*x + 0.5)) - 1)^{power}"), p, power)
            })
        });
        waves.chain([1, 4].map(|p| row(format!("sin {}πx", 2 * p), format!("sin(2*pi*{p}*x)"), p, 6))).collect()
    }

    fn options(&self, method: &str, epochs: usize) -> FitOptions {
        let adam = Recipe {
            trainer: Some(Trainer::Adam),
            epochs: Some(epochs),
            learning_rate: Some(0.05),
            ..Recipe::default()
        };
        let hers = Recipe { basis: Some(Basis::Taylor), ..adam };
        let (recipe, tol) = match method {
            "baseline" => {
                return FitOptions { partition: Some(PartitionKind::Baseline), recipe: adam, ..FitOptions::tol(NEVER) };
            }
            "sparsemax" => (Recipe { gate: Some(Gate::Sparsemax), ..hers }, NEVER),
            "steady" => (Recipe { steady: true, learning_rate: None, ..adam }, NEVER),
            "varpro" => (Recipe { epochs: Some(epochs), ..Recipe::default() }, 1e-6),
            _ => (hers, NEVER),
        };
        FitOptions {
            partition: Some(PartitionKind::ResNet),
            cells: Some(self.cells),
            degree: Some(self.degree),
            recipe,
            ..FitOptions::tol(tol)
        }
    }
}

pub fn run(study: &mut Study) -> Result<()> {
    let rows = Row::all()?;
    table_one(study, &rows)?;
    batch_sizes(study, &rows[BATCH_STUDY])?;
    degrees(study, &rows[DEGREE_STUDY])
}

fn table_one(study: &mut Study, rows: &[Row]) -> Result<()> {
    let entries: Vec<(usize, &str)> = (0..rows.len())
        .flat_map(|row| HERS[..PUBLISHED[row].len()].iter().chain(&OURS).map(move |&method| (row, method)))
        .collect();
    let jobs: Vec<_> = entries.iter().flat_map(|&entry| (0..study.seeds).map(move |seed| (entry, seed))).collect();
    let mut fits = study.each("Table 1", &jobs, |&((row, method), seed)| {
        rows[row].target.fit(&FitOptions { seed, ..rows[row].options(method, study.epochs) })
    })?;
    fits.chunks_mut(study.seeds as usize).for_each(|seeds| seeds.sort_by(|a, b| a.error.total_cmp(&b.error)));
    let seeds_of = |row: usize, method: &str| -> &[Fit] {
        entries
            .iter()
            .zip(fits.chunks(study.seeds as usize))
            .find(|(entry, _)| **entry == (row, method))
            .map_or(&[], |(_, seeds)| seeds)
    };
    let summary = |seeds: &[Fit], ranks: [usize; 2]| {
        ranks.map(|rank| seeds.get(rank).map_or(String::new(), |fit| number(fit.error)))
    };
    let (median, worst) = (study.seeds as usize / 2, study.seeds as usize - 1);
    let (mut hers, mut ours, mut fit_panels, mut partitions, mut losses) = (vec![], vec![], vec![], vec![], vec![]);
    for (index, Row { target, .. }) in rows.iter().enumerate() {
        let columns = HERS.iter().enumerate().flat_map(|(column, method)| {
            let published = PUBLISHED[index].get(column).map_or(String::new(), |&error| number(error));
            [published].into_iter().chain(summary(seeds_of(index, method), [0, median]))
        });
        hers.push([target.name.clone()].into_iter().chain(columns).collect());
        let default = target.fit(&FitOptions::tol(1e-12))?;
        let slowest = seeds_of(index, "varpro").iter().map(|fit| fit.model.report().seconds).fold(0.0, f64::max);
        let others = [format!("{slowest:.1}"), number(default.error), default.model.n_params().to_string()];
        let columns = OURS.iter().flat_map(|method| summary(seeds_of(index, method), [median, worst]));
        ours.push([target.name.clone()].into_iter().chain(columns).chain(others).collect());

        let best = &seeds_of(index, "softmax")[0].model;
        fit_panels.push(target.fit_panel(&format!("{}, softmax", target.name), best)?);
        partitions.push(partition_panel(&format!("{}, softmax", target.name), best)?);
        let mut panel = loss_panel(&target.name);
        for method in HERS.iter().chain(&OURS) {
            seeds_of(index, method)
                .iter()
                .take(1)
                .for_each(|fit| panel.add(Style::Curve, method, target.losses(&fit.model, false)));
        }
        panel.add(Style::Curve, "softmax, validation", target.losses(best, true));
        losses.push(panel);
    }
    let runs = format!("{} seeds of {} epochs", study.seeds, study.epochs);
    let header: Vec<String> =
        HERS.iter().flat_map(|method| ["Fan", "best", "median"].map(|which| format!("{method}: {which}"))).collect();
    let header: Vec<&str> = ["target"].into_iter().chain(header.iter().map(String::as_str)).collect();
    study.table(
        "table1",
        &format!("Fan's Table 1: relative L2 errors at fresh points, from {runs}."),
        &header,
        &hers,
    )?;
    let header = [
        "target",
        "steady: median",
        "steady: worst",
        "varpro: median",
        "varpro: worst",
        "varpro: most seconds",
        "default",
        "default: parameters",
    ];
    study.table(
        "ours",
        "Her networks under steady Adam and under variable projection, and the default fit at tol 1e-12.",
        &header,
        &ours,
    )?;
    study.figure("fits", fit_panels, 2)?;
    study.figure("partitions", partitions, 2)?;
    study.figure("losses", losses, 2)
}

fn batch_sizes(study: &mut Study, row: &Row) -> Result<()> {
    let hers = row.options("softmax", study.epochs);
    let adam = [32, 64, 128, 256, 512, 1024, 2048].map(|size| {
        (
            if size == 2048 { "Adam, full batch".to_owned() } else { format!("Adam, {size}") },
            Recipe { batch_size: Some(size), ..hers.recipe },
        )
    });
    let lsgd = ("LSGD".to_owned(), Recipe { trainer: Some(Trainer::Lsgd), learning_rate: Some(0.005), ..hers.recipe });
    let jobs: Vec<_> =
        adam.into_iter().chain([lsgd]).map(|(name, recipe)| (name, FitOptions { recipe, ..hers.clone() })).collect();
    compare(study, &row.target, "batch-sizes", "trainer and batch size", &jobs).map(drop)
}

fn degrees(study: &mut Study, row: &Row) -> Result<()> {
    let job = |degree: usize| {
        (format!("degree {degree}"), FitOptions { degree: Some(degree), ..row.options("softmax", study.epochs) })
    };
    let jobs: Vec<_> = (2..=16).step_by(2).map(job).collect();
    let fits = compare(study, &row.target, "degrees", "degree", &jobs)?;
    let panels = [2, 7].map(|job| partition_panel(&jobs[job].0, &fits[job].model));
    study.figure("degrees-partitions", panels.into_iter().collect::<Result<_>>()?, 2)
}

/// Runs each job from every seed, tabulates and draws them, and returns the median run of each.
fn compare(
    study: &mut Study,
    target: &Target,
    name: &str,
    varied: &str,
    jobs: &[(String, FitOptions)],
) -> Result<Vec<Fit>> {
    let seeds = study.seeds.min(3);
    let runs: Vec<_> =
        jobs.iter().flat_map(|(_, options)| (0..seeds).map(|seed| FitOptions { seed, ..options.clone() })).collect();
    let mut fits = study.each(varied, &runs, |options| target.fit(options))?;
    let (mut panel, mut rows, mut medians) = (loss_panel(&target.name), Vec::new(), Vec::new());
    for (label, _) in jobs {
        let mut own: Vec<Fit> = fits.drain(..seeds as usize).collect();
        own.sort_by(|a, b| a.error.total_cmp(&b.error));
        let (best, median) = (own[0].error, own.swap_remove(own.len() / 2));
        panel.add(Style::Curve, label, target.losses(&median.model, false));
        rows.push(vec![label.clone(), number(best), number(median.error)]);
        medians.push(median);
    }
    let caption = format!("{} by {varied}: relative L2 errors from {seeds} seeds.", target.name);
    study.table(name, &caption, &[varied, "best", "median"], &rows)?;
    study.figure(name, vec![panel], 1)?;
    Ok(medians)
}
