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
    let string = |text: &str| {
        format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
    };
    let variables: String =
        job.environment.iter().map(|(name, value)| format!("<key>{name}</key>{}", string(value))).collect();
    let words: String = job.command.iter().map(|word| string(word)).collect();
    let [folder, log] = [&job.folder, &job.log].map(|path| string(&path.to_string_lossy()));
    let name = string(&job.name);
    let hour = job.hour;
    let minute = job.minute;
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\"><dict>\n<key>Label</key>{name}\n\
         <key>ProgramArguments</key><array>{words}</array>\n<key>WorkingDirectory</key>{folder}\n\
         <key>EnvironmentVariables</key><dict>{variables}</dict>\n<key>StandardOutPath</key>{log}\n<key>StandardErrorPath</key>{log}\n\
         <key>StartCalendarInterval</key><dict><key>Hour</key><integer>{hour}</integer><key>Minute</key><integer>{minute}</integer></dict>\n\
         </dict></plist>\n"
    )
}

pub fn batch(job: &NightlyJob) -> String {
    let quote = |word: &str| format!("\"{}\"", word.replace('"', "\"\""));
    let variables: String = job.environment.iter().map(|(name, value)| format!("set \"{name}={value}\"\n")).collect();
    let words: Vec<String> = job.command.iter().map(|word| quote(word)).collect();
    let [folder, log] = [&job.folder, &job.log].map(|path| quote(&path.to_string_lossy()));
    let script = format!("@echo off\nchcp 65001 >nul\n{variables}cd /d {folder}\n{} >> {log} 2>&1\n", words.join(" "));
    script.replace('%', "%%").replace('\n', "\r\n")
}
