//! Nets as a file holds them.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, require};
use crate::limits::{MAX_CELLS, MAX_INPUTS, MAX_PATCH_INPUTS, MAX_TABLE, MAX_UNKNOWNS};
use crate::net::{
    Band, Body, Experts, Exponential, Feature, Handover, KernelSum, KernelTerms, Logits, Mean, Net, PatchNet, Patched,
    SplineEvaluator, SplineForm, Tamed, Warped,
};
use crate::partition::{Cut, Extent, Gate, Layers, Learned, Metric, Partition, Rbf, Spline};
use crate::piecewise::{Chain, Grid};
use crate::polynomial::Polynomial;

/// Named by its partition, so that other kinds can join without a new version.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum StoredNet {
    Rbf {
        metric: Metric,
        #[serde(default)]
        gate: Gate,
        /// Whether it is evaluated by matrix products, as small cells in one frame are faster.
        #[serde(default)]
        dense: bool,
        logits: Vec<Polynomial>,
        polynomials: Vec<Polynomial>,
    },
    Spline {
        partition: Spline,
        polynomials: Vec<Polynomial>,
    },
    Chain(Chain),
    Grid(Grid),
    Patches {
        extent: Extent,
        cuts: Vec<Option<Cut>>,
        nets: Vec<PatchNet>,
    },
    Mean(Vec<(f64, StoredNet)>),
    Stack(Vec<(Vec<usize>, StoredNet)>),
    Warped {
        features: Vec<Feature>,
        exponentials: Vec<Exponential>,
        inner: Box<StoredNet>,
    },
    Resnet {
        gate: Gate,
        network: Layers,
        polynomials: Vec<Polynomial>,
    },
    Baseline(Layers),
    Kriging(KernelTerms),
    Tamed {
        bands: Vec<Option<Band>>,
        handover: Option<Handover<Box<StoredNet>>>,
        inner: Box<StoredNet>,
    },
}

impl StoredNet {
    pub fn of(body: &Body) -> Self {
        match body {
            Body::Rbf(evaluator) => {
                let Net { partition, polynomials } = evaluator.net();
                Self::Rbf {
                    metric: partition.metric(),
                    gate: Gate::Softmax,
                    dense: false,
                    logits: partition.logits().to_vec(),
                    polynomials: polynomials.clone(),
                }
            }
            Body::Spline(SplineEvaluator { form: SplineForm::Grid(grid), .. }) => Self::Grid(grid.clone()),
            Body::Kernels(sum) => Self::Kriging(sum.terms.clone()),
            Body::Tamed(tamed) => Self::Tamed {
                bands: tamed.bands.clone(),
                handover: tamed.handover.as_ref().map(|Handover { region, ramp, background }| Handover {
                    region: region.clone(),
                    ramp: *ramp,
                    background: Self::of(background).into(),
                }),
                inner: Self::of(&tamed.inner).into(),
            },
            Body::Mean(mean) => {
                Self::Mean(mean.members.iter().map(|(weight, member)| (*weight, Self::of(member))).collect())
            }
            Body::Stack(stack) => {
                Self::Stack(stack.parts.iter().map(|(outputs, part)| (outputs.clone(), Self::of(part))).collect())
            }
            Body::Warped(warped) => Self::Warped {
                features: warped.features.clone(),
                exponentials: warped.exponentials.clone(),
                inner: Self::of(&warped.inner).into(),
            },
            Body::Patched(patched) => Self::Patches {
                extent: patched.extent.clone(),
                cuts: patched.tree.cuts(),
                nets: patched.patch_nets().collect(),
            },
            Body::Gated(gated) => {
                let (gate, polynomials) =
                    gated.blend.as_ref().map(|(gate, experts)| (*gate, experts.polynomials())).unwrap_or_default();
                match &gated.logits {
                    Logits::Rbf(rbf) => Self::Rbf {
                        metric: rbf.metric(),
                        gate,
                        dense: true,
                        logits: rbf.logits().to_vec(),
                        polynomials,
                    },
                    Logits::Network(network) if polynomials.is_empty() => Self::Baseline(network.clone()),
                    Logits::Network(network) => Self::Resnet { gate, network: network.clone(), polynomials },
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
        let Self::Tamed { bands, handover, inner } = self else { return self.checked_stack(inputs, outputs) };
        require!(
            bands.len() == outputs && bands.iter().flatten().all(|band| band.low <= band.high && band.room > 0.0),
            "its bands are not a range for each output"
        );
        let check = |Handover { region, ramp, background }: Handover<Box<Self>>| {
            require!(region.fits(inputs) && ramp > 0.0, "the region of its background does not match its inputs");
            Ok(Handover { region, ramp, background: background.checked_part(inputs, outputs)? })
        };
        let (inner, handover) = (inner.checked_stack(inputs, outputs)?, handover.map(check).transpose()?);
        Ok(Body::Tamed(Box::new(Tamed { inner, bands, handover })))
    }

    fn checked_stack(self, inputs: usize, outputs: usize) -> Result<Body> {
        let Self::Stack(parts) = self else { return self.checked_part(inputs, outputs) };
        let mut given: Vec<usize> = parts.iter().flat_map(|(outputs, _)| outputs).copied().collect();
        given.sort_unstable();
        require!(
            given.into_iter().eq(0..outputs) && parts.iter().all(|(own, _)| !own.is_empty() && own.is_sorted()),
            "the nets of its stack do not give each output once, in order"
        );
        let check = |(own, part): (Vec<usize>, Self)| part.checked_part(inputs, own.len()).map(|body| (own, body));
        parts.into_iter().map(check).collect::<Result<_>>().map(Body::stack)
    }

    fn checked_part(self, inputs: usize, outputs: usize) -> Result<Body> {
        match self {
            Self::Stack(_) => Err(Error::Invalid("it has a stack within another net".into())),
            Self::Tamed { .. } => Err(Error::Invalid("it has a tamed net within another".into())),
            Self::Kriging(terms) => {
                require!(terms.fits(inputs, outputs), "its kernel, centers and weights do not match its columns");
                Ok(Body::Kernels(Box::new(KernelSum::new(terms))))
            }
            Self::Rbf { metric, gate, dense, logits, polynomials } => {
                check_cells(logits.len())?;
                check_polynomials(&polynomials, logits.len(), inputs, outputs)?;
                check_logits(&logits, metric, inputs)?;
                let rbf = Rbf::new(metric, logits);
                Ok(if dense {
                    Body::gated(Logits::Rbf(rbf), Some((gate, Experts::new(&polynomials))))
                } else {
                    Body::learned(Net { partition: Learned::Rbf(rbf, gate), polynomials })
                })
            }
            Self::Resnet { gate, network, polynomials } => {
                check_cells(polynomials.len())?;
                network.check(inputs, polynomials.len()).map_err(Error::Invalid)?;
                check_polynomials(&polynomials, polynomials.len(), inputs, outputs)?;
                Ok(Body::learned(Net { partition: Learned::ResNet(network, gate, 0), polynomials }))
            }
            Self::Grid(grid) => {
                grid.check(inputs, outputs).map_err(Error::Invalid)?;
                Ok(Body::spline(SplineForm::Grid(grid)))
            }
            Self::Mean(members) => {
                let total: f64 = members.iter().map(|(weight, _)| weight).sum();
                require!(
                    members.iter().all(|(weight, _)| *weight > 0.0) && (total - 1.0).abs() < 1e-9,
                    "the weights of its members are not positive, or do not sum to one"
                );
                let members = members
                    .into_iter()
                    .map(|(weight, member)| Ok((weight, member.checked_part(inputs, outputs)?)))
                    .collect::<Result<_>>()?;
                Ok(Body::Mean(Box::new(Mean { members })))
            }
            Self::Warped { features, exponentials, inner } => {
                let fits = (1..=MAX_INPUTS).contains(&features.len())
                    && features.iter().all(|feature| feature.input < inputs)
                    && [0, outputs].contains(&exponentials.len());
                require!(
                    fits && !matches!(*inner, Self::Warped { .. }),
                    "its features or exponentials do not match its columns"
                );
                Ok(Body::Warped(Box::new(Warped {
                    inner: inner.checked_part(features.len(), outputs)?,
                    features,
                    exponentials,
                })))
            }
            Self::Patches { extent, cuts, nets } => {
                require!(
                    extent.len() == inputs && inputs <= MAX_PATCH_INPUTS,
                    "its patches do not have {inputs} inputs"
                );
                for PatchNet { logits, polynomials } in &nets {
                    check_cells(polynomials.len())?;
                    check_polynomials(polynomials, logits.len().max(1), inputs, outputs)?;
                    check_logits(logits, Metric::Full, inputs)?;
                }
                Ok(Body::Patched(Box::new(Patched::of(&cuts, extent, nets).map_err(Error::Invalid)?)))
            }
            Self::Baseline(network) => {
                network.check(inputs, outputs).map_err(Error::Invalid)?;
                Ok(Body::gated(Logits::Network(network), None))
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

fn check_cells(cells: usize) -> Result<()> {
    require!((1..=MAX_CELLS).contains(&cells), "it must have from 1 to {MAX_CELLS} cells, not {cells}");
    Ok(())
}

fn check_logits(logits: &[Polynomial], metric: Metric, inputs: usize) -> Result<()> {
    for (cell, logit) in logits.iter().enumerate() {
        logit.check(inputs, 1).map_err(|cause| Error::Invalid(format!("logit {cell}: {cause}")))?;
        let varies: Vec<bool> = (0..inputs).map(|input| logits[0].terms.degree_in(input) > 0).collect();
        require!(logit.terms == metric.terms(&varies), "logit {cell} does not have the terms of the {metric} metric");
    }
    Ok(())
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
