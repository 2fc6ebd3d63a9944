//! Nets as a file holds them.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, require};
use crate::limits::{MAX_CELLS, MAX_TABLE, MAX_UNKNOWNS};
use crate::net::{Body, Evaluator, Net, SplineEvaluator, SplineForm};
use crate::partition::{Metric, Partition, Rbf, Spline};
use crate::piecewise::Chain;
use crate::polynomial::Polynomial;

/// Named by its partition, so that other kinds can join without a new version.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum StoredNet {
    Rbf { metric: Metric, logits: Vec<Polynomial>, polynomials: Vec<Polynomial> },
    Spline { partition: Spline, polynomials: Vec<Polynomial> },
    Chain(Chain),
}

impl StoredNet {
    pub fn of(body: &Body) -> Self {
        match body {
            Body::Rbf(evaluator) => {
                let Net { partition, polynomials } = evaluator.net();
                Self::Rbf {
                    metric: partition.metric(),
                    logits: partition.logits().to_vec(),
                    polynomials: polynomials.clone(),
                }
            }
            Body::Spline(SplineEvaluator { form: SplineForm::Net(net), .. }) => {
                Self::Spline { partition: net.partition.clone(), polynomials: net.polynomials.clone() }
            }
            Body::Spline(SplineEvaluator { form: SplineForm::Chain(chain), .. }) => Self::Chain(chain.clone()),
        }
    }

    /// The net, unless its parts do not fit each other or the model's columns.
    pub fn checked(self, inputs: usize, outputs: usize) -> Result<Body> {
        match self {
            Self::Rbf { metric, logits, polynomials } => {
                require!(
                    (1..=MAX_CELLS).contains(&logits.len()),
                    "it must have from 1 to {MAX_CELLS} cells, not {}",
                    logits.len()
                );
                check_polynomials(&polynomials, logits.len(), inputs, outputs)?;
                for (cell, logit) in logits.iter().enumerate() {
                    logit.check(inputs, 1).map_err(|cause| Error::Invalid(format!("logit {cell}: {cause}")))?;
                    let varies: Vec<bool> = (0..inputs).map(|input| logits[0].terms.degree_in(input) > 0).collect();
                    require!(
                        logit.terms == metric.terms(&varies),
                        "logit {cell} does not have the terms of the {metric} metric"
                    );
                }
                Ok(Body::Rbf(Evaluator::new(Net { partition: Rbf::new(metric, logits), polynomials })))
            }
            Self::Spline { partition, polynomials } => {
                partition.check(inputs).map_err(Error::Invalid)?;
                check_polynomials(&polynomials, partition.cells(), inputs, outputs)?;
                let net = Net { partition, polynomials };
                require!(net.table_size() <= MAX_TABLE, "its pieces have more than {MAX_TABLE} coefficients");
                Ok(Body::spline(SplineForm::Net(net)))
            }
            Self::Chain(chain) => {
                require!(inputs == 1, "a chain has one input, not {inputs}");
                chain.check(outputs).map_err(Error::Invalid)?;
                Ok(Body::spline(SplineForm::Chain(chain)))
            }
        }
    }
}

fn check_polynomials(polynomials: &[Polynomial], cells: usize, inputs: usize, outputs: usize) -> Result<()> {
    require!(polynomials.len() == cells, "it has {} polynomials for {cells} cells", polynomials.len());
    require!(
        polynomials.iter().map(|polynomial| polynomial.terms.len()).sum::<usize>() <= MAX_UNKNOWNS,
        "it has more than {MAX_UNKNOWNS} terms"
    );
    for (cell, polynomial) in polynomials.iter().enumerate() {
        polynomial.check(inputs, outputs).map_err(|cause| Error::Invalid(format!("polynomial {cell}: {cause}")))?;
    }
    Ok(())
}
