//! Each error names the feature that is off.

use valir::{Valir, Worker};

fn cache(valir: &Valir) {
    let _ = valir.cache::<u32>("users"); // mistake
}

fn msgpack() {
    let _ = valir::MessagePack; // mistake
}

fn layer() {
    let _ = valir::ContextLayer::new(()); // mistake
}

fn probes(valir: &Valir) {
    let _ = valir.health().router(); // mistake
}

async fn serve(worker: Worker) {
    worker.serve((), ()).await.unwrap(); // mistake
}

fn main() {}
