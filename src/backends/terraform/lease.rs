//! An ephemeral resource from its opening to its closing.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::access::Access;
use super::kind::errors;
use super::proto::{self, CAPABILITIES, Method, Timestamp};
use crate::provisioner::{Error, Opened};
use crate::value::Value;

const LONGEST_CLOSE: Duration = Duration::from_secs(30);

pub async fn open(access: Access, config: &Value) -> Result<Opened, Error> {
    let kind = &access.kind;
    access.calls().validate(Method::VALIDATE_EPHEMERAL, config).await?;
    let request = proto::Validate {
        type_name: kind.name.clone(),
        config: kind.type_.encode(&kind.config(config)),
        capabilities: CAPABILITIES,
    };
    let reply: proto::OpenReply = access.session.process.call(Method::OPEN, request).await?;
    errors(&reply.diagnostics)?;
    let outputs = kind.type_.decode(reply.result.as_ref()).map(|it| kind.type_.plain(&it));
    let life = CancellationToken::new();
    let lease = life.clone().drop_guard();
    tokio::spawn(keep(access, reply.private, reply.renew_at, life));
    Ok(Opened { outputs: outputs?, _lease: lease })
}

/// A lease that can't be renewed or closed runs out by itself, so errors change nothing.
async fn keep(
    access: Access,
    private: Option<Vec<u8>>,
    mut renew_at: Option<Timestamp>,
    life: CancellationToken,
) {
    let process = &access.session.process;
    let _running = process.activity.begin_read();
    let mut lease = proto::Lease { type_name: access.kind.name.clone(), private };
    let renew = async {
        while let Some(Timestamp { seconds }) = renew_at.take() {
            let left = u64::try_from(seconds.saturating_sub(jiff::Timestamp::now().as_second())).unwrap_or(0);
            tokio::time::sleep(Duration::from_secs(left.max(1))).await;
            if let Ok(reply) = process.call::<_, proto::RenewReply>(Method::RENEW, lease.clone()).await {
                renew_at = reply.renew_at;
                lease.private = reply.private.or(lease.private.take());
            }
        }
        std::future::pending::<()>().await;
    };
    life.run_until_cancelled(renew).await;
    _ = tokio::time::timeout(LONGEST_CLOSE, process.call::<_, proto::Empty>(Method::CLOSE, lease)).await;
}
