//! The small language that the C and the Fortran are both printed from.
//!
//! A line is a declaration, `for i in 0..n`, `while`, `if`, `else`, `end`, `return`, `call`, a `#` comment, or an
//! assignment. Arrays count from zero. `$` starts the name of a table or a private routine, and `@` is the user's name.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Int,
    Real,
    /// A real whose derivatives are carried along.
    Jet,
}

#[derive(Clone)]
pub(super) struct Variable {
    pub kind: Kind,
    pub name: String,
    /// For an array. An argument's may be empty.
    pub length: Option<String>,
    pub is_written: bool,
}

#[derive(Clone)]
pub(super) struct Routine {
    pub name: String,
    pub is_public: bool,
    pub comments: Vec<String>,
    pub arguments: Vec<Variable>,
    pub locals: Vec<Variable>,
    pub lines: Vec<String>,
}

/// The counter of a loop over lanes. GCC makes vector code of such a loop only if it has not unrolled it first.
pub(super) const LANE: &str = "l";

pub(super) enum Line<'a> {
    /// The counter, its first value, and the one past its last.
    For(&'a str, &'a str, &'a str),
    While(&'a str),
    If(&'a str),
    Else,
    End,
    Return,
    Call(&'a str, Vec<&'a str>),
    Comment(&'a str),
    Assign(&'a str, &'a str),
}

impl<'a> Line<'a> {
    pub fn new(text: &'a str) -> Self {
        let (word, rest) = text.split_once(' ').unwrap_or((text, ""));
        match word {
            "for" => {
                let (counter, range) = halves(rest, " in ");
                Self::For(counter, halves(range, "..").0, halves(range, "..").1)
            }
            "while" => Self::While(rest),
            "if" => Self::If(rest),
            "else" => Self::Else,
            "end" => Self::End,
            "return" => Self::Return,
            "call" => Self::Call(signature(rest).0, signature(rest).1.collect()),
            "#" => Self::Comment(rest),
            _ => Self::Assign(word, halves(rest, "= ").1),
        }
    }
}

fn halves<'a>(text: &'a str, between: &str) -> (&'a str, &'a str) {
    text.split_once(between).unwrap_or_else(|| panic!("the kernel lacks {between:?} in {text:?}"))
}

fn signature(text: &str) -> (&str, impl Iterator<Item = &str>) {
    let (name, arguments) = halves(text, "(");
    (name, arguments[..arguments.len() - 1].split(", "))
}

/// The variables of `[out] KIND a, b[3]`, if the text is that.
fn declared(text: &str) -> Option<Vec<Variable>> {
    let (kind, names) = text.trim_start_matches("out ").split_once(' ')?;
    let (_, kind) =
        [("int", Kind::Int), ("real", Kind::Real), ("jet", Kind::Jet)].into_iter().find(|(word, _)| *word == kind)?;
    let variable = |name: &str| {
        let (name, length) =
            name.split_once('[').map_or((name, None), |(name, rest)| (name, Some(rest.replace(']', ""))));
        Variable { kind, name: name.into(), length, is_written: text.starts_with("out ") }
    };
    Some(names.split(", ").map(variable).collect())
}

/// A routine's own lines are indented, and its comments and its end are not.
pub(super) fn read(text: &str) -> Vec<Routine> {
    let (mut routines, mut comments) = (Vec::<Routine>::new(), Vec::new());
    for line in text.lines().filter(|line| !line.trim().is_empty() && *line != "end") {
        match (line.split_once(' '), routines.last_mut()) {
            (Some(("#", comment)), _) => comments.push(comment.into()),
            (Some((word @ ("routine" | "public"), rest)), _) => routines.push(Routine {
                name: signature(rest).0.into(),
                is_public: word == "public",
                comments: std::mem::take(&mut comments),
                arguments: signature(rest).1.filter_map(declared).flatten().collect(),
                locals: Vec::new(),
                lines: Vec::new(),
            }),
            (_, Some(routine)) => match declared(line.trim()) {
                Some(variables) => routine.locals.extend(variables),
                None => routine.lines.push(line.trim().into()),
            },
            (_, None) => panic!("the kernel has {line:?} before any routine"),
        }
    }
    routines
}

/// Cuts text into names, numbers, and what stands between them.
pub(super) fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "_$@.".contains(c);
    let mut rest = text;
    std::iter::from_fn(move || {
        let first = is_word(rest.chars().next()?);
        let token;
        (token, rest) = rest.split_at(rest.find(|c| is_word(c) != first).unwrap_or(rest.len()));
        Some(token)
    })
}

impl Routine {
    /// Whether any statement names this.
    pub fn uses(&self, name: &str) -> bool {
        let statements = self.lines.iter().filter(|line| !line.starts_with('#'));
        statements.flat_map(|line| line.split("..")).flat_map(tokens).any(|token| token == name)
    }
}

/// Drops the routines and variables that nothing uses, which compilers would warn of. Callers stand after their callees.
pub(super) fn pruned(routines: Vec<Routine>) -> Vec<Routine> {
    let mut kept: Vec<Routine> = Vec::new();
    for mut routine in routines.into_iter().rev() {
        if routine.is_public || kept.iter().any(|caller| caller.uses(&routine.name)) {
            routine.locals = routine.locals.iter().filter(|local| routine.uses(&local.name)).cloned().collect();
            kept.push(routine);
        }
    }
    kept.reverse();
    kept
}
