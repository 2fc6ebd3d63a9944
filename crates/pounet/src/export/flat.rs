//! A model reduced to the few forms that exported code knows.

use serde::Serialize;

use crate::error::{Error, Result};
use crate::kernels::tensor::{places, resized};
use crate::model::{Model, Outside};
use crate::net::{Band, Body, Exponential, Feature, KernelTerms, Logits, Region, SplineEvaluator};
use crate::partition::{Cut, Gate, Layers};
use crate::polynomial::{Frame, Polynomial, Terms};

/// One net. With neither logits nor a network it has one cell.
#[derive(Serialize)]
pub(super) struct Blend {
    pub logits: Vec<Polynomial>,
    pub network: Option<Layers>,
    pub gate: Gate,
    pub polynomials: Vec<Polynomial>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum Core {
    Mean { members: Vec<(f64, Blend)>, kernels: Vec<(f64, KernelTerms)> },
    Baseline { network: Layers },
    Pieces { breaks: Vec<Vec<f64>>, boxes: Vec<Polynomial> },
    Patches { cuts: Vec<Option<Cut>>, nets: Vec<Blend> },
}

#[derive(Serialize)]
pub(super) struct Flat {
    /// For each input, its center and the inverse of its radius; and its range, with the margin.
    pub inputs: Vec<[f64; 2]>,
    pub reach: Vec<[f64; 2]>,
    /// The boxes of the domain: in each input the ends, and the highest value at which the net is asked.
    pub boxes: Vec<Vec<[f64; 3]>>,
    /// For each output, its offset and scale; and its bounds.
    pub outputs: Vec<[f64; 2]>,
    pub bounds: Vec<[f64; 2]>,
    pub outside: Outside,
    /// Where it has data, if the rule gives no value elsewhere.
    pub region: Option<Region>,
    /// A background's outputs follow the model's own.
    pub parts: Vec<Part>,
    /// If it is tamed: for each output, whether that is, and its band.
    pub bands: Vec<Option<Band>>,
    pub handover: Option<(Region, f64)>,
}

/// The net of some outputs, and the coordinates that it works in.
#[derive(Serialize)]
pub(super) struct Part {
    pub outputs: Vec<usize>,
    pub features: Vec<Feature>,
    pub exponentials: Vec<Exponential>,
    pub core: Core,
}

impl Flat {
    pub fn new(model: &Model) -> Result<Self> {
        let solid = |solid: &Vec<(f64, f64)>| {
            solid.iter().zip(&model.inputs).map(|(&(low, high), input)| [low, high, input.just_below(high)]).collect()
        };
        let mut boxes: Vec<Vec<[f64; 3]>> = model.solids().iter().map(solid).collect();
        if boxes.is_empty() {
            boxes.push(model.inputs.iter().map(|input| [input.reach.0, input.reach.1, input.reach.1]).collect());
        }
        let finite = |bounds: Option<(f64, f64)>| {
            bounds.map_or([f64::MIN, f64::MAX], |(low, high)| [low.max(f64::MIN), high.min(f64::MAX)])
        };
        let (outputs, tamed) =
            (model.n_outputs(), if let Body::Tamed(tamed) = &model.body { Some(tamed) } else { None });
        let (mut parts, handover) =
            (model.body.untamed().parts(outputs), tamed.and_then(|tamed| tamed.handover.as_ref()));
        parts.extend(handover.map(|own| ((outputs..2 * outputs).collect(), &own.background)));
        Ok(Self {
            inputs: model.inputs.iter().map(|input| [input.center, 1.0 / input.radius]).collect(),
            reach: model.inputs.iter().map(|input| input.reach.into()).collect(),
            boxes,
            outputs: model.outputs.iter().map(|output| [output.offset, output.scale]).collect(),
            bounds: model.bounds().into_iter().map(finite).collect(),
            outside: model.outside(),
            region: model.region.clone().filter(|_| matches!(model.outside(), Outside::Nan | Outside::Error)),
            parts: parts.into_iter().map(part).collect::<Option<_>>().ok_or_else(|| {
                Error::Unsupported("this model nests its nets in a way that no fit does, and cannot be exported".into())
            })?,
            bands: tamed.map(|tamed| tamed.bands.clone()).unwrap_or_default(),
            handover: handover.map(|own| (own.region.clone(), own.ramp)),
        })
    }
}

fn part((outputs, body): (Vec<usize>, &Body)) -> Option<Part> {
    let (features, exponentials, body) = match body {
        Body::Warped(warped) => (warped.features.clone(), warped.exponentials.clone(), &warped.inner),
        body => (Vec::new(), Vec::new(), body),
    };
    Some(Part { outputs, features, exponentials, core: core(body)? })
}

fn core(body: &Body) -> Option<Core> {
    Some(match body {
        Body::Spline(spline) => pieces(spline),
        Body::Patched(patched) => {
            Core::Patches { cuts: patched.tree.cuts(), nets: patched.nets.iter().map(blend).collect::<Option<_>>()? }
        }
        Body::Gated(gated) if gated.blend.is_none() => {
            let Logits::Network(network) = &gated.logits else { return None };
            Core::Baseline { network: network.clone() }
        }
        Body::Mean(_) | Body::Kernels(_) => {
            let (mut members, mut kernels) = (Vec::new(), Vec::new());
            gather(body, 1.0, &mut members, &mut kernels)?;
            let is_plain = members.iter().all(|(_, member)| member.network.is_none() && member.gate == Gate::Softmax);
            is_plain.then_some(Core::Mean { members, kernels })?
        }
        _ => Core::Mean { members: vec![(1.0, blend(body)?)], kernels: Vec::new() },
    })
}

fn gather(
    body: &Body,
    share: f64,
    members: &mut Vec<(f64, Blend)>,
    kernels: &mut Vec<(f64, KernelTerms)>,
) -> Option<()> {
    match body {
        Body::Mean(mean) => {
            mean.members.iter().try_for_each(|(weight, own)| gather(own, share * weight, members, kernels))?
        }
        Body::Kernels(sum) => kernels.push((share, sum.terms.clone())),
        _ => members.push((share, blend(body)?)),
    }
    Some(())
}

fn blend(body: &Body) -> Option<Blend> {
    let (logits, network, gate, polynomials) = match body {
        Body::Rbf(rbf) => (rbf.net().partition.logits().to_vec(), None, Gate::Softmax, rbf.net().polynomials.clone()),
        Body::Gated(gated) => {
            let (gate, experts) = gated.blend.as_ref()?;
            match &gated.logits {
                Logits::Rbf(rbf) => (rbf.logits().to_vec(), None, *gate, experts.polynomials()),
                Logits::Network(network) => (Vec::new(), Some(network.clone()), *gate, experts.polynomials()),
            }
        }
        _ => return None,
    };
    let (logits, network) = if polynomials.len() > 1 { (logits, network) } else { (Vec::new(), None) };
    Some(Blend { logits, network, gate, polynomials })
}

/// Each box keeps only the degrees that it uses.
fn pieces(SplineEvaluator { axes, values, .. }: &SplineEvaluator) -> Core {
    let (mut tables, orders) = (values.iter().map(|table| table.boxes(axes)).collect::<Vec<_>>(), values[0].orders());
    let all_places: Vec<Vec<usize>> = places(orders.to_vec()).collect();
    let of_box = |place: Vec<usize>| {
        let series: Vec<Vec<f64>> = tables.iter_mut().filter_map(|boxes| Some(boxes.next()?.1)).collect();
        let used = series.iter().flat_map(|series| all_places.iter().zip(series)).filter(|(_, c)| **c != 0.0);
        let own = used.fold(vec![1; axes.len()], |own, (term, _)| {
            own.iter().zip(term).map(|(&order, degree)| order.max(degree + 1)).collect()
        });
        let (center, radius) = axes.iter().zip(place).map(|(axis, piece)| axis.frame(piece)).unzip();
        Polynomial {
            frame: Frame { center, radius },
            terms: Terms::from_closed(
                places(own.clone()).map(|term| term.iter().map(|&degree| degree as u8).collect()).collect(),
            ),
            coefficients: series.iter().map(|series| resized(series, orders, &own)).collect(),
        }
    };
    let boxes = places(axes.iter().map(|axis| axis.len()).collect()).map(of_box).collect();
    Core::Pieces { breaks: axes.iter().map(|axis| axis.breaks.clone()).collect(), boxes }
}
