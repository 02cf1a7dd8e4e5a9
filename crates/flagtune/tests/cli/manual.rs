//! The manual is true: its commands, its configuration files and its links.
//!
//! A fence's language says what is done with it. In `sh`, each `flagtune` command must be accepted.
//! `sh run [PROGRAM...]` is run too, beside a copy of `examples`, if those programs are installed.
//! `toml` is a `flagtune.toml`, unlike `toml other`.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Parser as _;
use clap::error::ErrorKind;
use flagtune::Options;
use flagtune_testkit::{installed, skip};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use regex::Regex;
use serde_json::{Value, json};

use crate::arguments::Arguments;
use crate::support::{Project, repository};

/// Other tests have the kinds of step that take long.
const BRIEF_TUNE: &str = "flagtune tune --trials 3 --only flags,passes";

#[derive(Default)]
struct Page {
    path: PathBuf,
    /// The words after each fence, and its text.
    blocks: Vec<(String, String)>,
    links: Vec<String>,
    anchors: Vec<String>,
}

impl Page {
    fn read(path: PathBuf) -> Self {
        let (mut page, mut text) = (Self::default(), String::new());
        for event in Parser::new(&fs::read_to_string(&path).unwrap()) {
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(words))) => {
                    assert!(!words.is_empty(), "{path:?} has a fence with no language");
                    page.blocks.push((words.into_string(), String::new()));
                    text.clear();
                }
                Event::End(TagEnd::CodeBlock) => {
                    let unfilled = page.blocks.last_mut().filter(|(_, body)| body.is_empty());
                    unfilled.into_iter().for_each(|(_, body)| body.clone_from(&text));
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Text(words) | Event::Code(words) => text += &words,
                _ => {}
            }
        }
        Self { path, ..page }
    }

    fn blocks(&self, is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = &(String, String)> {
        self.blocks.iter().filter(move |(words, _)| is_wanted(words))
    }
}

fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

fn pages() -> Vec<Page> {
    let root = glob::Pattern::escape(repository().to_str().unwrap());
    let paths = ["*.md", "docs/*.md"].map(|names| glob::glob(&format!("{root}/{names}")).unwrap());
    let pages: Vec<_> = paths.into_iter().flatten().map(|path| Page::read(path.unwrap())).collect();
    assert!(pages.len() > 10);
    pages
}

/// Gives each `flagtune` command in `script` to the command line's parser.
#[track_caller]
pub fn check_commands(script: &str, source: &str) {
    let ends_a_command = |word: &String| ["&&", "||", "|", ">", ">>", "2>"].contains(&&**word);
    for line in script.replace("\\\n", " ").lines().filter(|line| line.contains("flagtune ")) {
        let words = shlex::split(line).unwrap_or_else(|| panic!("{source}: {line}"));
        for command in words.split(ends_a_command).filter(|it| it.starts_with(&["flagtune".into()]))
        {
            match Arguments::try_parse_from(command) {
                Err(error) if error.kind() != ErrorKind::DisplayHelp => {
                    panic!("{source}: {line}\n{error}")
                }
                _ => {}
            }
        }
    }
}

#[test]
#[should_panic(expected = "--budgte")]
fn a_mistyped_command_is_caught() {
    check_commands("make && flagtune tune a.c --budgte 5s # a comment", "a page");
}

#[test]
fn every_command_is_accepted() {
    for page in pages() {
        for (_, script) in page.blocks(|words| words.split(' ').next() == Some("sh")) {
            check_commands(script, page.path.to_str().unwrap());
        }
    }
}

#[test]
fn the_examples_run() {
    let allowance = Regex::new(r" --(budget|trials)[ =]\S+").unwrap();
    let mut scripts = 0;
    for page in pages() {
        let project = Project::new(&[]).with_variable("REPOSITORY", repository().to_str().unwrap());
        project.shell("cp -R \"$REPOSITORY/examples\" .").succeeds();
        for (words, script) in page.blocks(|words| words.starts_with("sh run")) {
            if !installed(&words.split(' ').skip(2).collect::<Vec<_>>()) {
                break;
            }
            let shortened = script.lines().map(|line| match line.contains("flagtune tune") {
                true => allowance.replace_all(line, "").replace("flagtune tune", BRIEF_TUNE),
                false => line.into(),
            });
            let ran =
                project.shell(&format!("set -ex\n{}", shortened.collect::<Vec<_>>().join("\n")));
            assert_eq!(ran.status, Some(0), "{:?}:\n{}{}", page.path, ran.stdout, ran.stderr);
            scripts += 1;
        }
    }
    assert!(scripts > 0);
}

fn configurations() -> Vec<String> {
    let in_pages = pages().into_iter().flat_map(|page| page.blocks);
    let example = fs::read_to_string(repository().join("examples/tiles/flagtune.toml")).unwrap();
    in_pages.filter(|(words, _)| words == "toml").map(|(_, text)| text).chain([example]).collect()
}

#[test]
fn every_configuration_is_read() {
    for text in configurations() {
        Options::from_toml(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    }
}

#[test]
fn the_schema_accepts_and_refuses_what_flagtune_does() {
    let project = Project::new(&[]);
    if project.shell("python3 -c 'import jsonschema'").status != Some(0) {
        return skip("Python's jsonschema is not installed");
    }
    let others = "budgte = 1;run = 1;run = 'a';run = ['a'];budget = 60;budget = true;trials = -1;\
        allow = ['pgo'];allow = ['all'];strategy = 'best';search.bayes.sample = 1;local = true;\
        parameter = [{ values = [1] }];parameter = [{ name = 'a', range = [1] }];cluster.hosts = 'a'";
    let texts: Vec<_> =
        configurations().into_iter().chain(others.split(';').map(Into::into)).collect();
    let tables: Vec<Value> = texts.iter().map(|text| toml::from_str(text).unwrap()).collect();
    project.write("tables.json", &json!(tables).to_string());
    project.write(
        "validate.py",
        "import json, sys\nfrom jsonschema import Draft7Validator as Validator\n\
         schema = json.load(sys.stdin)\nValidator.check_schema(schema)\n\
         print(json.dumps([Validator(schema).is_valid(it) for it in json.load(open('tables.json'))]))",
    );
    let verdicts = project.shell("flagtune schema | python3 validate.py").succeeds().json();
    for (index, text) in texts.iter().enumerate() {
        assert_eq!(verdicts[index], Options::from_toml(text).is_ok(), "{text}");
    }
}

#[test]
fn every_key_is_on_the_page_of_configuration() {
    let page = fs::read_to_string(repository().join("docs/configuration.md")).unwrap();
    for key in Options::schema()["properties"].as_object().unwrap().keys() {
        let spellings = [format!("`{key}`"), format!("[{key}]")];
        assert!(spellings.iter().any(|spelling| page.contains(spelling)), "{key}");
    }
}

#[test]
fn every_link_leads_somewhere_and_the_readme_leads_to_every_page() {
    let (pages, readme) = (pages(), Page::read(repository().join("README.md")));
    for page in &pages {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target =
                if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            assert!(target.exists(), "{:?}: {link}", page.path);
            let has_anchor = |target| Page::read(target).anchors.iter().any(|it| it == anchor);
            assert!(anchor.is_empty() || has_anchor(target), "{:?}: {link}", page.path);
        }
        let name = page.path.strip_prefix(repository()).unwrap();
        let is_listed = readme.links.iter().any(|link| Path::new(link) == name);
        assert!(is_listed || !name.starts_with("docs"), "the README does not list {name:?}");
    }
}
