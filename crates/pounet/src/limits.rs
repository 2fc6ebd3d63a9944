//! Sizes past which a request or a model file is refused.

/// Inputs of one model.
pub const MAX_INPUTS: usize = 256;
/// Outputs of one model.
pub const MAX_OUTPUTS: usize = 4096;
/// Cells of one net.
pub const MAX_CELLS: usize = 1024;
/// Total degree of one polynomial.
pub const MAX_DEGREE: usize = 255;
/// Unknowns that one output brings to the dense solve: its coefficients and the partition's parameters.
pub const MAX_UNKNOWNS: usize = 12_000;
/// Hidden layers of a network.
pub const MAX_DEPTH: usize = 1000;
/// Units in one hidden layer.
pub const MAX_WIDTH: usize = 4096;
/// Parameters of one network.
pub const MAX_NETWORK_PARAMS: usize = 10_000_000;
/// Epochs of one training run.
pub const MAX_EPOCHS: usize = 10_000_000;
/// Rows of a batch times the hidden units, under batch normalisation, which holds them all at once.
pub const MAX_NORMALISED: usize = 1 << 28;
/// Bytes of a problem file.
pub const MAX_PROBLEM_BYTES: usize = 1 << 20;
/// Cut-outs and boundary boxes of one problem.
pub const MAX_BOXES: usize = 1000;
/// Cells into which the coordinates that a problem names cut its box.
pub const MAX_GEOMETRY_CELLS: usize = 100_000;
/// Inputs of a model of patches.
pub const MAX_PATCH_INPUTS: usize = 6;
/// Distinct rows of one Gaussian process.
pub const MAX_KRIGING_ROWS: usize = 5000;
/// Cuts above one patch.
pub const MAX_PATCH_DEPTH: usize = 64;
/// Rows of one tile, or of a table in memory.
pub const MAX_TILE_ROWS: usize = u32::MAX as usize;
/// Threads that one call may ask for.
pub const MAX_THREADS: usize = 1024;
/// Bytes of one model file.
pub const MAX_FILE_BYTES: u64 = 1 << 30;
/// Size of any value, past which sums and differences would overflow.
pub const MAX_VALUE: f64 = 1e300;
/// Inputs of a spline model.
pub const MAX_SPLINE_INPUTS: usize = 3;
/// Degree of B-splines.
pub const MAX_SPLINE_DEGREE: usize = 7;
/// Coefficients of the piecewise polynomial that a spline model equals.
pub const MAX_TABLE: usize = 50_000_000;
/// Inputs of a function that is approximated.
pub const MAX_APPROXIMATE_INPUTS: usize = 6;
/// Bytes of a formula.
pub const MAX_FORMULA_LENGTH: usize = 100_000;
/// Depth of brackets, calls and operators in a formula.
pub const MAX_FORMULA_NESTING: usize = 200;
