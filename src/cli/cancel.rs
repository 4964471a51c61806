use super::Error;
use super::ask::WaitArgs;
use super::output::print_lines;
use super::progress::Progress;
use crate::api::status::ApplyResult;
use crate::client::{self, CancelEnd, CancelEvent, Cancellation, Remote};

#[derive(clap::Args)]
pub struct Args {
    /// The Environment's name
    environment: String,
    #[command(flatten)]
    wait: WaitArgs,
}

pub async fn run(remote: &Remote, args: &Args) -> Result<(), Error> {
    let name = &args.environment;
    let mut progress = Progress::new();
    let on_event = |event: CancelEvent| match event {
        CancelEvent::Requested(id) => progress.say(&format!("cancelling apply {id}")),
        CancelEvent::Suspended => progress
            .say("the Environment is suspended, so the apply may stay Running until spec.suspend is false"),
        CancelEvent::Frozen => progress.say(
            "a freeze pauses it; a replacement that is half done waits for its end, or for `joomiz override`",
        ),
        CancelEvent::Progress(apply) => progress.show(name, apply),
    };
    let Cancellation { end, waiting_approval } =
        client::cancel(remote, name, args.wait.timeout(), on_event).await?;
    drop(progress);
    let withdraw = waiting_approval.map(|plan| {
        let command = client::withdraw_command(remote, name);
        format!("The approval of plan {plan} is waiting. To withdraw it, run: {command}")
    });
    match end {
        CancelEnd::NothingToCancel => {
            let advice = withdraw.map(|advice| format!(". {advice}")).unwrap_or_default();
            Err(format!("no apply is running in the Environment {name}{advice}").into())
        }
        CancelEnd::EnvironmentGone => print_lines(&format!("the Environment {name} is gone")),
        CancelEnd::Finished { result, report, approved_since } => {
            print_lines(&report)?;
            if result == ApplyResult::Succeeded {
                print_lines("The apply had already succeeded.")?;
            } else if approved_since.is_none() {
                print_lines("The apply is cancelled. The rest waits for an approval.")?;
            }
            if let Some(id) = approved_since {
                print_lines(&format!(
                    "Somebody has approved a plan since. Its apply {id} is not cancelled."
                ))?;
            }
            print_lines(&withdraw.unwrap_or_default())
        }
    }
}
