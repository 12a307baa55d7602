//! Memory and Redis give the same answers to any sequence of calls.
//!
//! `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make it a longer or another search.

mod operation;
mod side;

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use valir_tests::{Server, Store, soon};

use self::{operation::Operation, side::Side};

async fn compare(operations: Vec<Operation>) -> Result<(), TestCaseError> {
    let store = Store::Redis(Server::start());
    let mut memory = Side::new(Store::Memory.connect().await);
    let mut redis = Side::new(store.connect().await);
    for operation in operations.iter().chain(&Operation::audit()) {
        let answers = (memory.apply(operation).await, redis.apply(operation).await);
        prop_assert_eq!(answers.0, answers.1, "memory and Redis differ on {:?}", operation);
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_time: 30_000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn both_backends_give_the_same_answers(operations in vec(operation::any(), 1..80)) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(soon(compare(operations)))?;
    }
}
