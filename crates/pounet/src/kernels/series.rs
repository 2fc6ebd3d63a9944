//! Evaluates a polynomial in several inputs as series nested input by input.
//!
//! Horner's rule takes one fused operation a coefficient. Clenshaw's takes two, and stays accurate
//! at any degree.

use fearless_simd::Simd;

use super::Lanes;

/// The basis that a program's coefficients refer to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Basis {
    Monomial,
    Chebyshev,
}

/// One step of a series in the program's input number `slot`. `last` marks degree zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub slot: u16,
    pub last: bool,
}

/// The start of a series: `len` coefficients that are plain numbers, highest degree first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub step: Step,
    pub len: u16,
}

/// An instruction that acts on the open series.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Op {
    /// Sets the open series aside and opens another.
    Open(Run),
    /// Takes a whole run as the next coefficient.
    Fold(Run, Step),
    /// Takes the open series as the next coefficient of the one last set aside.
    Close(Step),
}

/// A polynomial, or one for each lane, laid out in the order of evaluation.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub basis: Basis,
    /// The input that each slot reads.
    pub inputs: Vec<usize>,
    pub first: Run,
    pub ops: Vec<Op>,
    /// A scale and a shift for each slot, then the coefficients. Across cells, each fills the lanes.
    pub numbers: Vec<f64>,
}

/// Lanes of scratch space that a program in so many inputs may use.
pub(crate) const fn scratch_len(inputs: usize) -> usize {
    3 * inputs + 1
}

impl Program {
    /// The polynomial at `u`.
    #[inline(always)]
    pub fn at<L: Lanes>(&self, simd: L::Simd, u: &[L], scratch: &mut [L]) -> L {
        match self.basis {
            Basis::Monomial => self.run::<L, false>(simd, u, scratch),
            Basis::Chebyshev => self.run_apart::<L, true>(simd, u, scratch),
        }
    }

    /// One copy of the kernel for all callers, where a call costs less than the code would.
    #[inline(never)]
    fn run_apart<L: Lanes, const CHEBYSHEV: bool>(&self, simd: L::Simd, u: &[L], scratch: &mut [L]) -> L {
        simd.vectorize(
            #[inline(always)]
            || self.run::<L, CHEBYSHEV>(simd, u, scratch),
        )
    }

    #[inline(always)]
    fn run<L: Lanes, const CHEBYSHEV: bool>(&self, simd: L::Simd, u: &[L], scratch: &mut [L]) -> L {
        let mut numbers = Numbers::<L> { simd, rest: &self.numbers };
        let (local, stack) = scratch.split_at_mut(self.inputs.len().max(1));
        for (t, &input) in local.iter_mut().zip(&self.inputs) {
            *t = u[input].mul_add(numbers.next(), numbers.next());
        }
        let mut open = Series::<L, CHEBYSHEV>::start(self.first, local, &mut numbers);
        let mut depth = 0;
        for &op in &self.ops {
            match op {
                Op::Open(run) => {
                    stack[depth] = open.value;
                    if CHEBYSHEV {
                        stack[depth + 1] = open.previous;
                    }
                    depth += 2;
                    open = Series::start(run, local, &mut numbers);
                }
                Op::Fold(run, step) => {
                    let inner = Series::<L, CHEBYSHEV>::start(run, local, &mut numbers);
                    open.advance(simd, local[usize::from(step.slot)], inner.value, step.last);
                }
                Op::Close(step) => {
                    depth -= 2;
                    let inner = open.value;
                    open.value = stack[depth];
                    if CHEBYSHEV {
                        open.previous = stack[depth + 1];
                    }
                    open.advance(simd, local[usize::from(step.slot)], inner, step.last);
                }
            }
        }
        open.value
    }
}

/// The numbers of a program that are still to be read.
struct Numbers<'a, L: Lanes> {
    simd: L::Simd,
    rest: &'a [f64],
}

impl<'a, L: Lanes> Numbers<'a, L> {
    const WIDTH: usize = if L::ACROSS_CELLS { L::LEN } else { 1 };

    #[inline(always)]
    fn take(&mut self, count: usize) -> &'a [f64] {
        let (taken, rest) = self.rest.split_at(count * Self::WIDTH);
        self.rest = rest;
        taken
    }

    #[inline(always)]
    fn spread(&self, number: &[f64]) -> L {
        if L::ACROSS_CELLS { L::load(self.simd, number) } else { L::splat(self.simd, number[0]) }
    }

    #[inline(always)]
    fn next(&mut self) -> L {
        let number = self.take(1);
        self.spread(number)
    }
}

/// The state of Horner's or Clenshaw's recurrence.
struct Series<L, const CHEBYSHEV: bool> {
    value: L,
    previous: L,
}

impl<L: Lanes, const CHEBYSHEV: bool> Series<L, CHEBYSHEV> {
    #[inline(always)]
    fn start(run: Run, local: &[L], numbers: &mut Numbers<'_, L>) -> Self {
        let mut series = Self { value: numbers.next(), previous: L::splat(numbers.simd, 0.0) };
        let t = local[usize::from(run.step.slot)];
        let mut left = usize::from(run.len) - 1;
        for number in numbers.take(left).chunks_exact(Numbers::<L>::WIDTH) {
            left -= 1;
            series.advance(numbers.simd, t, numbers.spread(number), run.step.last && left == 0);
        }
        series
    }

    #[inline(always)]
    fn advance(&mut self, simd: L::Simd, t: L, coefficient: L, last: bool) {
        if CHEBYSHEV {
            let (factor, previous) = if last { (t, L::splat(simd, 0.0)) } else { (t + t, self.value) };
            self.value = self.value.mul_add(factor, coefficient - self.previous);
            self.previous = previous;
        } else {
            self.value = self.value.mul_add(t, coefficient);
        }
    }
}
