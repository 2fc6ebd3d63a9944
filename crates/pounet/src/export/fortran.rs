//! Prints a listing as a module of Fortran 2008.

use super::listing::{Kind, LANE, Line, Routine, Variable, tokens};
use super::tables::{PER_ROW, Table};

/// Starts the module's private names.
pub(super) const PREFIX: &str = "pou_";
/// The standard allows lines of 132 characters, and 255 continuations.
const WIDTH: usize = 100;
const ROWS_PER_STATEMENT: usize = 250;

const HELPERS: [(&str, &str); 2] = [("inv", "1.0_dp / a"), ("step", "merge(1.0_dp, 0.0_dp, a > 0.0_dp)")];

pub(super) fn source(routines: &[Routine], tables: &[(String, Table)], name: &str) -> String {
    let mut text = format!(
        "module {name}_module\n  use, intrinsic :: iso_fortran_env, only: dp => real64, int64\n  implicit none\n  private\n  \
         public :: {name}, {name}_gradient\n\n  real(dp), parameter :: {PREFIX}nan = transfer(9221120237041090560_int64, 1.0_dp)\n  \
         ! The tables are never written. A constant of their length would pass the standard's limits.\n"
    );
    for (table_name, table) in tables {
        let kind = if matches!(table, Table::Reals(_)) { "real(dp)" } else { "integer" };
        text += &format!("  {kind}, save :: {PREFIX}{table_name}(0:{})\n", table.len() - 1);
        for (index, rows) in table.rows("_dp").chunks(ROWS_PER_STATEMENT).enumerate() {
            let first = index * ROWS_PER_STATEMENT * PER_ROW;
            let last = table.len().min(first + rows.len() * PER_ROW) - 1;
            text += &format!("  data {PREFIX}{table_name}({first}:{last}) / &\n    {} /\n", rows.join(", &\n    "));
        }
    }
    text += "\ncontains\n";
    for (helper, value) in HELPERS.iter().filter(|(helper, _)| routines.iter().any(|routine| routine.uses(helper))) {
        text += &format!(
            "\n  pure real(dp) function {PREFIX}{helper}(a)\n    real(dp), intent(in) :: a\n    {PREFIX}{helper} = {value}\n  end function\n"
        );
    }
    for routine in routines {
        text += "\n";
        text.extend(routine.comments.iter().map(|comment| format!("  ! {}\n", comment.replace('$', ""))));
        let arguments: Vec<&str> = routine.arguments.iter().map(|argument| argument.name.as_str()).collect();
        // Recursion keeps large arrays on the stack, and so apart between threads.
        text +=
            &wrapped(1, &format!("pure recursive subroutine {}({})", spelt(&routine.name, name), arguments.join(", ")));
        for argument in &routine.arguments {
            let intent = if argument.is_written { ", intent(out)" } else { ", intent(in)" };
            let intent = if argument.is_written && !routine.is_public { ", intent(inout)" } else { intent };
            text += &declaration(argument, intent, routine.is_public);
        }
        text.extend(routine.locals.iter().map(|local| declaration(local, "", false)));
        text += &statements(routine, name);
        text += "  end subroutine\n";
    }
    text + "end module\n"
}

fn declaration(Variable { kind, name, length, .. }: &Variable, intent: &str, is_public: bool) -> String {
    let shape = match length.as_deref() {
        None => String::new(),
        Some("") => "(0:*)".into(),
        Some(length) if is_public => format!("({})", length.replace('*', ", ")),
        Some(length) => format!("(0:{length}-1)"),
    };
    format!("    {}{intent} :: {name}{shape}\n", if *kind == Kind::Int { "integer" } else { "real(dp)" })
}

fn statements(routine: &Routine, name: &str) -> String {
    let (mut text, mut open) = (String::new(), Vec::new());
    for line in routine.lines.iter().map(|line| Line::new(line)) {
        if matches!(line, Line::For(LANE, _, to) if to != "1") {
            text += &format!("{}!GCC$ unroll 1\n", "  ".repeat(open.len() + 2));
        }
        let (depth, statement, closer) = match line {
            Line::For(counter, from, to) => (open.len(), format!("do {counter} = {from}, {to}-1"), Some("end do")),
            Line::While(condition) => (open.len(), format!("do while ({condition})"), Some("end do")),
            Line::If(condition) => (open.len(), format!("if ({condition}) then"), Some("end if")),
            Line::Else => (open.len() - 1, "else".into(), None),
            Line::End => (open.len() - 1, open.pop().map(String::from).unwrap_or_default(), None),
            Line::Return => (open.len(), "return".into(), None),
            Line::Call(callee, arguments) => (open.len(), format!("call {callee}({})", arguments.join(", ")), None),
            Line::Assign(target, value) => (open.len(), format!("{target} = {value}"), None),
            Line::Comment(comment) => {
                text += &format!("{}! {comment}\n", "  ".repeat(open.len() + 2));
                continue;
            }
        };
        text += &wrapped(depth + 2, &spelt(&statement, name));
        open.extend(closer);
    }
    text
}

fn wrapped(depth: usize, statement: &str) -> String {
    let (mut text, mut line) = (String::new(), "  ".repeat(depth));
    for word in statement.split_inclusive([' ', ',']) {
        if line.len() + word.len() > WIDTH {
            text += &format!("{}&\n", std::mem::replace(&mut line, "  ".repeat(depth + 2)));
        }
        line += word;
    }
    text + &line + "\n"
}

fn spelt(text: &str, name: &str) -> String {
    let word = |token: &str| match token {
        "and" | "or" | "not" => format!(".{token}."),
        "nan" | "inv" | "step" => format!("{PREFIX}{token}"),
        _ if token.contains('.') => format!("{token}_dp"),
        _ => token.replace('[', "(").replace(']', ")").replace('$', PREFIX).replace('@', name),
    };
    tokens(text).map(word).collect()
}
