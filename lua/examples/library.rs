//! Prints the whole library, for a linter or for reading the line numbers in an error.

fn main() {
    print!("{}", valir_lua::library("valir"));
}
