//! All that the command prints or asks. Nothing gets past here that a terminal would obey.

use std::io::{self, IsTerminal, Write};

use comfy_table::{CellAlignment, Table, presets};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::{Exit, Outcome, arguments::Consent};
use crate::words::tame;

pub(super) struct Terminal {
    pub wants_json: bool,
}

/// A table. A heading that starts with `>` has its column set to the right.
pub(super) struct Rows<'a, const N: usize> {
    pub headings: [&'a str; N],
    pub cells: Vec<[String; N]>,
    /// What to say if there are none.
    pub if_none: &'a str,
}

impl Terminal {
    /// Prints one of the two.
    pub fn answer(&self, json: &impl Serialize, text: &str) -> Outcome {
        if self.wants_json {
            let json = serde_json::to_string(json).map_err(io::Error::from)?;
            // These can only stand between JSON's tokens, where they mean nothing.
            return print(&json.replace(['\n', '\r', '\t'], ""));
        }
        print(text)
    }

    pub fn table<const N: usize>(&self, json: &impl Serialize, rows: &Rows<N>) -> Outcome {
        if rows.cells.is_empty() || self.wants_json {
            return self.answer(json, rows.if_none);
        }
        let mut table = Table::new();
        table.load_style(presets::NOTHING);
        table.set_header(rows.headings.map(|heading| heading.trim_start_matches('>')));
        table.add_rows(rows.cells.iter().map(|row| row.each_ref().map(|cell| tame(cell, &[]))));
        for (column, heading) in table.column_iter_mut().zip(rows.headings) {
            column.set_padding((0, 2));
            if heading.starts_with('>') {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        print(&table.trim_fmt())
    }
}

fn print(text: &str) -> Outcome {
    Ok(writeln!(io::stdout(), "{}", tame(text, &['\n']))?)
}

/// For whoever watches, and not part of the answer.
pub(super) fn note(text: &str) {
    let _nowhere_left_to_say_it = writeln!(io::stderr(), "{}", tame(text, &[]));
}

/// It shows only on a terminal, and is gone once it is dropped.
pub(super) fn progress(total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len}, {eta} left");
    ProgressBar::new(total).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

pub(super) fn confirm(consent: &Consent, question: &str) -> Outcome {
    if consent.yes {
        return Ok(());
    }
    if !io::stdin().is_terminal() {
        return Err(Exit::BadInput(format!("add `--yes` to {question}; nothing was changed")));
    }
    write!(io::stderr(), "Really {}? This cannot be undone. [y/N] ", tame(question, &[]))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Exit::No("nothing was changed".into())),
    }
}
