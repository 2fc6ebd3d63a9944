//! Writes a model as one file of source code that needs nothing else.

mod c;
mod derive;
mod flat;
mod fortran;
mod listing;
mod names;
mod tables;

use std::path::Path;

use serde_json::{Value, json};

use crate::choice::choice;
use crate::error::{Error, Result, require};
use crate::model::{Model, Outside, write_atomically};
use flat::Flat;
use listing::Kind;

choice! {
    /// A kind of source file.
    Language, "language" {
        /// C99, which is also valid C++.
        C = "c",
        /// The declarations of the C functions.
        Header = "header",
        /// A module of Fortran 2008.
        Fortran = "fortran",
        /// Python that needs only NumPy.
        Python = "python",
    }
}

impl Language {
    /// The language that a file's extension names.
    pub fn of_path(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "c" | "cc" | "cpp" | "cxx" => Ok(Self::C),
            "h" | "hpp" => Ok(Self::Header),
            "f90" | "f08" => Ok(Self::Fortran),
            "py" => Ok(Self::Python),
            _ => Err(Error::Invalid(format!(
                "cannot export to {}: the name must end in .c, .cpp or .h for C, .f90 for Fortran, or .py for Python",
                path.display()
            ))),
        }
    }
}

impl Model {
    /// Writes [`Model::source`] in the language of the file's extension. Unless `name` is given, it is the file's own,
    /// or `model` if that cannot name a function. With `header`, a C file gets a `.h` file beside it. Returns the name.
    pub fn export(&self, path: impl AsRef<Path>, name: Option<&str>, header: bool) -> Result<String> {
        let (path, language) = (path.as_ref(), Language::of_path(path.as_ref())?);
        require!(
            !header || language == Language::C,
            "a header goes with a .c or .cpp file, not with {}",
            path.display()
        );
        let own = path.file_stem().and_then(|stem| stem.to_str()).filter(|stem| names::check(stem, language).is_ok());
        let name = name.or(own).unwrap_or("model");
        for (path, language) in [(path.to_owned(), language)]
            .into_iter()
            .chain(header.then(|| (path.with_extension("h"), Language::Header)))
        {
            let source = self.source(language, name)?;
            write_atomically(&path, |file| file.write_all(source.as_bytes()))?;
        }
        Ok(name.into())
    }

    /// Source code that defines `name` for the values and `name_gradient` for the derivatives.
    pub fn source(&self, language: Language, name: &str) -> Result<String> {
        names::check(name, language)?;
        let flat = Flat::new(self)?;
        let (comment, code) = if language == Language::Python {
            // Lines of JSON may break after any comma, since it holds no text of the user's.
            let model = json!(flat).to_string().replace("],", "],\n");
            (
                "#",
                render(
                    include_str!("numpy.txt"),
                    json!({ "name": name, "model": model, "underflow": crate::kernels::UNDERFLOW, "output_axis": self.output_axis() }),
                ) + "\n",
            )
        } else {
            compiled(&flat, language, name)
        };
        let head: String = self.description(language).iter().map(|line| format!("{comment} {line}\n")).collect();
        Ok(format!("{head}\n{code}"))
    }

    fn description(&self, language: Language) -> Vec<String> {
        let (report, version) = (self.report(), env!("CARGO_PKG_VERSION"));
        let mut lines = vec![
            format!("A model of {} parameters, exported by pounet {version}.", report.n_params),
            "Inputs, in order:".into(),
        ];
        let input =
            |(name, (low, high)): (&str, (f64, f64))| format!("  {} from {low:?} to {high:?}", names::quoted(name));
        lines.extend(self.input_names().into_iter().zip(self.domain()).map(input));
        lines.push(format!("Outputs, with their errors against {}:", report.validation));
        let output = |own: &crate::OutputReport| {
            format!("  {}: RMS {:.2e}, largest {:.2e}", names::quoted(&own.name), own.abs_error, own.abs_max_error)
        };
        lines.extend(report.outputs.iter().map(output));
        lines.push(format!(
            "Outside the domain and its margin, {}.",
            match self.outside() {
                Outside::Linear => "it goes on along the tangent at the nearest point",
                Outside::Clamp => "it keeps the value at the nearest point",
                Outside::Error if language == Language::Python => "it raises ValueError",
                Outside::Nan | Outside::Error => "it gives NaN",
            }
        ));
        lines
    }
}

/// The language's comment mark, and the code.
fn compiled(flat: &Flat, language: Language, name: &str) -> (&'static str, String) {
    let families = tables::families(&flat.parts);
    let ((mut tables, sizes), mut text) = (tables::of_model(flat, &families), String::new());
    for (number, parts) in (1..).zip(&families) {
        let (own, sizes) = tables::of_family(parts, flat.inputs.len());
        let prefix = if flat.parts.len() > 1 { format!("n{number}_") } else { String::new() };
        text += &render(include_str!("net.txt"), sizes).replace('$', &format!("${prefix}"));
        tables.extend(own.into_iter().map(|(name, table)| (format!("{prefix}{name}"), table)));
    }
    let with_derivatives = |routine: listing::Routine| {
        let first = routine
            .arguments
            .iter()
            .any(|argument| argument.kind == Kind::Jet)
            .then(|| derive::derived(&routine, "_a"));
        let second = first.as_ref().map(|first| derive::derived(first, "_b"));
        [Some(routine), first, second].into_iter().flatten()
    };
    let routines = listing::read(&(text + "\n" + &render(include_str!("model.txt"), sizes)));
    let routines = listing::pruned(routines.into_iter().flat_map(with_derivatives).collect());
    tables.retain(|(table, _)| routines.iter().any(|routine| routine.uses(&format!("${table}"))));
    match language {
        Language::Fortran => ("!", fortran::source(&routines, &tables, name)),
        Language::Header => ("//", c::header(&routines, name)),
        _ => ("//", c::source(&routines, &tables, name)),
    }
}

fn render(template: &str, values: Value) -> String {
    minijinja::Environment::new()
        .render_str(template, minijinja::value::Serde(values))
        .expect("the templates are tested with every kind of model")
}
