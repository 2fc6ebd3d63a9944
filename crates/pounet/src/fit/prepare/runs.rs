//! Rows that belong together: groups that the caller names, or the runs of a simulation, which share their parameters.

use std::collections::HashMap;

use super::levels::Levels;
use crate::data::Data;
use crate::error::{Result, require};

/// Fewer runs leave too little to train on when one is held out.
const FEWEST: usize = 4;

pub(crate) struct Runs {
    /// The inputs that are the same throughout a run. The first tells runs apart. There are none if groups are named.
    pub parameters: Vec<usize>,
    pub count: usize,
}

impl Runs {
    /// From some rows of a table, of which so many are distinct.
    pub fn new(data: &Data<'_>, rows: &[u32], distinct_rows: usize, levels: &[Levels]) -> Result<Option<Self>> {
        if let Some(groups) = data.groups {
            let count = rows.iter().map(|&row| groups[row as usize]).collect::<std::collections::HashSet<_>>().len();
            require!(count > 1, Data: "all rows are in one group, so none can be held out; give two or more groups, or none");
            return Ok(Some(Self { parameters: Vec::new(), count }));
        }
        let is_shared = |input: &usize| (FEWEST..=distinct_rows / 3).contains(&levels[*input].count);
        let mut shared: Vec<usize> = (0..levels.len()).filter(is_shared).collect();
        shared.sort_by_key(|&input| std::cmp::Reverse(levels[input].count));
        // On a grid, no input settles another.
        let settled_by = |&key: &usize| {
            let (mut firsts, mut parameters) = (HashMap::new(), shared.clone());
            for x in rows.iter().map(|&row| data.x(row as usize)) {
                let first = *firsts.entry(x[key].to_bits()).or_insert(x);
                parameters.retain(|&input| x[input] == first[input]);
                if parameters.len() < 2 {
                    return None;
                }
            }
            parameters.sort_by_key(|&input| input != key);
            Some(Self { parameters, count: levels[key].count })
        };
        Ok(shared.iter().find_map(settled_by))
    }

    /// A number that the rows of one run share.
    pub fn of(&self, data: &Data<'_>, row: usize) -> u64 {
        data.groups.map_or_else(|| data.x(row)[self.parameters[0]].to_bits(), |groups| groups[row])
    }
}
