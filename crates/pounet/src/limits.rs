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
/// Threads that one call may ask for.
pub const MAX_THREADS: usize = 1024;
/// Bytes of one model file.
pub const MAX_FILE_BYTES: u64 = 1 << 30;
