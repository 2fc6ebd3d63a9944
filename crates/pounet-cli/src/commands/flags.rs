//! The library's options as flags of a command. Their names, help and defaults are the library's.

use std::marker::PhantomData;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use pounet::Knots;
use pounet::options::{Field, Options, Slot};

use super::{NamedRange, constant, named_range};

pub struct Flags<O>(ArgMatches, PhantomData<O>);

/// The inputs that options may name.
pub struct Inputs<'a> {
    pub names: &'a [&'a str],
    /// An input's number, from its name as the user typed it.
    pub find: &'a dyn Fn(&str) -> Result<usize>,
}

impl Inputs<'_> {
    pub const NONE: Self = Self { names: &[], find: &|name| Err(anyhow!("{name:?} is not an input")) };
}

impl<O: Options> clap::Args for Flags<O> {
    fn augment_args(command: Command) -> Command {
        let mut defaults = O::default();
        let fields = defaults.fields();
        let as_flag = |word: &str| {
            if fields.iter().any(|field| field.name == word) {
                format!("--{}", word.replace('_', "-"))
            } else {
                word.into()
            }
        };
        let help = |field: &Field<'_>| field.help.trim().trim_end_matches('.').split('`').map(as_flag).collect();
        command.args(fields.iter().flat_map(|field| declare(field, help(field))))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<O> clap::FromArgMatches for Flags<O> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone(), PhantomData))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

/// The flag of an option, and for some a second one that gives it in another way.
fn declare(field: &Field<'_>, help: String) -> Vec<Arg> {
    let named = |id: String| Arg::new(id.clone()).long(id.replace('_', "-")).help_heading(field.topic);
    let flag = named(field.name.into()).help(&help);
    let repeated = |value: &'static str, example: &str| {
        flag.clone().value_name(value).action(ArgAction::Append).help(format!("{help}. Repeat it for several{example}"))
    };
    let count = flag.clone().value_name("N").value_parser(value_parser!(usize));
    match &field.slot {
        Slot::Flag(false) => vec![flag.action(ArgAction::SetTrue)],
        Slot::Flag(true) => vec![flag.long(format!("no-{}", field.name)).action(ArgAction::SetFalse)],
        Slot::Choice(choice) => vec![flag.value_name("NAME").value_parser(PossibleValuesParser::new(choice.names()))],
        Slot::Count(_) | Slot::Limit(_) => vec![count],
        Slot::Seed(_) => vec![count.value_parser(value_parser!(u64))],
        Slot::Number(_) => vec![flag.value_name("X").value_parser(value_parser!(f64)).allow_hyphen_values(true)],
        Slot::Numbers(_) => vec![repeated("X", "").value_parser(value_parser!(f64)).allow_hyphen_values(true)],
        Slot::Seconds(_) => vec![flag.value_name("SECONDS").value_parser(seconds)],
        Slot::Knots(_) => {
            let places = named(format!("{}_at", field.name)).value_name("A,B,…").action(ArgAction::Append);
            let places = places.help("The fixed places of the knots. Give it once for each input, in order");
            vec![count, places.value_parser(numbers).allow_hyphen_values(true).conflicts_with(field.name)]
        }
        Slot::Domain(_) => vec![repeated("NAME=LOW:HIGH", "").value_parser(named_range)],
        Slot::Bounds(_) => {
            vec![repeated("LOW:HIGH", ", as in 0:1 or 0:").value_parser(open_range).allow_hyphen_values(true)]
        }
        Slot::Inputs(_) => vec![repeated("COLUMN", "")],
        Slot::ChosenInputs(_) => {
            let none = named(format!("no_{}", field.name)).help(format!("Choose no input for --{}", field.name));
            vec![repeated("COLUMN", ""), none.action(ArgAction::SetTrue).conflicts_with(field.name)]
        }
        Slot::Periods(_) => vec![repeated("COLUMN=PERIOD", ", as in angle=2*pi").value_parser(named_period)],
        // Columns take their names from the table or the domain.
        Slot::Names(_) => Vec::new(),
    }
}

impl<O: Options> Flags<O> {
    pub fn options(&self, inputs: &Inputs<'_>) -> Result<O> {
        let mut options = O::default();
        for Field { name, slot, .. } in options.fields() {
            let numbered = || self.all::<String>(name).iter().map(|own| (inputs.find)(own)).collect::<Result<Vec<_>>>();
            match slot {
                Slot::Flag(slot) => *slot = self.0.get_flag(name),
                Slot::Choice(slot) => self.one::<String>(name).map_or(Ok(()), |choice| slot.choose(&choice))?,
                Slot::Count(slot) => *slot = self.one(name),
                Slot::Limit(slot) => *slot = self.one(name).unwrap_or(*slot),
                Slot::Seed(slot) => *slot = self.one(name).unwrap_or(*slot),
                Slot::Number(slot) => *slot = self.one(name),
                Slot::Numbers(slot) => *slot = unless_empty(self.all(name)),
                Slot::Seconds(slot) => *slot = self.one(name),
                Slot::Knots(slot) => {
                    let places = unless_empty(self.all(&format!("{name}_at")));
                    *slot = self.one(name).map(Knots::Count).or(places.map(Knots::At));
                }
                Slot::Domain(slot) => {
                    *slot = unless_empty(self.all(name)).map(|own| in_order(&own, inputs)).transpose()?
                }
                Slot::Bounds(slot) => *slot = self.all(name),
                Slot::Inputs(slot) => *slot = numbered()?,
                Slot::ChosenInputs(slot) => {
                    *slot = unless_empty(numbered()?).or(self.0.get_flag(&format!("no_{name}")).then(Vec::new));
                }
                Slot::Periods(slot) => {
                    let numbered = |(input, period): (String, f64)| Ok(((inputs.find)(&input)?, period));
                    *slot = self.all(name).into_iter().map(numbered).collect::<Result<_>>()?;
                }
                Slot::Names(_) => {}
            }
        }
        Ok(options)
    }

    pub fn has_tolerance(&self) -> bool {
        self.0.ids().any(|id| ["tol", "atol", "rtol"].contains(&id.as_str()))
    }

    fn one<T: Clone + Send + Sync + 'static>(&self, name: &str) -> Option<T> {
        self.0.get_one(name).cloned()
    }

    fn all<T: Clone + Send + Sync + 'static>(&self, name: &str) -> Vec<T> {
        self.0.get_many(name).into_iter().flatten().cloned().collect()
    }
}

fn unless_empty<T>(values: Vec<T>) -> Option<Vec<T>> {
    (!values.is_empty()).then_some(values)
}

fn in_order(ranges: &[NamedRange], inputs: &Inputs<'_>) -> Result<Vec<(f64, f64)>> {
    let mut given = vec![Vec::new(); inputs.names.len()];
    for (name, range) in ranges {
        given[(inputs.find)(name)?].push(*range);
    }
    if let Some(input) = given.iter().position(|ranges| ranges.len() != 1) {
        bail!("--domain must give one range for each input, so one for {:?}", inputs.names[input]);
    }
    Ok(given.concat())
}

fn seconds(text: &str) -> Result<Duration> {
    Duration::try_from_secs_f64(text.parse()?).map_err(|_| anyhow!("it must be a positive number of seconds"))
}

fn numbers(text: &str) -> Result<Vec<f64>> {
    text.split(',').filter(|number| !number.trim().is_empty()).map(constant).collect()
}

fn open_range(text: &str) -> Result<(f64, f64)> {
    let (low, high) =
        text.split_once(':').ok_or_else(|| anyhow!("write it as LOW:HIGH, and leave out a side that is open"))?;
    let end = |text: &str, open: f64| if text.trim().is_empty() { Ok(open) } else { constant(text) };
    Ok((end(low, f64::NEG_INFINITY)?, end(high, f64::INFINITY)?))
}

fn named_period(text: &str) -> Result<(String, f64)> {
    let (name, period) =
        text.rsplit_once('=').ok_or_else(|| anyhow!("write it as COLUMN=PERIOD, such as angle=360"))?;
    Ok((name.to_owned(), constant(period)?))
}
