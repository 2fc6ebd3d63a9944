//! Prints a listing as C99 that is also C++.

use super::listing::{Kind, LANE, Line, Routine, Variable, tokens};
use super::tables::Table;

const HELPERS: [(&str, &str); 4] = [
    ("max", "(double a, double b) { return a > b ? a : b; }"),
    ("min", "(double a, double b) { return a < b ? a : b; }"),
    ("inv", "(double a) { return 1.0 / a; }"),
    ("step", "(double a) { return a > 0.0 ? 1.0 : 0.0; }"),
];

pub(super) fn header(routines: &[Routine], name: &str) -> String {
    format!("#ifndef POUNET_{name}_H\n#define POUNET_{name}_H\n\n{}\n#endif\n", prototypes(routines, name))
}

pub(super) fn source(routines: &[Routine], tables: &[(String, Table)], name: &str) -> String {
    let mut text = format!("#include <math.h>\n\n{}\n", prototypes(routines, name));
    text += &format!(
        "// GCC makes vector code of short loops only if it has not unrolled them.\n\
         #if defined(__GNUC__) && __GNUC__ >= 8 && !defined(__clang__) && !defined(__INTEL_COMPILER) && !defined(__NVCOMPILER)\n\
         #define {name}_LANES _Pragma(\"GCC unroll 1\")\n#else\n#define {name}_LANES\n#endif\n\n"
    );
    for (table_name, table) in tables {
        let (kind, rows) = (if matches!(table, Table::Reals(_)) { "double" } else { "int" }, table.rows(""));
        text += &format!("static const {kind} {name}_{table_name}[] = {{\n    {}\n}};\n\n", rows.join(",\n    "));
    }
    for (helper, rest) in HELPERS.iter().filter(|(helper, _)| routines.iter().any(|routine| routine.uses(helper))) {
        text += &format!("static double {name}_{helper}{rest}\n");
    }
    for routine in routines {
        text += &format!("\n{} {{\n", heading(routine, name));
        for Variable { kind, name, length, .. } in &routine.locals {
            text += &format!(
                "    {} {name}{};\n",
                type_of(*kind),
                length.as_ref().map_or(String::new(), |length| format!("[{length}]"))
            );
        }
        let mut depth = 1;
        for line in routine.lines.iter().map(|line| Line::new(line)) {
            depth -= usize::from(matches!(line, Line::Else | Line::End));
            let statement = match &line {
                Line::For(LANE, from, to) if *to != "1" => {
                    format!("$LANES for ({LANE} = {from}; {LANE} < {to}; {LANE}++) {{")
                }
                Line::For(counter, from, to) => format!("for ({counter} = {from}; {counter} < {to}; {counter}++) {{"),
                Line::While(condition) => format!("while ({condition}) {{"),
                Line::If(condition) => format!("if ({condition}) {{"),
                Line::Else => "} else {".into(),
                Line::End => "}".into(),
                Line::Return => "return;".into(),
                Line::Call(callee, arguments) => format!("{callee}({});", arguments.join(", ")),
                Line::Comment(comment) => format!("// {comment}"),
                Line::Assign(target, value) => format!("{target} = {value};"),
            };
            let statement = if matches!(line, Line::Comment(_)) { statement } else { spelt(&statement, name) };
            text += &format!("{}{statement}\n", "    ".repeat(depth));
            depth += usize::from(statement.ends_with('{'));
        }
        text += "}\n";
    }
    text
}

fn prototypes(routines: &[Routine], name: &str) -> String {
    let each: String =
        routines.iter().filter(|routine| routine.is_public).map(|routine| heading(routine, name) + ";\n").collect();
    format!("#ifdef __cplusplus\nextern \"C\" {{\n#endif\n{each}#ifdef __cplusplus\n}}\n#endif\n")
}

fn heading(routine: &Routine, name: &str) -> String {
    let argument = |Variable { kind, name, length, is_written }: &Variable| match length {
        None => format!("{} {name}", type_of(*kind)),
        Some(_) => format!("{}{} *{name}", if *is_written { "" } else { "const " }, type_of(*kind)),
    };
    let comments: String =
        routine.comments.iter().map(|comment| format!("// {}\n", comment.replace('$', ""))).collect();
    let arguments: Vec<String> = routine.arguments.iter().map(argument).collect();
    format!(
        "{comments}{}void {}({})",
        if routine.is_public { "" } else { "static " },
        spelt(&routine.name, name),
        arguments.join(", ")
    )
}

fn type_of(kind: Kind) -> &'static str {
    if kind == Kind::Int { "int" } else { "double" }
}

fn spelt(text: &str, name: &str) -> String {
    let word = |token: &str| match token {
        "and" => "&&".into(),
        "or" => "||".into(),
        "not" => "!".into(),
        "abs" => "fabs".into(),
        "int" => "(int)".into(),
        "nan" => "(double)NAN".into(),
        _ if HELPERS.iter().any(|(helper, _)| *helper == token) => format!("{name}_{token}"),
        _ => token.replace('$', "@_").replace('@', name),
    };
    tokens(text).map(word).collect()
}
