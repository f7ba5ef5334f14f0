//! JSONL, YAML and CSV, each read into the same loose rows.

use serde_json::{Map, Value};

use super::Problem;
use super::cell::field_name;
use crate::text::{MIB, line_of};

/// One record of a file, with the line that it starts on.
pub type Row = Result<(usize, Value), Problem>;

/// How far down a spreadsheet's header may be.
const HEADER_WITHIN: usize = 20;
/// Each reader stops soon after this, as a row takes far more memory than its text.
const MOST_ROWS: usize = 200_000;
pub const LARGEST_FILE: u64 = 256 * MIB;
pub(super) const LARGEST_PROMPT: usize = 4 * MIB as usize;

pub fn read(text: &str, extension: &str) -> Vec<Row> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let rows = match extension {
        "yaml" | "yml" if item_lines(&text).nth(MOST_ROWS).is_some() => return too_many(),
        "yaml" | "yml" => yaml(&text),
        "csv" | "tsv" => table_with(&text, |name| matches!(name, "prompt" | "query" | "image_path")),
        _ if text.trim_start().starts_with('[') => json_array(&text),
        _ => json_lines(&text),
    };
    if rows.len() > MOST_ROWS { too_many() } else { rows }
}

pub fn is_promptfoo_config(record: &Value) -> bool {
    ["tests", "scenarios", "prompts"].iter().any(|key| record.get(key).is_some()) && !record["tasks"].is_array()
}

fn too_many() -> Vec<Row> {
    vec![Err(Problem::error(1, format!("the file has over {MOST_ROWS} rows; keep a sample of them")))]
}

fn json_problem(line: usize, cause: &serde_json::Error) -> Problem {
    let message = cause.to_string();
    let what = message.split(" at line ").next().unwrap_or_default();
    Problem::error(line, format!("this is not valid JSON: {what} at column {}", cause.column()))
}

fn json_lines(text: &str) -> Vec<Row> {
    // A stream also reads objects that an editor spread over several lines.
    let mut rows = Vec::new();
    let mut rest = text;
    let mut line = 1;
    while rows.len() <= MOST_ROWS {
        let start = rest.len() - rest.trim_start().len();
        line += line_of(rest, start) - 1;
        rest = &rest[start..];
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        let line_end = rest.find('\n').unwrap_or(rest.len());
        let length = match stream.next() {
            None => break,
            Some(Ok(value)) => {
                rows.push(Ok((line, value)));
                stream.byte_offset()
            }
            Some(Err(_)) if rest.starts_with("//") || rest.starts_with('#') => line_end,
            Some(Err(cause)) => {
                let alone = serde_json::from_str::<Value>(&rest[..line_end]).err();
                rows.push(Err(json_problem(line, &alone.unwrap_or(cause))));
                line_end
            }
        };
        line += line_of(rest, length) - 1;
        rest = &rest[length..];
    }
    rows
}

fn json_array(text: &str) -> Vec<Row> {
    let items = match serde_json::from_str::<Vec<&serde_json::value::RawValue>>(text) {
        Ok(items) => items,
        Err(cause) => return vec![Err(json_problem(cause.line(), &cause))],
    };
    let mut offset = 0;
    let mut line = 1;
    let row = |item: &serde_json::value::RawValue| {
        let skipped = text[offset..].find(item.get()).unwrap_or_default();
        let start = line + line_of(&text[offset..], skipped) - 1;
        offset = offset + skipped + item.get().len();
        line = start + item.get().matches('\n').count();
        serde_json::from_str(item.get()).map(|value| (start, value)).map_err(|e| json_problem(start, &e))
    };
    items.into_iter().take(MOST_ROWS + 1).map(row).collect()
}

/// `expect: 1.10` is the text "1.10", which a YAML number would lose.
#[derive(serde::Deserialize)]
struct Verbatim {
    id: Option<String>,
    expect: Option<String>,
}

#[derive(serde::Deserialize)]
struct Wrapped {
    tasks: Vec<Verbatim>,
}

fn yaml(text: &str) -> Vec<Row> {
    let parsed = crate::yaml::parse::<serde_yaml::Value>(text)
        .and_then(|mut value| value.apply_merge().and_then(|()| serde_yaml::from_value(value)));
    let (items, verbatim) = match parsed {
        Ok(Value::Null) => return Vec::new(),
        Ok(Value::Array(items)) => (items, serde_yaml::from_str::<Vec<Verbatim>>(text)),
        Ok(Value::Object(mut map)) if map.get("tasks").is_some_and(Value::is_array) => {
            let items = map["tasks"].as_array_mut().map(std::mem::take).unwrap_or_default();
            (items, serde_yaml::from_str::<Wrapped>(text).map(|wrapped| wrapped.tasks))
        }
        Ok(config) if is_promptfoo_config(&config) => return vec![Ok((1, config))],
        Ok(_) => return vec![Err(Problem::error(1, "a YAML task file is a list, or has one under `tasks`"))],
        Err(cause) => {
            let line = cause.location().map_or(1, |at| at.line());
            return vec![Err(Problem::error(line, format!("this is not valid YAML: {cause}")))];
        }
    };
    let mut lines = item_lines(text);
    let mut verbatim = verbatim.unwrap_or_default().into_iter();
    let row = |mut item: Value| {
        if let (Some(fields), Some(written)) = (item.as_object_mut(), verbatim.next()) {
            let texts = [("id", written.id), ("expect", written.expect)];
            fields.extend(texts.into_iter().filter_map(|(key, text)| Some((key.into(), text?.into()))));
        }
        Ok((lines.next().unwrap_or(1), item))
    };
    items.into_iter().map(row).collect()
}

/// The lines on which the items of the task list start. The parser keeps no positions.
pub(super) fn item_lines(text: &str) -> impl Iterator<Item = usize> {
    let first = text.lines().position(|line| line.starts_with("tasks:")).unwrap_or(0);
    let items = text.lines().enumerate().skip(first).filter(|(_, line)| line.split_whitespace().next() == Some("-"));
    let dashes = items.map(|(index, line)| (index + 1, line.find('-')));
    let indent = dashes.clone().next().and_then(|(_, indent)| indent);
    dashes.filter(move |(_, own)| *own == indent).map(|(line, _)| line)
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = csv::StringRecord> {
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).delimiter(separator);
    // Text in memory, with rows of any length, leaves the reader nothing to fail on.
    reader.from_reader(text.as_bytes()).into_records().flatten()
}

/// The rows above the first that has a column which `is_key`, and the separator that shows it.
fn find_header(text: &str, is_key: fn(&str) -> bool) -> Option<(usize, u8)> {
    let is_header = |record: csv::StringRecord| record.iter().any(|cell| is_key(&field_name(cell)));
    let headers = b",;\t|"
        .iter()
        .filter_map(|&separator| Some((records(text, separator).take(HEADER_WITHIN).position(is_header)?, separator)));
    headers.min_by_key(|(skipped, _)| *skipped)
}

pub fn table_with(text: &str, is_key: fn(&str) -> bool) -> Vec<Row> {
    match find_header(text, is_key) {
        Some(header) => table(text, header, field_name, |cell| Some(cell.trim()).filter(|cell| !cell.is_empty())),
        None => vec![Err(Problem::error(1, "there is no header row with a `prompt` column"))],
    }
}

/// With its columns' names and its cells unchanged. Where no column `is_key`, the first row is the header.
pub fn table_as_written(text: &str, is_key: fn(&str) -> bool) -> Vec<Row> {
    table(text, find_header(text, is_key).unwrap_or((0, b',')), |name| name.trim().into(), |cell| Some(cell))
}

fn table(
    text: &str,
    (skipped, separator): (usize, u8),
    name: fn(&str) -> String,
    cell: fn(&str) -> Option<&str>,
) -> Vec<Row> {
    let mut records = records(text, separator).skip(skipped);
    let header = records.next().unwrap_or_default();
    let names: Vec<String> = header.iter().map(name).collect();
    // The reader counts the empty lines above a record as part of it.
    let line = |record: &csv::StringRecord| {
        record.position().map_or(1, |at| {
            let blank = text.bytes().skip(at.byte() as usize).take_while(|&byte| byte == b'\n');
            at.line() as usize + blank.count()
        })
    };
    if let Some(twice) = names.iter().enumerate().find(|(at, n)| !n.is_empty() && names[..*at].contains(n)) {
        return vec![Err(Problem::error(line(&header), format!("there are two `{}` columns", twice.1)))];
    }
    let is_task = |record: &csv::StringRecord| *record != header && record.iter().any(|cell| !cell.trim().is_empty());
    let row = |record: csv::StringRecord| {
        if record.iter().skip(names.len()).any(|cell| !cell.trim().is_empty()) {
            let message = "this row has more cells than the header; quote a cell that holds the separator";
            return Err(Problem::error(line(&record), message));
        }
        let cells = names.iter().zip(&record).filter(|(name, _)| !name.is_empty());
        let fields: Map<String, Value> =
            cells.filter_map(|(name, own)| Some((name.clone(), cell(own)?.into()))).collect();
        Ok((line(&record), fields.into()))
    };
    let mut rows: Vec<Row> = records.filter(is_task).take(MOST_ROWS + 1).map(row).collect();
    if let Some(open) = unclosed_quote(text, separator) {
        rows.push(Err(Problem::error(line_of(text, open), "a quote is never closed, so it swallows the rows below")));
    }
    rows
}

/// The reader takes a quote that is never closed to run to the end, where it would swallow one more row.
fn unclosed_quote(text: &str, separator: u8) -> Option<usize> {
    let extended = format!("{text}\nend");
    let last = records(&extended, separator).last()?;
    (last != vec!["end"]).then(|| last.position().map_or(0, |at| at.byte() as usize))
}
