//! Runs the built command as a user would.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

struct Folder(TempDir);

struct Ran {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    /// Holds `t.csv`, a table of `z = 2a − b²`, and its model `m.json`.
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("t.csv", table());
        assert_eq!(folder.run("fit t.csv -o m.json").status, 0);
        folder
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn run(&self, line: &str) -> Ran {
        let output =
            Command::new(env!("CARGO_BIN_EXE_pounet")).args(line.split(' ')).current_dir(&self.0).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(line).stdout).unwrap()
    }

    #[track_caller]
    fn refuses(&self, line: &str, cause: &str) {
        let ran = self.run(line);
        assert!(
            ran.status == 2 && ran.stderr.contains(cause) && ran.stdout.is_empty(),
            "{line}: {} {}",
            ran.status,
            ran.stderr
        );
    }
}

fn table() -> String {
    let row = |i: i32| {
        let (a, b) = (f64::from(i) / 4.0, f64::from(i * 7 % 30) / 8.0 + 0.25);
        format!("{a:?},{b:?},{:?}\n", 2.0 * a - b * b)
    };
    "a,b,z\n".to_owned() + &(0..30).map(row).collect::<String>()
}

#[test]
fn eval_matches_columns_by_name_and_counts_rows_outside() {
    let folder = Folder::new();
    folder.write("p.csv", "note,B,a\nfirst,2,3\nsecond,1,100\n");
    let ran = folder.run("eval m.json p.csv --gradient");
    let (header, rows) = ran.stdout.split_once('\n').unwrap();
    assert_eq!(header, "z,dz/da,dz/db");
    let values: Vec<f64> = rows.split_terminator([',', '\n']).map(|cell| cell.parse().unwrap()).collect();
    assert_eq!(
        values.iter().map(|value| (value * 1e6).round() / 1e6).collect::<Vec<_>>(),
        [2.0, 2.0, -4.0, 199.0, 2.0, -2.0]
    );
    assert!(ran.stderr.contains("1 of 2 rows are outside"));
    folder.refuses("eval m.json p.csv --outside error", "line 3 (row 2), column \"a\"");
}

#[test]
fn check_and_info_report_as_json() {
    let folder = Folder::new();
    folder.write("c.csv", "a,b,z\n1,1,1\n\n2,1,7\n");
    let check = folder.json("check m.json c.csv --json");
    assert_eq!(check["worst"][0]["line"], 4);
    assert!((check["outputs"][0]["abs_max_error"].as_f64().unwrap() - 4.0).abs() < 1e-6);
    let info = folder.json("info m.json --json");
    assert_eq!((&info["converged"], &info["input_names"][1]), (&Value::from(true), &Value::from("b")));
}

#[test]
fn columns_take_the_roles_that_they_are_given() {
    let report = Folder::new().json("fit t.csv --target a --weights b --domain z=-99:99 --json");
    assert_eq!(report["input_names"], serde_json::json!(["z"]));
    assert_eq!(report["domain"], serde_json::json!([[-99.0, 99.0]]));
}

#[test]
fn missing_a_given_tolerance_exits_with_3_and_still_writes() {
    let folder = Folder::new();
    assert_eq!(folder.run("fit t.csv --ignore b").status, 0);
    assert_eq!(folder.run("fit t.csv --ignore b --tol 1e-9 -o loose.json").status, 3);
    assert_eq!(folder.json("info loose.json --json")["converged"], false);
}

#[test]
fn bad_input_is_named_and_leaves_files_as_they_were() {
    let folder = Folder::new();
    let before = folder.read("m.json");
    for (cell, cause) in [
        ("", "the cell is empty"),
        ("nan", "NaN is not a finite"),
        ("inf", "inf is not a finite"),
        ("1.2.3", "\"1.2.3\" is not a number"),
    ] {
        folder.write("bad.csv", table().replacen("\n0.25,1.125,", &format!("\n0.25,{cell},"), 1));
        folder.refuses("fit bad.csv -o m.json", &format!("line 3 (row 2), column \"b\": {cause}"));
    }
    folder.write("bad.csv", table().replacen("\n0.0,0.25,", "\n0.0,oops,", 1));
    folder.refuses("fit bad.csv -o m.json", "line 2 (row 1), column \"b\"");
    folder.write("bad.csv", table() + "1,2\n");
    folder.refuses("fit bad.csv -o m.json", "line 32 (row 31): it has 2 cells");
    folder.write("bad.csv", "a\tb\n1,234\t2\n5\t3\n");
    folder.refuses("fit bad.csv -o m.json", "may be decimal or group thousands");
    folder.refuses("fit t.csv --target q -o m.json", "no column \"q\"; the columns are: \"a\", \"b\", \"z\"");
    folder.refuses("fit t.csv --target a --input a -o m.json", "given twice");
    folder.refuses("fit t.csv --tol -1e-3 -o m.json", "tol must be a positive number");
    folder.refuses("fit t.csv --domain a=0:9 -o m.json", "one for \"b\"");
    folder.refuses("fit t.csv -o t.csv", "would replace an input");
    folder.refuses("fit t.csv -o absent/m.json", "there is no folder");
    folder.refuses("info t.csv", "not a usable pounet model");
    assert_eq!((folder.read("m.json"), folder.read("t.csv")), (before, table()));
}

#[test]
fn dropped_rows_are_counted() {
    let folder = Folder::new();
    folder.write("gaps.csv", table() + "1,,2\n#N/A,1,2\n");
    assert_eq!(folder.json("fit gaps.csv --drop-missing --json")["dropped_rows"], 2);
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let (folder, clean) = (Folder::new(), table());
    let expected = folder.run("eval m.json t.csv").stdout;
    let texts = [
        clean.replace(',', ";").replace('.', ","),
        clean.replace(',', "\t"),
        clean.replace(',', "   "),
        clean.replace(',', ", "),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', ",\n,,,\n"),
        format!("\u{feff}{clean}"),
        format!("Test stand 4\n\nRate,100\n{clean}"),
        format!("# made by hand, twice\n{clean}# the end\n"),
        format!("# {clean}"),
        clean.replacen('\n', "\nm,m/s,-\n", 1),
        clean.replacen("a,b,z\n", "", 1),
    ];
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in texts.into_iter().map(String::into_bytes).chain([utf16]) {
        folder.write("v.csv", &bytes);
        let ran = folder.run("eval m.json v.csv");
        assert_eq!(ran.stdout, expected, "{}\n{}", ran.stderr, String::from_utf8_lossy(&bytes[..60]));
    }
}

#[test]
fn a_name_stays_text_in_a_spreadsheet() {
    let folder = Folder::new();
    folder.write("f.csv", table().replacen('z', "\"=SUM(1,2)\"", 1));
    folder.run("fit f.csv -o f.json");
    assert!(folder.run("eval f.json f.csv").stdout.starts_with("\"'=SUM(1,2)\"\n"));
}

#[test]
fn a_formula_is_approximated_and_integrated() {
    let folder = Folder::new();
    assert_eq!(folder.json("approximate abs(t-1/3) --domain t=0:1 -o f.json --json")["converged"], true);
    let value = |line| folder.json(line)["values"][0].as_f64().unwrap();
    assert!((value("integrate f.json --json") - 5.0 / 18.0).abs() < 1e-14);
    assert!((value("integrate m.json --over a=0:2 --over b=2:1 --json") - 2.0 / 3.0).abs() < 1e-6);
    assert_eq!(folder.run("approximate sin(1/t) --domain t=1e-9:1 --tol 1e-9 --max-calls 500").status, 3);
    folder.refuses("approximate foo(t) --domain t=0:1", "foo");
    folder.refuses("approximate speed --domain speed=1:0", "speed");
    folder.refuses("integrate f.json --over speed=0:1", "speed");
}
