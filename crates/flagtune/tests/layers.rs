//! The crate's modules import each other in one direction only.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

#[test]
fn no_module_imports_one_that_imports_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mention = Regex::new(r"(?m)^[^/\n]*\bcrate::(\w+)").unwrap();
    let mut imports = BTreeMap::<String, BTreeSet<String>>::new();
    for entry in WalkDir::new(&source).into_iter().map(Result::unwrap) {
        let path = entry.path().strip_prefix(&source).unwrap();
        if path.extension().is_none_or(|it| it != "rs") || path.ends_with("tests.rs") {
            continue;
        }
        let top = Path::new(path.iter().next().unwrap()).file_stem().unwrap().to_str().unwrap();
        let text = fs::read_to_string(entry.path()).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let used = mention.captures_iter(code).map(|found| found[1].to_owned());
        imports.entry(top.into()).or_default().extend(used.filter(|module| module != top));
    }
    assert!(imports["tune"].contains("schedule"));
    // Whatever imports none of the others is taken away, until only cycles and their users are left.
    while let Some(lowest) =
        imports.keys().find(|it| imports[*it].iter().all(|used| !imports.contains_key(used)))
    {
        imports.remove(&lowest.clone());
    }
    let left: Vec<_> = imports
        .iter()
        .map(|(module, used)| {
            (module, Vec::from_iter(used.iter().filter(|it| imports.contains_key(*it))))
        })
        .collect();
    assert!(left.is_empty(), "{left:?}");
}
