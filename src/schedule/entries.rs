//! A job as each scheduler spells it. Each has its own way to quote, and its own meaning for `%`.

use super::NightlyJob;
use crate::text::quoted;

pub fn cron(job: &NightlyJob) -> String {
    let variables = job.environment.iter().map(|(name, value)| format!("{name}={}", quoted(value)));
    let words: Vec<String> = variables.chain(job.command.iter().map(|word| quoted(word))).collect();
    let [folder, log] = [&job.folder, &job.log].map(|path| quoted(&path.to_string_lossy()));
    let command = format!("cd {folder} && {} >> {log} 2>&1", words.join(" ")).replace('%', "\\%");
    format!("{} {} * * * {command} # {}", job.minute, job.hour, job.name)
}

pub fn service(job: &NightlyJob) -> String {
    let quote = |word: &str| format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\""));
    let variables: String = job
        .environment
        .iter()
        .map(|(name, value)| format!("Environment={}\n", quote(&format!("{name}={value}"))))
        .collect();
    // Through env, as systemd refuses a program whose own path has a quote.
    let words: Vec<String> = job.command.iter().map(|word| quote(word).replace('$', "$$")).collect();
    let folder = job.folder.display();
    let log = job.log.display();
    let words = words.join(" ");
    let unit = format!(
        "[Unit]\nDescription=git skillopt sleep\n\n[Service]\nType=oneshot\nWorkingDirectory={folder}\n{variables}\
         ExecStart=/usr/bin/env {words}\nStandardOutput=append:{log}\n"
    );
    unit.replace('%', "%%")
}

pub fn timer(NightlyJob { hour, minute, .. }: &NightlyJob) -> String {
    format!(
        "[Timer]\nOnCalendar=*-*-* {hour:02}:{minute:02}:00\nPersistent=true\n\n[Install]\nWantedBy=timers.target\n"
    )
}

pub fn plist(job: &NightlyJob) -> String {
    let entry = serde_json::json!({
        "Label": job.name,
        "ProgramArguments": job.command,
        "WorkingDirectory": job.folder,
        "EnvironmentVariables": job.environment,
        "StandardOutPath": job.log,
        "StandardErrorPath": job.log,
        "StartCalendarInterval": {"Hour": job.hour, "Minute": job.minute},
    });
    let mut xml = Vec::new();
    plist::to_writer_xml(&mut xml, &entry).expect("it holds only texts and numbers");
    String::from_utf8(xml).expect("the library writes UTF-8")
}

pub fn batch(job: &NightlyJob) -> String {
    let quote = |word: &str| format!("\"{}\"", word.replace('"', "\"\""));
    let variables: String = job.environment.iter().map(|(name, value)| format!("set \"{name}={value}\"\n")).collect();
    let words: Vec<String> = job.command.iter().map(|word| quote(word)).collect();
    let [folder, log] = [&job.folder, &job.log].map(|path| quote(&path.to_string_lossy()));
    let script = format!("@echo off\nchcp 65001 >nul\n{variables}cd /d {folder}\n{} >> {log} 2>&1\n", words.join(" "));
    script.replace('%', "%%").replace('\n', "\r\n")
}

#[test]
fn launchd_reads_back_each_word_as_it_was() {
    let command = ["/a & b/git-skillopt", "--brief=<keep it \"short\">"];
    let job = serde_json::json!({"name": "n", "folder": "/f", "hour": 3, "minute": 7, "command": command, "environment": {}, "log": "/l"});
    let read: serde_json::Value = plist::from_bytes(plist(&serde_json::from_value(job).unwrap()).as_bytes()).unwrap();
    assert_eq!(
        (&read["ProgramArguments"], &read["StartCalendarInterval"]["Minute"]),
        (&serde_json::json!(command), &7.into())
    );
}
