//! Each mistake gives one error, on the line where it was made.

use std::{fs, path::Path};

/// Ends each line of a case that has a mistake on it.
const MARK: &str = "// mistake";

#[test]
fn each_mistake_gives_one_error_on_its_own_line() {
    // This compiles the cases when it is dropped, at the end of the statement.
    trybuild::TestCases::new().compile_fail("tests/misuse/*.rs");

    // Recording new output cannot then slip in a second error for one mistake, or lose one.
    for entry in fs::read_dir("tests/misuse").unwrap() {
        let case = entry.unwrap().path();
        if case.extension().is_some_and(|extension| extension == "rs") {
            assert_eq!(reported_lines(&case), marked_lines(&case), "in {}", case.display());
        }
    }
}

fn marked_lines(case: &Path) -> Vec<usize> {
    let source = fs::read_to_string(case).unwrap();
    (1..).zip(source.lines()).filter(|(_, line)| line.ends_with(MARK)).map(|(at, _)| at).collect()
}

/// The line of each error and each warning.
fn reported_lines(case: &Path) -> Vec<usize> {
    let output = fs::read_to_string(case.with_extension("stderr")).unwrap();
    let mut rest = output.lines();
    let mut lines = Vec::new();
    while rest.any(|line| line.starts_with("error") || line.starts_with("warning")) {
        let place = rest.find(|line| line.trim_start().starts_with("--> tests/misuse/")).unwrap();
        lines.push(place.split(':').nth(1).unwrap().parse().unwrap());
    }
    lines.sort_unstable();
    lines
}
