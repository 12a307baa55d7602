//! Waiting until a write is in more than the primary's memory.

use redis::{Cmd, RedisResult};

use super::{connection::Connection, request::Request};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Durability {
    pub replicas: u16,
    pub on_disk: bool,
}

impl Durability {
    pub fn is_wanted(self) -> bool {
        self != Self::default()
    }

    /// Whether what was last sent on `connection` is safe. It blocks until it is dropped.
    ///
    /// Redis waits only for a connection's own writes, and a resend that was answered from its
    /// receipt made none. So `write`, a harmless one, goes first.
    pub async fn confirm(self, connection: &mut Connection, write: &Cmd) -> RedisResult<bool> {
        let mut ahead = vec![write.clone()];
        let mut wait = async |command| {
            let request =
                Request { staged: std::mem::take(&mut ahead), ..Request::command(command) };
            connection.run(&request, None).await
        };
        let mut is_safe = true;
        if self.replicas > 0 {
            let replicas = wait(redis::cmd("WAIT").arg(self.replicas).arg(0).clone()).await?;
            is_safe &= redis::from_redis_value::<u16>(replicas)? >= self.replicas;
        }
        if self.on_disk {
            let files = wait(redis::cmd("WAITAOF").arg(1).arg(0).arg(0).clone()).await?;
            is_safe &= redis::from_redis_value::<(u16, u16)>(files)?.0 == 1;
        }
        Ok(is_safe)
    }

    /// What to say when there is no confirmation.
    pub fn shortfall(self) -> String {
        let replicas = format!("{} of the replicas", self.replicas);
        let keepers = match (self.replicas, self.on_disk) {
            (0, _) => "the append-only file".into(),
            (_, false) => replicas,
            (_, true) => replicas + " and the append-only file",
        };
        format!("the write was not confirmed by {keepers}")
    }
}
