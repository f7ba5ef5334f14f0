//! Each call starts this program anew, so that it has the locks, caps and trust of the command line.

mod tools;

use std::io;
use std::process::Stdio;
use std::sync::Mutex;

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::ChildStdin;

use super::output::{CHECK_FAILED, Output};
use crate::error::{Error, Result};

/// Serve this tool to an agent by the Model Context Protocol
///
/// It offers audit, status, harvest, sleep, run, stop, diff, adopt and undo on stdio.
#[derive(clap::Args)]
pub struct Args {}

struct Server {
    tools: Vec<Tool>,
    /// The stdin of each command in the background that must end with the server.
    lifelines: Mutex<Vec<ChildStdin>>,
}

impl Args {
    pub async fn run(self, top: clap::Command) -> Result<Output> {
        let service = Server { tools: tools::all(&top), lifelines: Mutex::default() }
            .serve(rmcp::transport::stdio())
            .await
            .map_err(|cause| {
                Error::usage(format!("no client began a session: {cause}"))
                    .hint("an agent starts this itself, once `git skillopt install mcp` has told it how")
            })?;
        service
            .waiting()
            .await
            .map(|_| Output::silent())
            .map_err(|cause| Error::storage(format!("the server failed: {cause}")))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("git-skillopt", env!("CARGO_PKG_VERSION")))
            .with_instructions(
                "Audits and trains this repository's skills, CLAUDE.md and AGENTS.md. Start with audit or status.",
            )
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.clone()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = match tools::command_line(&request.name, &request.arguments.unwrap_or_default()) {
            Ok(line) => self.call(&line, &context).await.map_err(|cause| cause.to_string()),
            Err(mistake) => Err(mistake),
        };
        Ok(result.unwrap_or_else(|message| CallToolResult::error(vec![ContentBlock::text(message)])).into())
    }
}

/// Stops a command when its call is cancelled or the client leaves, so that it spends nothing unseen.
struct Running(Box<dyn ChildWrapper>);

impl Drop for Running {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            // As with Ctrl-C, it ends what it started and can be resumed.
            #[cfg(unix)]
            let _ = self.0.signal(2);
            #[cfg(not(unix))]
            let _ = self.0.start_kill();
        }
    }
}

impl Server {
    async fn call(
        &self,
        line: &tools::CommandLine,
        context: &RequestContext<RoleServer>,
    ) -> io::Result<CallToolResult> {
        let mut command = tokio::process::Command::new(std::env::current_exe()?);
        command.args(&line.words).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.envs((!line.outlives_server).then_some((crate::process::LIFELINE, "1")));
        let mut running = Running(CommandWrap::from(command).spawn()?);
        let lifeline = running.0.stdin().take();
        let (mut stdout, stderr) =
            running.0.stdout().take().zip(running.0.stderr().take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let mut printed = String::new();
        let mut notes = Vec::new();
        let report_progress = async {
            let mut lines = BufReader::new(stderr).lines();
            while let Some(line) = lines.next_line().await? {
                if let Some(token) = context.meta.get_progress_token() {
                    let progress = ProgressNotificationParam::new(token, notes.len() as f64 + 1.0).with_message(&line);
                    // A client that has left cancels the call too.
                    let _ = context.peer.notify_progress(progress).await;
                }
                notes.push(line);
            }
            Ok(())
        };
        let work = async { tokio::try_join!(stdout.read_to_string(&mut printed), report_progress, running.0.wait()) };
        let (.., status) = context.ct.run_until_cancelled(work).await.ok_or(io::ErrorKind::Interrupted)??;
        self.lifelines
            .lock()
            .into_iter()
            .zip(lifeline.filter(|_| line.is_background))
            .for_each(|(mut all, own)| all.push(own));
        let texts =
            [printed, notes.join("\n")].into_iter().filter(|text| !text.is_empty()).map(ContentBlock::text).collect();
        // An audit that finds a stale line has done its job.
        let has_result = status.success() || status.code() == Some(CHECK_FAILED.into());
        Ok(if has_result { CallToolResult::success(texts) } else { CallToolResult::error(texts) })
    }
}
