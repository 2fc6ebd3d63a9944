//! Evaluates a polynomial in several inputs as series nested input by input.
//!
//! Horner's rule takes one fused operation a coefficient. Clenshaw's takes two, and stays accurate
//! at any degree.

use fearless_simd::Simd;

use super::{Aligned, Lanes};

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

/// The order of the work in a program.
#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Constant,
    /// Monomials in at most two inputs, which stay in registers: a series in `outer` whose
    /// coefficients are series in `inner` of the given lengths.
    Plane {
        outer: usize,
        inner: usize,
        lens: Vec<u16>,
    },
    /// Monomials in three inputs: a series in the first whose coefficients are planes in the others.
    Solid {
        inputs: [usize; 3],
        planes: Vec<Vec<u16>>,
    },
    /// Any basis in any inputs, with the input that each slot reads.
    Nested {
        basis: Basis,
        inputs: Vec<usize>,
        first: Run,
        ops: Vec<Op>,
    },
}

/// A polynomial, or one for each lane, laid out in the order of evaluation.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub shape: Shape,
    /// A scale and a shift for each input, then the coefficients. Across cells, each fills the lanes.
    pub numbers: Aligned,
}

/// Lanes of scratch space that a program in so many inputs may use.
pub(crate) const fn scratch_len(inputs: usize) -> usize {
    3 * inputs - 1
}

impl Program {
    /// Sets `value` to the polynomial at `u`.
    #[inline(always)]
    pub fn at<L: Lanes>(&self, simd: L::Simd, u: &[L], scratch: &mut [L], value: &mut L) {
        let mut numbers = Numbers::<L> { simd, rest: &self.numbers };
        match self.shape {
            Shape::Constant => *value = numbers.next(),
            Shape::Plane { outer, inner, ref lens } => {
                let (outer, inner) = (numbers.localise(u[outer]), numbers.localise(u[inner]));
                *value = plane(outer, inner, lens, &mut numbers);
            }
            Shape::Solid { inputs: [first, outer, inner], ref planes } => {
                let (first, outer, inner) =
                    (numbers.localise(u[first]), numbers.localise(u[outer]), numbers.localise(u[inner]));
                let mut sum = L::splat(simd, 0.0);
                for lens in planes {
                    sum = sum.mul_add(first, plane(outer, inner, lens, &mut numbers));
                }
                *value = sum;
            }
            Shape::Nested { basis, ref inputs, first, ref ops } => {
                let nested = Nested { inputs, first, ops, u };
                match basis {
                    Basis::Monomial => nested.run_apart::<false>(numbers, scratch, value),
                    Basis::Chebyshev => nested.run_apart::<true>(numbers, scratch, value),
                }
            }
        }
    }
}

#[inline(always)]
fn plane<L: Lanes>(outer: L, inner: L, lens: &[u16], numbers: &mut Numbers<'_, L>) -> L {
    let mut sum = Series::<L, false>::start(inner, lens[0], false, numbers).value;
    for &len in &lens[1..] {
        sum = sum.mul_add(outer, Series::<L, false>::start(inner, len, false, numbers).value);
    }
    sum
}

/// A nested program with its inputs.
struct Nested<'a, L> {
    inputs: &'a [usize],
    first: Run,
    ops: &'a [Op],
    u: &'a [L],
}

impl<L: Lanes> Nested<'_, L> {
    /// One copy of the code serves all callers.
    #[inline(never)]
    fn run_apart<const CHEBYSHEV: bool>(&self, numbers: Numbers<'_, L>, scratch: &mut [L], value: &mut L) {
        numbers.simd.vectorize(
            #[inline(always)]
            || *value = self.run::<CHEBYSHEV>(numbers, scratch),
        );
    }

    #[inline(always)]
    fn run<const CHEBYSHEV: bool>(&self, mut numbers: Numbers<'_, L>, scratch: &mut [L]) -> L {
        let simd = numbers.simd;
        let (local, stack) = scratch.split_at_mut(self.inputs.len().max(1));
        for (t, &input) in local.iter_mut().zip(self.inputs) {
            *t = numbers.localise(self.u[input]);
        }
        let mut open = Series::<L, CHEBYSHEV>::of_run(self.first, local, &mut numbers);
        let mut depth = 0;
        for &op in self.ops {
            match op {
                Op::Open(run) => {
                    stack[depth] = open.value;
                    if CHEBYSHEV {
                        stack[depth + 1] = open.previous;
                    }
                    depth += 2;
                    open = Series::of_run(run, local, &mut numbers);
                }
                Op::Fold(run, step) => {
                    let inner = Series::<L, CHEBYSHEV>::of_run(run, local, &mut numbers);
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

impl<L: Lanes> Numbers<'_, L> {
    const WIDTH: usize = if L::ACROSS_CELLS { L::LEN } else { 1 };

    /// Takes a scale and a shift, and applies them.
    #[inline(always)]
    fn localise(&mut self, u: L) -> L {
        u.mul_add(self.next(), self.next())
    }

    #[inline(always)]
    fn next(&mut self) -> L {
        let (number, rest) = self.rest.split_at(Self::WIDTH);
        self.rest = rest;
        if L::ACROSS_CELLS { L::load(self.simd, number) } else { L::splat(self.simd, number[0]) }
    }
}

/// The state of Horner's or Clenshaw's recurrence.
struct Series<L, const CHEBYSHEV: bool> {
    value: L,
    previous: L,
}

impl<L: Lanes, const CHEBYSHEV: bool> Series<L, CHEBYSHEV> {
    #[inline(always)]
    fn of_run(run: Run, local: &[L], numbers: &mut Numbers<'_, L>) -> Self {
        Self::start(local[usize::from(run.step.slot)], run.len, run.step.last, numbers)
    }

    /// Takes the first `len` coefficients, which end the series if `last`.
    #[inline(always)]
    fn start(t: L, len: u16, last: bool, numbers: &mut Numbers<'_, L>) -> Self {
        let mut series = Self { value: numbers.next(), previous: L::splat(numbers.simd, 0.0) };
        for left in (1..len).rev() {
            series.advance(numbers.simd, t, numbers.next(), last && left == 1);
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
