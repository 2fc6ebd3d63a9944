//! Model files: versioned JSON or MessagePack that reloads bit for bit and is checked as it is read.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::stored::StoredNet;
use super::{Input, Model, Output, Outside, Uncertainty};
use crate::data::checked_names;
use crate::error::{Error, Result, require};
use crate::limits::{MAX_FILE_BYTES, MAX_INPUTS, MAX_OUTPUTS};
use crate::net::Region;
use crate::report::Report;

const FORMAT: &str = "pounet";
const VERSION: u64 = 1;
const MAX_NESTING: usize = 128;

/// What every version starts with.
#[derive(Deserialize)]
struct Header {
    format: String,
    version: u64,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: String,
    version: u64,
    inputs: Vec<Input>,
    outputs: Vec<Output>,
    output_axis: bool,
    outside: Outside,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    solids: Vec<Vec<(f64, f64)>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    region: Option<Region>,
    report: Report,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    uncertainty: Option<Uncertainty>,
    net: StoredNet,
}

impl Model {
    /// The text of the model's file.
    pub fn to_json(&self) -> String {
        serde_json::to_string(&self.stored()).expect("plain structs always serialise") + "\n"
    }

    /// The same as MessagePack, which is a third of the size and quicker to read.
    pub fn to_bytes(&self) -> Vec<u8> {
        rmp_serde::to_vec_named(&self.stored()).expect("plain structs always serialise")
    }

    /// Reads and checks a model file's content, in either form.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        parse(bytes).map_err(|cause| Error::Format(cause.to_string()))
    }

    fn stored(&self) -> Stored {
        Stored {
            format: FORMAT.into(),
            version: VERSION,
            inputs: self.inputs.clone(),
            outputs: self.outputs.clone(),
            output_axis: self.output_axis,
            outside: self.outside,
            solids: self.solids.clone(),
            region: self.region.clone(),
            report: self.report.clone(),
            uncertainty: self.uncertainty.clone(),
            net: StoredNet::of(&self.body),
        }
    }

    /// Reads and checks the text of a model file.
    pub fn from_json(text: &str) -> Result<Self> {
        Self::from_bytes(text.as_bytes())
    }

    /// Writes the model's file: binary if its name ends in `.pounet`, and otherwise JSON. If that fails,
    /// what was at `path` stays as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let is_binary = path.as_ref().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pounet"));
        write_atomically(path.as_ref(), |file| {
            file.write_all(&if is_binary { self.to_bytes() } else { self.to_json().into_bytes() })
        })
    }

    /// Reads and checks a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let failed = |source| Error::Io { path: path.to_owned(), source };
        let unusable = |cause: &dyn std::fmt::Display| Error::Format(format!("{}: {cause}", path.display()));
        if fs::metadata(path).map_err(failed)?.len() > MAX_FILE_BYTES {
            return Err(unusable(&format_args!("it is larger than {MAX_FILE_BYTES} bytes")));
        }
        parse(&fs::read(path).map_err(failed)?).map_err(|cause| unusable(&cause))
    }
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    // MessagePack's mark of a small map, with which no text starts.
    if let [0x80..=0x8f, ..] = bytes {
        let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
        reader.set_max_depth(MAX_NESTING);
        return T::deserialize(&mut reader)
            .map_err(|cause| Error::Invalid(format!("it is damaged or cut short ({cause})")));
    }
    let text = std::str::from_utf8(bytes).map_err(|_| Error::Invalid("it is not UTF-8 text".into()))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|cause| {
        Error::Invalid(if cause.is_eof() { format!("it is cut short ({cause})") } else { cause.to_string() })
    })
}

fn parse(bytes: &[u8]) -> Result<Model> {
    let Header { format, version } = decode(bytes)?;
    require!(format == FORMAT, "its format is {format:?}");
    require!(
        version <= VERSION,
        "it has format version {version}, which is newer than this release reads ({VERSION}); upgrade pounet"
    );
    require!(version > 0, "there is no format version {version}");
    let Stored { inputs, outputs, output_axis, outside, solids, region, report, uncertainty, net, .. } = decode(bytes)?;
    check_columns(&inputs, &outputs)?;
    require!(
        report.outputs.len() == outputs.len(),
        "the report has {} outputs, not {}",
        report.outputs.len(),
        outputs.len()
    );

    let body = net.checked(inputs.len(), outputs.len())?;
    let fits = |solid: &Vec<(f64, f64)>| {
        solid.len() == inputs.len()
            && solid
                .iter()
                .zip(&inputs)
                .all(|(&(low, high), input)| low < high && input.holds(low) && input.holds(high))
    };
    require!(solids.iter().all(fits), "one of its solids is not a box within its domain");
    require!(
        uncertainty.as_ref().is_none_or(|own| own.fits(inputs.len(), outputs.len())),
        "its uncertainty does not match its columns"
    );
    require!(region.as_ref().is_none_or(|own| own.fits(inputs.len())), "its region does not match its inputs");
    Ok(Model { solids, region, uncertainty, ..Model::new(inputs, outputs, output_axis, outside, body, report) })
}

fn check_columns(inputs: &[Input], outputs: &[Output]) -> Result<()> {
    require!(
        (1..=MAX_INPUTS).contains(&inputs.len()),
        "it must have from 1 to {MAX_INPUTS} inputs, not {}",
        inputs.len()
    );
    require!(
        (1..=MAX_OUTPUTS).contains(&outputs.len()),
        "it must have from 1 to {MAX_OUTPUTS} outputs, not {}",
        outputs.len()
    );
    checked_names("input", inputs.iter().map(|input| input.name.clone()).collect(), inputs.len())?;
    checked_names("output", outputs.iter().map(|output| output.name.clone()).collect(), outputs.len())?;
    for Input { name, domain, reach, radius, .. } in inputs {
        require!([reach.0, domain.0, domain.1, reach.1].is_sorted(), "the bounds of input {name:?} are out of order");
        require!(*radius >= f64::MIN_POSITIVE, "the radius of input {name:?} is not positive");
    }
    for Output { name, scale, .. } in outputs {
        require!(*scale > 0.0, "the scale of output {name:?} is not positive");
    }
    Ok(())
}

/// Writes a file that appears whole or not at all. A link is followed, and a file that is replaced
/// keeps its permissions.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let attempt = || {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            // A device or a pipe cannot be replaced, only written to.
            return write(&mut File::create(path)?);
        }
        let target = if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
        let temporary =
            tempfile::Builder::new().make_in(target.parent().unwrap_or(&target), |path| File::create_new(path))?;
        if let Some(metadata) = existing {
            temporary.as_file().set_permissions(metadata.permissions())?;
        }
        let mut writer = BufWriter::new(temporary.as_file());
        write(&mut writer)?;
        writer.into_inner()?.sync_all()?;
        temporary.persist(target)?;
        Ok(())
    };
    attempt().map_err(|source| Error::Io { path: path.to_owned(), source })
}
