//! Inside `valir`, imports point down the list of modules in its `lib.rs`.

use std::{fs, path::Path};

use proc_macro2::{TokenStream, TokenTree};

/// The first name after each `crate::`, and after each comma of a `crate::{…}`.
fn imports(code: TokenStream, found: &mut Vec<String>) {
    let tokens: Vec<_> = code.into_iter().collect();
    let is_comma = |token: &TokenTree| matches!(token, TokenTree::Punct(it) if it.as_char() == ',');
    for at in 0..tokens.len() {
        match &tokens[at..] {
            [TokenTree::Ident(root), TokenTree::Punct(colon), _, path, ..]
                if root == "crate" && colon.as_char() == ':' =>
            {
                let paths: Vec<_> = match path {
                    TokenTree::Group(group) => group.stream().into_iter().collect(),
                    name => vec![name.clone()],
                };
                found.extend(
                    paths.split(is_comma).filter_map(<[_]>::first).map(ToString::to_string),
                );
            }
            [TokenTree::Group(group), ..] => imports(group.stream(), found),
            _ => {}
        }
    }
}

/// Adds each import under `path` that is not `allowed`.
fn check(path: &Path, allowed: &[&str], wrong: &mut Vec<String>) {
    for entry in fs::read_dir(path).into_iter().flatten() {
        check(&entry.unwrap().path(), allowed, wrong);
    }
    if path.extension().is_some_and(|extension| extension == "rs") {
        let mut found = Vec::new();
        imports(fs::read_to_string(path).unwrap().parse().unwrap(), &mut found);
        found.retain(|name| !allowed.contains(&name.as_str()));
        wrong.extend(found.iter().map(|name| format!("{} uses crate::{name}", path.display())));
    }
}

#[test]
fn imports_point_down_the_layers() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../valir/src");
    let root = fs::read_to_string(source.join("lib.rs")).unwrap();
    let module =
        |line| str::trim_start_matches(line, "pub ").strip_prefix("mod ")?.strip_suffix(';');
    let layers: Vec<_> = root.lines().filter_map(module).collect();
    assert_eq!(layers.last(), Some(&"model"));

    let mut wrong = Vec::new();
    for (depth, layer) in layers.iter().enumerate() {
        for path in [source.join(layer), source.join(layer).with_extension("rs")] {
            check(&path, &layers[depth..], &mut wrong);
        }
    }
    assert!(wrong.is_empty(), "these go up, or through the crate's root:\n{}", wrong.join("\n"));
}
