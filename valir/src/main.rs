//! The `valir` command.

fn main() -> std::process::ExitCode {
    valir::cli::main()
}
