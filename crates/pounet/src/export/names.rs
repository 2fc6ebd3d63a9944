//! Users' text in source code: the function's name is checked, and columns' names stay comments.

use super::Language;
use super::fortran::PREFIX;
use crate::error::{Result, require};

/// Fortran allows 63 characters, and suffixes take some.
const LONGEST_NAME: usize = 40;
const LONGEST_QUOTE: usize = 200;

/// Keywords of C and C++, and the names of `math.h` and the other standard functions that compilers know.
const IN_C: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept const \
    const_cast consteval constexpr constinit continue decltype default delete do double dynamic_cast else enum explicit \
    export extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr \
    operator or or_eq private protected public register reinterpret_cast requires restrict return short signed sizeof \
    static static_assert static_cast std struct switch template this thread_local throw true try typedef typeid typename \
    typeof union unsigned using virtual void volatile while xor xor_eq main linux unix abort abs calloc exit free index \
    malloc printf puts time NAN INFINITY HUGE_VAL double_t float_t signgam fpclassify isfinite isnormal signbit";
/// Each of these may also end in `f` or `l`.
const IN_MATH: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh drem erf erfc exp exp10 exp2 expm1 \
    fabs fdim finite floor fma fmax fmin fmod frexp gamma hypot ilogb isinf isnan j0 j1 jn ldexp lgamma llrint llround log \
    log10 log1p log2 logb lrint lround modf nan nearbyint nextafter nexttoward pow remainder remquo rint round scalb scalbn \
    significand sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 yn";
/// What the module itself names.
const IN_FORTRAN: &str = "x y g k dp int64 real64 iso_fortran_env abs cos exp int log max merge min sin tanh transfer";
const IN_PYTHON: &str = "False None True and as assert async await break class continue def del elif else except finally for \
    from global if import in is lambda nonlocal not or pass raise return try while with yield json np ValueError abs \
    enumerate float getattr isinstance iter len next range zip";

pub(super) fn check(name: &str, language: Language) -> Result<()> {
    let is_identifier = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    require!(
        is_identifier && name.len() <= LONGEST_NAME,
        "{name:?} cannot name a function: use a letter, then letters, digits and underscores, at most {LONGEST_NAME} in all"
    );
    let among = |words: &str, name: &str| words.split_whitespace().any(|word| word == name);
    let is_taken = match language {
        Language::C | Language::Header => {
            among(IN_C, name)
                || among(IN_MATH, name)
                || among(IN_MATH, name.strip_suffix(['f', 'l']).unwrap_or(name))
                || name.starts_with("M_")
        }
        Language::Fortran => {
            among(IN_FORTRAN, &name.to_lowercase()) || format!("{}_", name.to_lowercase()).starts_with(PREFIX)
        }
        Language::Python => among(IN_PYTHON, name),
    };
    require!(!is_taken, "{name:?} is taken in the exported code; choose another name, such as \"my_{name}\"");
    Ok(())
}

/// Quoted, with nothing that could end a line, or open a comment for a preprocessor.
pub(super) fn quoted(name: &str) -> String {
    format!("{:?}", name.chars().take(LONGEST_QUOTE).collect::<String>()).replace("/*", "/\\u{2a}")
}
