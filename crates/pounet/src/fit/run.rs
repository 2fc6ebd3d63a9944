//! Takes the steps that the policy names, for some outputs together, and keeps the best candidate.

use std::sync::Arc;

use super::candidate::Candidate;
use super::methods::{self, Budget};
use super::policy::{self, Effort, Method, State, Step};
use super::prepare::{Prepared, Table, View};
use crate::error::Result;
use crate::report::{History, StopReason};
use crate::train::Watch;

/// A fit of some outputs. The leader is the first method, on the better of the scales that it has tried.
pub(super) struct Run<'a> {
    first: Method,
    watch: &'a Watch<'a>,
    steps: Vec<Step>,
    method: Box<dyn methods::Method<'a> + 'a>,
    leader: Candidate<'a>,
    others: Vec<(Method, Candidate<'a>)>,
    pub best: Candidate<'a>,
}

impl<'a> Run<'a> {
    /// Takes a first look, with the first method.
    pub fn start(table: &Arc<Table<'a>>, first: Method, outputs: Vec<usize>, watch: &'a Watch<'a>) -> Result<Self> {
        let prepared = Prepared::new(table, first.view(table, outputs))?;
        let mut method = instance(first, &prepared)?;
        let found = method.advance(&Budget { watch, work: policy::FIRST_WORK, to_beat: None });
        let limit = watch.check().err().unwrap_or(StopReason::MaxParams);
        let leader = found.unwrap_or_else(|| Candidate::constant(&prepared, limit));
        Ok(Self { first, watch, steps: Vec::new(), method, best: leader.clone(), leader, others: Vec::new() })
    }

    /// Goes on for as long as a step is worth taking.
    pub fn complete(mut self, effort: Effort) -> Result<Self> {
        while self.watch.check().is_ok() {
            let Some(step) = policy::next(&self.state(effort)) else { break };
            self.steps.push(step);
            let Some(found) = self.take(step)? else { continue };
            if found.body().size().0 <= found.prepared().plan.max_params && found.replaces(&self.best) {
                self.best = found;
            }
        }
        Ok(self)
    }

    fn state(&self, effort: Effort) -> State<'_, 'a> {
        let Self { first, steps, leader, others, best, .. } = self;
        State { first: *first, effort, steps, leader, paused: self.method.paused(), others, best }
    }

    pub fn history(&self) -> Option<History> {
        self.method.history()
    }

    fn take(&mut self, step: Step) -> Result<Option<Candidate<'a>>> {
        let (prepared, watch) = (Arc::clone(self.leader.prepared()), self.watch);
        let (table, view) = (&prepared.table, prepared.view.clone());
        let first_look = Budget { watch, work: policy::FIRST_WORK, to_beat: None };
        let found = match step {
            Step::Logs => {
                let view = View { log: self.first.skewed_inputs(table), ..view };
                let mut method = instance(self.first, &Prepared::new(table, view)?)?;
                let better = method.advance(&first_look).filter(|own| own.score() > self.leader.score());
                self.method = if better.is_some() { method } else { return Ok(None) };
                better
            }
            Step::Resume(work) => self.method.advance(&Budget { work, ..first_look }),
            Step::MoreRows => {
                let rows = policy::SAMPLE_GROWTH * table.rows.len();
                let larger = Table::with_summary(table.data, table.options, table.summary.clone(), rows)?;
                self.method.take_rows(&Prepared::new(&Arc::new(larger), view)?);
                self.method.advance(&first_look)
            }
            Step::Try(method) => {
                let budget = Budget { to_beat: Some(&self.best), ..Budget::unlimited(watch) };
                let found = instance(method, &prepared)?.advance(&budget);
                self.others.extend(found.clone().map(|found| (method, found)));
                return Ok(found);
            }
            Step::Mean => return Ok(self.state(Effort::Full).pair().map(|[first, second]| first.mean(second))),
        };
        self.leader = found.clone().unwrap_or_else(|| self.leader.clone());
        Ok(found)
    }
}

fn instance<'a>(method: Method, prepared: &Arc<Prepared<'a>>) -> Result<Box<dyn methods::Method<'a> + 'a>> {
    Ok(match method {
        Method::Net => Box::new(methods::rbf::GrownNet::new(prepared)?),
        Method::Patches => Box::new(methods::patches::Patches(Arc::clone(prepared))),
        Method::Ensemble => Box::new(methods::Ensemble(Arc::clone(prepared))),
        Method::Pieces => Box::new(methods::pieces::Pieces::new(prepared)?),
        Method::SplineNet => Box::new(methods::SplineNet::new(prepared)?),
        Method::Kriging => Box::new(methods::kriging::Kriging::new(prepared)?),
        Method::Monotone => Box::new(methods::Penalised::new(prepared)?),
        Method::FixedSize(partition) => Box::new(methods::FixedSize::new(prepared, partition)?),
    })
}
