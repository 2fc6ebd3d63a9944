//! Vector kernels, compiled for each instruction set and chosen at run time.

mod block;
pub(crate) mod dense;
pub(crate) mod gathered;
mod lanes;
pub(crate) mod series;
pub(crate) mod tensor;

use std::sync::LazyLock;

use fearless_simd::Level;

pub(crate) use block::{Aligned, BLOCK, Block, Column, dot, product};
pub(crate) use lanes::{AcrossCells, AcrossRows, Alone, Lanes, UNDERFLOW};

static DETECTED: LazyLock<Level> = LazyLock::new(Level::new);

/// The widest instruction set that this processor has.
#[inline]
pub(crate) fn level() -> Level {
    #[cfg(test)]
    if let Some(level) = testing::FORCED.get() {
        return level;
    }
    *DETECTED
}

/// The name of the instruction set that the kernels use on this processor.
pub fn instruction_set() -> &'static str {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    if level().as_avx512().is_some() {
        return "AVX-512";
    } else if level().as_avx2().is_some() {
        return "AVX2";
    }
    if cfg!(target_arch = "aarch64") { "NEON" } else { "baseline" }
}

/// Runs an expression with `$simd` bound to the token of the chosen instruction set.
#[cfg(not(target_arch = "x86_64"))]
macro_rules! vectorised {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!($crate::kernels::level(), $simd => $body)
    };
}

/// The same, with no copy for SSE4.2: it adds nothing to SSE2 that these kernels use, and is slow to compile.
#[cfg(target_arch = "x86_64")]
macro_rules! vectorised {
    (@with $token:ident, $simd:pat => $body:expr) => {{
        let $simd = $token;
        fearless_simd::Simd::vectorize($token, #[inline(always)] || $body)
    }};
    ($simd:pat => $body:expr) => {
        match $crate::kernels::level() {
            fearless_simd::Level::Avx512(token) => $crate::kernels::vectorised!(@with token, $simd => $body),
            fearless_simd::Level::Avx2(token) => $crate::kernels::vectorised!(@with token, $simd => $body),
            narrower => {
                let token = narrower.as_sse2().expect("every x86-64 processor has SSE2");
                $crate::kernels::vectorised!(@with token, $simd => $body)
            }
        }
    };
}
pub(crate) use vectorised;

#[cfg(test)]
pub(crate) mod testing {
    use std::cell::Cell;

    use fearless_simd::Level;

    thread_local!(pub(super) static FORCED: Cell<Option<Level>> = const { Cell::new(None) });

    /// Runs `test` on this thread once for each instruction set that the processor has.
    pub(crate) fn at_every_level(mut test: impl FnMut()) {
        let best = Level::new();
        #[cfg(target_arch = "x86_64")]
        let narrower = [best.as_avx2().map(Level::Avx2)];
        #[cfg(not(target_arch = "x86_64"))]
        let narrower = [None];
        for level in narrower.into_iter().flatten().chain([best, Level::baseline()]) {
            FORCED.set(Some(level));
            test();
        }
        FORCED.set(None);
    }
}
