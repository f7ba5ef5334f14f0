//! Harbor tasks. No container is started, so only one whose image just holds files can be run.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::super::files::contained;
use super::super::rows::Row;
use super::{TaskSource, case_rows};
use crate::error::{Error, Result};
use crate::text::{MIB, read_text};
use crate::workspace::hidden::paths::is_program;
use crate::workspace::hidden::paths_below;
use crate::workspace::walk;

pub const MARKS: [&str; 1] = ["task.toml"];

pub struct Harbor;

impl TaskSource for Harbor {
    fn folder(&self, folder: &Path) -> Result<Option<Vec<Row>>> {
        case_rows(folder, &MARKS, task)
    }
}

/// What an image holds.
struct Image {
    workdir: String,
    files: Map<String, Value>,
}

fn task(folder: &Path, name: &str) -> Result<Value> {
    let file = folder.join(MARKS[0]);
    let settings: Value = toml::from_str(&read_text(&file, 16 * MIB)?).map_err(|cause| {
        Error::usage(format!("this is not valid TOML: {}", cause.message())).at(file.display()).hint("correct it")
    })?;
    // One of our own exports, which starts from a commit that is at hand here.
    if let Some(row) = settings["metadata"]["skillopt_task"].as_str().and_then(|row| serde_json::from_str(row).ok()) {
        return Ok(row);
    }
    let id =
        if name == "." { folder.file_name().unwrap_or_default().to_string_lossy().into() } else { name.to_owned() };
    let mut row = json!({"id": id, "prompt": id, "tags": settings["metadata"]["tags"]});
    let Ok(instruction) = read_text(&folder.join("instruction.md"), 4 * MIB) else {
        row["unsupported"] = json!(["steps in the place of an instruction.md"]);
        return Ok(row);
    };
    row["prompt"] = json!(instruction.trim());
    match image(folder, &settings) {
        Ok(Image { workdir, files }) => {
            let is_canary = |line: &&str| line.starts_with(['<', '#']) && line.to_lowercase().contains("canary");
            let prompt = instruction.lines().skip_while(is_canary).collect::<Vec<&str>>().join("\n");
            row["prompt"] = json!(paths_below(&[&format!("{workdir}/")]).replace_all(prompt.trim(), "${before}./"));
            row["files"] = files.into();
            row["hidden_tests"] = json!({"harbor": format!("{name}/tests"), "workdir": workdir});
            // Harbor's default, on which verifiers rely to install their test runner.
            row["network"] = json!(settings["environment"]["allow_internet"] != false);
            row["reference"] = json!(read_text(&folder.join("solution/solve.sh"), MIB).ok());
        }
        Err(lacking) => row["unsupported"] = json!([lacking]),
    }
    Ok(row)
}

fn image(folder: &Path, settings: &Value) -> Result<Image, String> {
    let environment = folder.join("environment");
    if environment.join("docker-compose.yaml").exists() || settings["environment"]["docker_image"].is_string() {
        return Err("an image that only Harbor can start".into());
    } else if folder.join("tests/Dockerfile").exists() || settings["verifier"]["environment"].is_object() {
        return Err("a verifier with an image of its own".into());
    } else if ["verifier", "environment"]
        .iter()
        .any(|it| settings[it]["env"].as_object().is_some_and(|all| !all.is_empty()))
    {
        return Err("variables in `env`".into());
    } else if !folder.join("tests/test.sh").is_file() {
        return Err("no tests/test.sh".into());
    }
    let dockerfile = read_text(&environment.join("Dockerfile"), MIB).unwrap_or_default();
    let mut image = Image { workdir: "/app".into(), files: Map::new() };
    for line in dockerfile.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let words: Vec<&str> = line.split_whitespace().collect();
        let is_understood = match (&*words[0].to_uppercase(), &words[1..]) {
            ("FROM" | "LABEL" | "CMD", _) => true,
            ("WORKDIR", [path]) if path.starts_with('/') && path.len() > 1 && image.files.is_empty() => {
                image.workdir = path.trim_end_matches('/').into();
                true
            }
            ("COPY", [sources @ .., place]) => {
                sources.iter().all(|source| image.copy(&environment, source, place).is_some())
            }
            _ => false,
        };
        if !is_understood {
            return Err(format!("an image that takes `{}`", crate::text::one_line(line, 60)));
        }
    }
    let own_paths = paths_below(&[&image.workdir]);
    let names_them =
        |(path, text): &(&String, &Value)| is_program(path) && own_paths.is_match(text.as_str().unwrap_or_default());
    if let Some((path, _)) = image.files.iter().find(names_them) {
        return Err(format!("{path}, a program that names {}", image.workdir));
    }
    match settings["environment"]["workdir"].as_str().map(|it| it.trim_end_matches('/')) {
        Some(workdir) if workdir == image.workdir => Ok(image),
        Some(workdir) if image.files.is_empty() && workdir.starts_with('/') => {
            Ok(Image { workdir: workdir.into(), ..image })
        }
        Some(_) => Err("a `workdir` apart from its files".into()),
        None => Ok(image),
    }
}

impl Image {
    /// None unless it copies text from the environment's folder to the working one.
    fn copy(&mut self, environment: &Path, source: &str, place: &str) -> Option<()> {
        let from = if matches!(source, "." | "./") {
            environment.to_owned()
        } else {
            environment.join(contained(source).ok()?)
        };
        dunce::canonicalize(&from).ok()?.strip_prefix(dunce::canonicalize(environment).ok()?).ok()?;
        let inside =
            if place.starts_with('/') { Path::new(place).strip_prefix(&self.workdir).ok()? } else { Path::new(place) };
        let is_folder = place.ends_with(['/', '.']) || place == self.workdir;
        for file in walk(&from)
            .map(Result::ok)
            .collect::<Option<Vec<_>>>()?
            .iter()
            .filter(|it| **it != environment.join("Dockerfile"))
        {
            let own = if *file == from && is_folder {
                Path::new(file.file_name()?)
            } else {
                file.strip_prefix(&from).ok()?
            };
            self.files.insert(inside.join(own).to_string_lossy().into(), read_text(file, 4 * MIB).ok()?.into());
        }
        Some(())
    }
}
