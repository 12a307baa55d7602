//! Whatever Redis answers, no call panics. The server is a stand-in, on a private Unix socket.

#![no_main]

use std::{
    collections::VecDeque,
    io,
    sync::{LazyLock, Mutex},
    time::Duration,
};

use arbitrary::Arbitrary;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{UnixListener, UnixStream},
    runtime::{Builder, Runtime},
    time::timeout,
};
use valir::{
    Error, Valir,
    inspect::{Action, Filter, Span},
};

const QUEUE: &str = "q";
const TERM: Duration = Duration::from_secs(60);
/// Some replies rightly make a call wait.
const PATIENCE: Duration = Duration::from_millis(20);
const WORDS: [&str; 10] =
    [QUEUE, "ready", "parked", "scheduled", "held", "running", "dead", "live", "0", "1"];

/// What the stand-in has yet to say.
static REPLIES: Mutex<VecDeque<Vec<u8>>> = Mutex::new(VecDeque::new());

/// The last few are bytes of a shape that chance would take long to find.
#[derive(Debug, Arbitrary)]
enum Reply {
    Nil,
    Small(u8),
    Number(i64),
    List(Vec<Reply>),
    Bytes(Vec<u8>),
    Word(u8),
    Numbers(Vec<i64>),
    Ids(Vec<[u8; 16]>),
    Record(u16, Vec<u8>),
    Claim([u8; 64], Vec<([u8; 16], Reply)>),
}

impl Reply {
    fn encode(&self) -> Vec<u8> {
        let bulk =
            |bytes: &[u8]| [format!("${}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat();
        let list =
            |all: &[Vec<u8>]| [format!("*{}\r\n", all.len()).into_bytes(), all.concat()].concat();
        match self {
            Self::Nil => b"$-1\r\n".into(),
            Self::Small(number) => format!(":{number}\r\n").into(),
            Self::Number(number) => format!(":{number}\r\n").into(),
            Self::List(all) => list(&Vec::from_iter(all.iter().map(Self::encode))),
            Self::Bytes(bytes) => bulk(bytes),
            Self::Word(word) => bulk(WORDS[usize::from(*word) % WORDS.len()].as_bytes()),
            Self::Numbers(all) => {
                Self::List(all.iter().copied().map(Self::Number).collect()).encode()
            }
            Self::Ids(ids) => bulk(ids.as_flattened()),
            Self::Record(flags, rest) => bulk(
                &[&[1; 9][..], &flags.to_le_bytes(), &[0, 1, 0], QUEUE.as_bytes(), rest].concat(),
            ),
            Self::Claim(summary, jobs) => {
                let handle = bulk(&[&[0; 9], QUEUE.as_bytes()].concat());
                let (ids, records): (Vec<_>, Vec<_>) =
                    jobs.iter().map(|(id, record)| (*id, record.encode())).unzip();
                let lease = list(&[handle, bulk(ids.as_flattened()), list(&records)]);
                list(&[bulk(summary), list(&[]), list(&[]), list(&[lease])])
            }
        }
    }
}

#[derive(Debug, Clone, Copy, Arbitrary)]
enum Call {
    Enqueue,
    Publish,
    Claim,
    Status,
    Details,
    Result,
    Cancel,
    Stats,
    Purge,
    Dead,
    Pending,
    Clear,
    Unsubscribe,
    Workers,
    Health,
    Lock,
    Limit,
    Groups,
    Schedules,
    Queues,
    Jobs,
    Report,
    Causes,
    History,
    RetryAll,
}

impl Call {
    async fn make(self, valir: &Valir) -> Result<(), Error> {
        let (queue, job) = (valir.queue(QUEUE), valir.job("0".repeat(32).parse()?));
        let (inspector, filter) = (valir.inspect(), Filter::new().queue(QUEUE));
        match self {
            Self::Enqueue => queue.enqueue_raw("job", "").idempotency_key("key").await.map(drop),
            Self::Publish => valir.publish_raw("topic", "").await.map(drop),
            Self::Claim => {
                let Some(claim) = queue.claim("fuzzer", TERM).await? else { return Ok(()) };
                claim.extend(TERM).await?;
                claim.fail("as planned").await
            }
            Self::Status => job.status().await.map(drop),
            Self::Details => job.details().await.map(drop),
            Self::Result => job.result::<Vec<String>>().await.map(drop),
            Self::Cancel => job.cancel().await.map(drop),
            Self::Stats => queue.len().await.map(drop),
            Self::Purge => queue.purge().await.map(drop),
            Self::Dead => queue.dead().await?.next_page().await.map(drop),
            Self::Pending => valir.pending().cancel_raw("job", 1).await.map(drop),
            Self::Clear => valir.pending().clear().await.map(drop),
            Self::Unsubscribe => valir.unsubscribe("topic", "name").await.map(drop),
            Self::Workers => valir.workers().await.map(drop),
            Self::Health => {
                valir.health().check().await;
                Ok(())
            }
            Self::Lock => match valir.lock("key").try_acquire().await? {
                Some(guard) => guard.release().await,
                None => Ok(()),
            },
            Self::Limit => valir.rate_limiter("name", 1, TERM).check("key").await.map(drop),
            Self::Groups => valir.groups(None).await.map(drop),
            Self::Schedules => valir.schedules(None).await.map(drop),
            Self::Queues => inspector.queues().await.map(drop),
            Self::Jobs => inspector.jobs(&filter, None, 10).await.map(drop),
            Self::Report => inspector.job(job.id()).await.map(drop),
            Self::Causes => inspector.causes(10).await.map(drop),
            Self::History => inspector.history(Span::Hour).await.map(|it| it.total()).map(drop),
            Self::RetryAll => inspector.bulk(Action::Retry, filter).await?.finish().await.map(drop),
        }
    }
}

/// The name of the next command, and its first argument.
async fn read_command(stream: &mut BufReader<UnixStream>) -> io::Result<Vec<Vec<u8>>> {
    async fn length(stream: &mut BufReader<UnixStream>) -> io::Result<usize> {
        let mut line = String::new();
        stream.read_line(&mut line).await?;
        line.get(1..).unwrap_or_default().trim().parse().map_err(io::Error::other)
    }
    let mut words = Vec::new();
    for _ in 0..length(stream).await? {
        let mut word = vec![0; length(stream).await? + 2];
        stream.read_exact(&mut word).await?;
        words.push(word.trim_ascii_end().to_vec());
    }
    words.truncate(2);
    Ok(words)
}

async fn answer(stream: UnixStream) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let command = read_command(&mut stream).await?;
        let reply = match &Vec::from_iter(command.iter().map(Vec::as_slice))[..] {
            [b"INFO", ..] => b"$0\r\n\r\n".into(),
            [b"HGET", _] | [b"CLIENT", _] | [b"FCALL", b"valir_absent"] => Reply::Nil.encode(),
            // The one error that no call retries.
            _ => REPLIES.lock().unwrap().pop_front().unwrap_or_else(|| b"-FORMAT 2\r\n".into()),
        };
        stream.write_all(&reply).await?;
    }
}

static STAND_IN: LazyLock<(Runtime, String, TempDir)> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("socket");
    let listener = runtime.block_on(async { UnixListener::bind(&path) }).unwrap();
    runtime.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(answer(stream));
        }
    });
    (runtime, format!("redis+unix://{}", path.display()), folder)
});

libfuzzer_sys::fuzz_target!(|input: (Call, Vec<Reply>)| {
    let ((call, replies), (runtime, url, _)) = (input, &*STAND_IN);
    *REPLIES.lock().unwrap() = replies.iter().map(Reply::encode).collect();
    let _any_answer_will_do = runtime.block_on(async {
        timeout(PATIENCE, call.make(&Valir::builder().connect_lazy(url).unwrap())).await
    });
});
