//! Thread pools, and sums whose result does not depend on the number of threads.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result, require};
use crate::limits::MAX_THREADS;

/// Refuses a thread count that no pool should have. `None` stands for every core.
pub(crate) fn check(threads: Option<usize>) -> Result<()> {
    let count = threads.unwrap_or(1);
    require!((1..=MAX_THREADS).contains(&count), Option("threads"): "threads must be from 1 to {MAX_THREADS}, not {count}");
    Ok(())
}

/// Runs `work` on a pool of `threads` threads, or on the caller's own pool if it names no count.
pub(crate) fn install<R: Send>(threads: Option<usize>, work: impl FnOnce() -> R + Send) -> Result<R> {
    check(threads)?;
    if threads.is_none() && rayon::current_thread_index().is_some() {
        return Ok(work());
    }
    Ok(pool(threads.unwrap_or(0))?.install(work))
}

/// Pools are kept by process, because a forked child inherits them without their threads.
fn pool(threads: usize) -> Result<Arc<ThreadPool>> {
    type Key = (u32, usize);
    static POOLS: Mutex<Vec<(Key, Arc<ThreadPool>)>> = Mutex::new(Vec::new());
    let key = (std::process::id(), threads);
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, pool)) = pools.iter().find(|(known, _)| *known == key) {
        return Ok(Arc::clone(pool));
    }
    let pool = ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(8 << 20)
        .build()
        .map_err(|cause| Error::Invalid(format!("cannot start the threads: {cause}")))?;
    let pool = Arc::new(pool);
    pools.push((key, Arc::clone(&pool)));
    Ok(pool)
}

/// Cuts `items` into at most `parts` ranges, maps them in parallel, and merges neighbours in a
/// tree whose shape depends on the arguments alone.
pub(crate) fn reduce<T: Send>(
    items: Range<usize>,
    parts: usize,
    map: &(impl Fn(Range<usize>) -> T + Sync),
    merge: &(impl Fn(T, T) -> T + Sync),
) -> T {
    if parts < 2 || items.len() < 2 {
        return map(items);
    }
    let middle = items.start + items.len() / 2;
    let (left, right) = rayon::join(
        || reduce(items.start..middle, parts / 2, map, merge),
        || reduce(middle..items.end, parts / 2, map, merge),
    );
    merge(left, right)
}
