use valir::{context, job};

#[context(isolate)]
struct Tenant(u64);

struct Shard;

fn shard(_id: u64) -> Shard {
    Shard
}

#[job(unique = id)] // mistake
async fn assigned(_id: u64) {}

#[job(serial(id))] // mistake
async fn positional(_id: u64) {}

#[job(unique(name = "line"))] // mistake
async fn named_unique() {}

#[job(serial(key = 1, key = 2))] // mistake
async fn two_keys() {}

#[job(serial(key =))] // mistake
async fn empty_key() {}

#[job(serial(key = _tenant.0))] // mistake
async fn provided(_tenant: &Tenant) {}

#[job(serial(key = (id, shard(id))))] // mistake
async fn not_serializable(_id: u64) {}

#[job(unique(key = "id"))] // mistake
async fn quoted(_id: u64) {}

#[job(serial(key = "user:{id}"))] // mistake
struct Template {
    id: u64,
}

#[valir::event(key = "id")] // mistake
struct Renamed {
    id: u64,
}

fn main() {}
