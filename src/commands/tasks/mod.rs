mod check;
mod draft;
mod export;
mod import;
mod mine;
mod review;

use super::output::Output;
use crate::app::Context;
use crate::error::Result;

/// Make, check and review the tasks that measure a skill
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    Check(check::Args),
    Mine(mine::Args),
    Draft(draft::Args),
    Import(import::Args),
    Export(export::Args),
    Review(review::Args),
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        match self.verb {
            Verb::Check(args) => args.run(context).await,
            Verb::Mine(args) => args.run(context).await,
            Verb::Export(args) => args.run(context),
            Verb::Draft(args) => args.run(context).await,
            Verb::Import(args) => args.run(context),
            Verb::Review(args) => args.run(context),
        }
    }
}
