//! From the error on a track that is held out to the error between tracks, which is what a model is used for.

/// Errors grow with the distance from the rows by at most this power.
const STEEPEST: f64 = 1.5;

/// Distances to the nearest row that a net was trained on. With none, a fresh run is as far off as one that is held out.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Gaps {
    /// From a row that is left out alone, from a point of the region, and from a row whose track is held out.
    pub rows: f64,
    pub region: f64,
    pub held_out: f64,
}

impl Gaps {
    /// The error in the region over that on held-out tracks, by a power law through the two that are known.
    pub fn share(&self, on_rows: f64, held_out: f64) -> f64 {
        let power = ((held_out / on_rows).ln() / (self.held_out / self.rows).ln()).clamp(0.0, STEEPEST);
        Some((self.region / self.held_out).min(2.0).powf(power)).filter(|share| share.is_finite()).unwrap_or(1.0)
    }
}
