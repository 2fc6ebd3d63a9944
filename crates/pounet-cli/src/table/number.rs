//! Numbers as people and programs write them.

/// Ways to write that there is no value, in lower case.
const MISSING: [&str; 9] = ["", "na", "n/a", "#n/a", "null", "none", "-", "--", "?"];

/// What one cell holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    Number(f64),
    Missing,
    /// A number whose point or comma could be read in two ways.
    Ambiguous,
    /// A date whose day and month could be either way round.
    AmbiguousDate,
    Text,
}

/// How a column's dates such as 1/2/2024 are meant.
#[derive(Clone, Copy)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
    Unknown,
}

/// Reads the cells of one table, which must all use the same decimal mark.
#[derive(Clone, Copy)]
pub struct Numbers {
    /// Whether the table is known to use a decimal comma.
    comma: bool,
    seen_point: bool,
}

impl Numbers {
    pub fn new(comma: bool, seen_point: bool) -> Self {
        Self { comma, seen_point }
    }

    /// Takes in what another part of the table has shown, and says whether one mark still serves both.
    pub fn agrees_with(&mut self, other: Self) -> bool {
        *self = Self::new(self.comma || other.comma, self.seen_point || other.seen_point);
        !(self.comma && self.seen_point)
    }

    /// With an order of dates, the cell must hold a date or a time.
    pub fn read(&mut self, text: &str, dates: Option<DateOrder>) -> Cell {
        let otherwise =
            || if MISSING.iter().any(|word| text.eq_ignore_ascii_case(word)) { Cell::Missing } else { Cell::Text };
        if let Some(order) = dates {
            return match (order, super::time::parse(text)) {
                (DateOrder::DayFirst, [Some(time), _]) | (DateOrder::MonthFirst, [_, Some(time)]) => Cell::Number(time),
                (_, [Some(first), Some(second)]) if first == second => Cell::Number(first),
                (_, [None, None]) => otherwise(),
                _ => Cell::AmbiguousDate,
            };
        }
        let Some(value) = parse(text) else { return otherwise() };
        if self.seen_point && !text.contains(',') {
            return Cell::Number(value);
        }
        let (has_point, has_comma) = (text.contains('.'), text.contains(','));
        if (has_point && self.comma) || (has_comma && (self.seen_point || (!self.comma && may_group_thousands(text)))) {
            return Cell::Ambiguous;
        }
        self.seen_point |= has_point;
        self.comma |= has_comma;
        Cell::Number(value)
    }
}

/// A number with either decimal mark, a typeset minus sign, or Fortran's exponent letter.
pub fn parse(text: &str) -> Option<f64> {
    text.parse().ok().or_else(|| {
        let plain = |letter| match letter {
            ',' => '.',
            '−' => '-',
            'D' | 'd' => 'e',
            other => other,
        };
        (!text.ends_with(',')).then(|| text.chars().map(plain).collect::<String>().parse().ok())?
    })
}

/// Whether a number with one comma, such as `1,234`, could be a whole one.
pub fn may_group_thousands(text: &str) -> bool {
    let groups = text.trim_start_matches(['-', '+', '−']).split_once(',');
    groups.is_some_and(|(before, after)| {
        (1..=3).contains(&before.len())
            && !before.starts_with('0')
            && after.len() == 3
            && after.bytes().all(|byte| byte.is_ascii_digit())
    })
}
