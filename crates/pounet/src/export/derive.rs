//! Forward differentiation of a listing. Done twice, it gives the mixed second derivatives.
//!
//! What is assigned to a jet is a sum of products, with spaces around those operators and no others. A factor is a jet,
//! a function of one, or anything that is constant.

use super::listing::{Kind, Line, Routine, Variable};

/// The routine that also carries each jet's derivative, in a variable whose name has this suffix.
pub(super) fn derived(routine: &Routine, suffix: &str) -> Routine {
    let jets = routine.arguments.iter().chain(&routine.locals).filter(|variable| variable.kind == Kind::Jet);
    let jets: Vec<&str> = jets.map(|variable| variable.name.as_str()).collect();
    let twin = |reference: &str| {
        let (name, index) = reference.split_at(reference.find('[').unwrap_or(reference.len()));
        jets.contains(&name).then(|| format!("{name}{suffix}{index}"))
    };
    let with_twins = |variables: &[Variable]| {
        let pair = |own: &Variable| [Some(own.clone()), twin(&own.name).map(|name| Variable { name, ..own.clone() })];
        variables.iter().flat_map(pair).flatten().collect()
    };
    // A derivative comes first, since the value may overwrite what it needs.
    let expand = |line: &String| match Line::new(line) {
        Line::Call(name, arguments) => {
            let arguments: Vec<String> =
                arguments.iter().flat_map(|&own| [Some(own.into()), twin(own)]).flatten().collect();
            vec![format!("call {name}{suffix}({})", arguments.join(", "))]
        }
        Line::Assign(target, sum) => twin(target)
            .map(|own| format!("{own} = {}", of_sum(sum, &twin)))
            .into_iter()
            .chain([line.clone()])
            .collect(),
        Line::Comment(_) => Vec::new(),
        _ => vec![line.clone()],
    };
    Routine {
        name: format!("{}{suffix}", routine.name),
        is_public: false,
        comments: vec![format!("As {}, with derivatives in the variables that end in {suffix}.", routine.name)],
        arguments: with_twins(&routine.arguments),
        locals: with_twins(&routine.locals),
        lines: routine.lines.iter().flat_map(expand).collect(),
    }
}

type Twin<'a> = &'a dyn Fn(&str) -> Option<String>;

fn of_sum(sum: &str, twin: Twin<'_>) -> String {
    let mut text = String::new();
    for (is_negative, product) in
        sum.split(" + ").flat_map(|part| part.split(" - ").enumerate().map(|(at, term)| (at > 0, term)))
    {
        let factors: Vec<&str> = product.split(" * ").collect();
        for (index, factor) in factors.iter().enumerate() {
            for (flips, slope) in of_factor(factor, twin) {
                let mut factors = factors.clone();
                factors[index] = &slope;
                text += match (is_negative != flips, text.is_empty()) {
                    (true, true) => "0.0 - ",
                    (true, false) => " - ",
                    (false, true) => "",
                    (false, false) => " + ",
                };
                text += &factors.join(" * ");
            }
        }
    }
    if text.is_empty() { "0.0".into() } else { text }
}

/// The products whose sum is the derivative, and whether each is subtracted.
fn of_factor(factor: &str, twin: Twin<'_>) -> Vec<(bool, String)> {
    if let Some(slope) = twin(factor) {
        return vec![(false, slope)];
    }
    let Some((function, rest)) = factor.split_once('(') else { return Vec::new() };
    let x = rest[..rest.len() - 1].split(',').next().unwrap_or_default();
    let Some(dx) = twin(x) else { return Vec::new() };
    match function {
        "exp" => vec![(false, format!("{factor} * {dx}"))],
        "sqrt" => vec![(false, format!("0.5 * inv({x}) * {factor} * {dx}"))],
        "log" => vec![(false, format!("inv({x}) * {dx}"))],
        "inv" => vec![(true, format!("{factor} * {factor} * {dx}"))],
        "sin" => vec![(false, format!("cos({x}) * {dx}"))],
        "cos" => vec![(true, format!("sin({x}) * {dx}"))],
        "tanh" => vec![(true, format!("{factor} * {factor} * {dx}")), (false, dx)],
        // It only keeps an exponent from underflowing, and what lies past it has no weight.
        "max" => vec![(false, dx)],
        "step" => Vec::new(),
        _ => panic!("the kernel has no derivative of {factor:?}"),
    }
}
