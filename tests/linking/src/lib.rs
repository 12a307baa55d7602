//! A job in a library crate, in a module that no program refers to.

/// The only job.
pub mod greeting {
    /// Answers with a greeting.
    #[valir::job(queue = "linking")]
    pub async fn greet(name: String) -> valir::JobResult<String> {
        Ok(format!("hello, {name}"))
    }
}
