//! Asking several servers one question, of which some may be down or silent.

use futures_util::{Stream, StreamExt};
use redis::{Cmd, Value};

use crate::backend::redis::{
    connection::Sharing,
    dialer::Dialer,
    fault::Fault,
    fitness,
    request::{Request, reply},
    url::{Address, Kind},
};

/// Runs `commands` on a connection of their own, at a server that should be of this `kind`.
pub(super) async fn ask<const N: usize>(
    dialer: &Dialer,
    address: &Address,
    kind: Kind,
    commands: [Cmd; N],
) -> Result<[Value; N], Fault> {
    let asking = dialer.in_time(async {
        let mut connection = dialer.connect(address, Sharing::Exclusive).await?;
        let mut replies = [const { Value::Nil }; N];
        for (command, place) in commands.into_iter().zip(&mut replies) {
            let error = match connection.run(&Request::command(command), None).await {
                Ok(value) => {
                    *place = value;
                    continue;
                }
                Err(error) => error,
            };
            let info = connection.run(&Request::command(redis::cmd("INFO")), None).await;
            let problem = info.ok().and_then(|it| fitness::wrong_mode(&reply(it).ok()?, kind));
            return Err(match problem {
                Some(problem) => fitness::unsuitable(address, &problem),
                None => dialer.greeting_fault(&error, address),
            });
        }
        Ok(replies)
    });
    asking.await
}

/// The first answer; or if there is none, the fault that says most.
pub(super) async fn first_answer<T>(
    answers: &mut (impl Stream<Item = Result<T, Fault>> + Unpin),
) -> Result<T, Fault> {
    let mut telling = Fault::Passing("there is no server to ask".into());
    while let Some(answer) = answers.next().await {
        match (answer, &telling) {
            (Ok(answer), _) => return Ok(answer),
            (Err(_), Fault::Lasting(_)) => {}
            (Err(fault), _) => telling = fault,
        }
    }
    Err(telling)
}
