//! Tells a credential by its name, its looks and its place.
//!
//! Options are stored to be run again, so innocent text must be left alone: a tuner meets far more
//! `--passes 3` and `-DKEY=42` than passwords.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use regex::bytes;

/// How surely a name is that of a credential.
#[derive(Clone, Copy, PartialEq)]
enum Sign {
    /// Whatever follows it is one.
    Password,
    /// It is one unless it is a short word or a small number.
    Token,
    /// As `key` and `pass`, which mostly mean something else.
    Weak,
}

/// Words after which a name is about a credential, and does not hold one.
#[rustfmt::skip]
const ABOUT: &[&str] = &[
    "file", "path", "dir", "sock", "socket", "url", "uri", "endpoint", "name", "id", "type", "kind",
    "size", "len", "length", "bits", "count", "limit", "max", "min", "stdin", "env", "var", "cmd",
    "command", "prompt", "regex", "pattern", "format", "mode", "list", "prefix", "separator", "t",
    "flags", "cflags", "options", "opts", "args", "bucket", "buffer", "rate", "model", "algorithm",
    "source", "backend", "provider", "helper", "store",
];

/// `identifier` is a kind of token, and `super-secret` is a credential.
const SHORTEST_WORDY_TOKEN: usize = 11;

/// Bounds the search for the end of a line.
const LONGEST_STATEMENT: usize = 256;

/// The keys that are credentials.
const KEYS: &[&str] = &["api", "access", "secret", "private", "license", "licence", "auth", "app"];

/// After one of these, `pass` is a password and not a compiler's or an algorithm's.
#[rustfmt::skip]
const ACCOUNTS: &[&str] = &[
    "db", "database", "mysql", "pg", "postgres", "redis", "mongo", "smtp", "mail", "ftp", "ssh", "proxy",
    "admin", "root", "user", "registry",
];

/// Names that hold a credential only if the value looks random.
#[rustfmt::skip]
const WEAK: &[&str] = &[
    "key", "pass", "sshpass", "pw", "pwd", "auth", "pat", "cookie", "sig", "signature", "license",
    "licence",
];

fn sign_of(name: &str) -> Option<Sign> {
    let parts = name.as_bytes().split(|byte| !byte.is_ascii_alphabetic());
    let words: Vec<_> = parts
        .flat_map(|part| part.chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase())))
        .map(|word| String::from_utf8_lossy(word).to_lowercase())
        .collect();
    let (last, before) = words.split_last()?;
    let has = |endings: &[&str]| words.iter().any(|it| endings.iter().any(|end| it.ends_with(end)));
    let is_key = |kind: &&str| {
        last.ends_with(&format!("{kind}key")) || last == "key" && before.iter().any(|it| it == kind)
    };
    let is_for_account = before.last().is_some_and(|word| ACCOUNTS.contains(&word.as_str()));
    let is_short_password = match last.as_str() {
        "pwd" => !before.is_empty(),
        "pass" | "pw" => is_for_account,
        _ => false,
    };
    if ABOUT.contains(&last.as_str()) || ["no", "ask", "max", "num"].contains(&words[0].as_str()) {
        None
    } else if has(&["password", "passwd", "passphrase"]) || is_short_password {
        Some(Sign::Password)
    } else if has(&["token", "secret", "credential", "credentials", "creds", "jwt"])
        || KEYS.iter().any(is_key)
    {
        Some(Sign::Token)
    } else {
        WEAK.contains(&last.as_str()).then_some(Sign::Weak)
    }
}

/// Whether a variable or option of this `name` and `value` is a credential.
pub(super) fn is_secret(name: &str, value: &str) -> bool {
    sign_of(name).is_some_and(|sign| fits(sign, value))
}

fn fits(sign: Sign, value: &str) -> bool {
    let has = |class: fn(&char) -> bool| value.chars().any(|it| class(&it));
    let is_switch = ["", "0", "1", "on", "off", "yes", "no", "true", "false", "none"]
        .iter()
        .any(|word| value.eq_ignore_ascii_case(word));
    !is_switch
        && match sign {
            Sign::Password => !is_path(value),
            Sign::Token => {
                let least = if is_word(value) { SHORTEST_WORDY_TOKEN } else { 8 };
                is_distinctive(value) && !is_word(value) || value.len() >= least && !is_path(value)
            }
            Sign::Weak => {
                let is_mixed = has(char::is_ascii_digit) && has(char::is_ascii_alphabetic);
                is_distinctive(value)
                    && (is_mixed && value.len() >= 8 || value.len() >= 20)
                    && !value.starts_with("0x")
                    && !value.contains(' ')
                    && !is_phrase(value)
            }
        }
}

/// Whether text in a command stands for a value: a variable, a parameter or a hidden secret.
fn is_reference(value: &str) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        let variable = r"\$(?:[({@*]|(?:[A-Z0-9_]+|[a-z0-9_]+|[A-Za-z_]+)\b)";
        Regex::new(&format!(r"(?-u)^(?:{variable}|[{{<`]|%[[:alpha:]_(]+\b)"))
            .expect("a valid pattern")
    });
    START.is_match(value)
}

/// Whether `value` is unlike any short word, number or path that could turn up by chance.
pub(super) fn is_distinctive(value: &str) -> bool {
    let is_number = value.trim_end_matches(['u', 'U', 'l', 'L']).parse::<f64>().is_ok();
    let least = match () {
        () if is_number => 16,
        () if is_word(value) => 9,
        () => 6,
    };
    value.len() >= least && !is_path(value)
}

/// As `release`, `Default`, `NO_CACHE` and `read-only` are, and `xQzRtkPw` is not.
fn is_word(value: &str) -> bool {
    let is_plain = |part: &str| {
        let is_cased = |case: fn(u8) -> bool, skip| part.bytes().skip(skip).all(case);
        part.len() <= 14
            && part.bytes().all(|byte| byte.is_ascii_alphabetic())
            && (is_cased(|it| it.is_ascii_lowercase(), 1)
                || is_cased(|it| it.is_ascii_uppercase(), 0))
    };
    value.len() < 20 && value.split(['-', '_']).all(is_plain)
}

/// As `linux-x86_64-gcc12` and `column12` are: words, some with a short number.
fn is_phrase(value: &str) -> bool {
    value.split(['-', '_', '.', ',', ':', '/']).all(|part| {
        let word = part.trim_end_matches(|it: char| it.is_ascii_digit());
        part.len() - word.len() <= 3 && is_word(word)
    })
}

fn is_path(value: &str) -> bool {
    static RELATIVE: LazyLock<Regex> = LazyLock::new(|| {
        let data = "txt|json|pem|key|bin|dat|csv|toml|ya?ml|cfg|conf|ini|env|gpg";
        let file = format!(r"[\w.-]+\.(?:{data}|[achos]|cc|[ch]pp|cxx|so|rs|[fF]\d*)");
        Regex::new(&format!(
            r"(?-u)^(?:[.~]{{1,2}}/|(?:[a-z_.-]+/)+[a-z0-9_.-]*$|(?:[\w.-]+/)*{file}$)"
        ))
        .expect("a valid pattern")
    });
    // One random token in 64 starts with a slash too.
    let top: PathBuf = Path::new(value).components().take(2).collect();
    top.is_absolute() && top.exists() || RELATIVE.is_match(value)
}

/// The credentials that their form or the text before them gives away. They may overlap.
pub(super) fn by_place(text: &[u8]) -> Vec<Range<usize>> {
    static PATTERNS: LazyLock<[bytes::Regex; 3]> = LazyLock::new(|| {
        let formed = [
            r#"://[^\s/:@"']*:(?<password>[^\s/"']+)@"#,
            r#"://(?<token>[^\s/:@"']{20,})@"#,
            r#"(?:^|\s)(?:-u|--user|--proxy-user)[ =]["']?[\w.@-]+:(?<password2>[^\s"':]*[^\s"':0-9][^\s"':]*)"#,
            r#"\b(?:(?:mysql|mariadb)[\w-]* (?:[^\n;|&]* )?-p|(?:sshpass|(?:docker|podman) login[^\n;|&]*) -p +|(?:(?:redis|valkey)-(?:cli|benchmark)|memtier_benchmark) (?:[^\n;|&]* )?(?:-a|--pass|--authenticate)[ =]+|(?:requirepass|masterauth)[ =]+)["']?(?<password3>[^\s"']+)"#,
            r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/(?<webhook>[\w/-]{20,})",
            r#"(?:(?i:\bcookie): *|\bcurl (?:[^\n;|&]* )?(?:-b|--cookie) +["']?)(?<cookies>[\w.-]+=[^\s"';$]+(?:; *[\w.-]+=[^\s"';$]+)*)"#,
            r"(?i:\bbearer|authorization: *(?:basic|token|digest)) +(?<token2>[\w.~+/=-]+)",
            r"\b(?<issued>(?:gh[pousr]_|github_pat_|glpat-|xox[abps]-|sk-(?:ant|proj)-|[sr]k_live_)[\w-]{20,}|(?:hf_|npm_|sk-)[[:alnum:]]{30,}|A[KS]IA[0-9A-Z]{16}\b|eyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]*)",
        ];
        let name = r"(?i)[\w.-]*(?:pass|pw|token|secret|cred|jwt|key|auth|pat|cookie|sig|licen[cs]e)[\w.-]*";
        let value = r#"^(?<between>:[A-Z]+=|\\?["']?(?:=|::|: ?)| = | +)(?:[\\"']*["'](?<quoted>[^\s"'\\;][^"'\\\n]*)\\*["']|[\\"']*(?<bare>[^\s"'`;&|()<>\\]*[^\s"'`;&|()<>\\,.]))"#;
        [&formed.join("|"), name, value]
            .map(|pattern| bytes::Regex::new(&format!("(?-u){pattern}")).expect("a valid pattern"))
    });
    let [formed, name, value] = &*PATTERNS;
    let fitting = |sign: Sign, span: Range<usize>| {
        str::from_utf8(&text[span.clone()])
            .is_ok_and(|it| !is_reference(it) && fits(sign, it))
            .then_some(span)
    };
    let by_form = formed.captures_iter(text).filter_map(|groups| {
        let is_password =
            ["password", "password2", "password3"].iter().any(|it| groups.name(it).is_some());
        let sign = if is_password { Sign::Password } else { Sign::Token };
        fitting(sign, groups.iter().skip(1).flatten().next()?.range())
    });
    let by_name = name.find_iter(text).filter_map(|name| {
        let written = str::from_utf8(name.as_bytes()).ok()?;
        let sign = sign_of(written.strip_prefix("-D").unwrap_or(written))?;
        let groups = value.captures(&text[name.end()..])?;
        let found = groups.name("quoted").or(groups.name("bare"))?.range();
        let span = name.end() + found.start..name.end() + found.end;
        let is_next_option = text[span.start] == b'-';
        match &groups["between"] {
            // These are source code, as in `Token::parse` and `token = input[at + 1];`.
            b"::" => None,
            b" = " if groups.name("bare").is_some() && is_statement(&text[span.start..]) => None,
            // Only an option takes its value after a space, and a macro never does.
            spaces if spaces.trim_ascii().is_empty() => {
                let is_option = written.starts_with('-') && !written.starts_with("-D");
                fitting(sign, span).filter(|_| is_option && !is_next_option)
            }
            // A compiler's message starts with a place such as `token.c:120:15`.
            b":" | b": " if is_path(written) => None,
            // In a message, as in `password: incorrect`, a word may well follow the colon.
            [.., b':'] | [.., b':', b' '] if sign == Sign::Password => fitting(Sign::Token, span),
            _ => fitting(sign, span),
        }
    });
    by_form.chain(by_name).collect()
}

/// Whether the line that `text` is the rest of ends as a program's lines do.
fn is_statement(text: &[u8]) -> bool {
    let line = text[..text.len().min(LONGEST_STATEMENT)].split(|&byte| byte == b'\n').next();
    line.and_then(|line| line.trim_ascii_end().last()).is_some_and(|last| b";,{)".contains(last))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn found(text: &str) -> Vec<&str> {
        let mut found: Vec<_> = by_place(text.as_bytes()).into_iter().map(|at| &text[at]).collect();
        found.dedup();
        found
    }

    #[test]
    fn a_credential_is_known_by_its_place() {
        for place in [
            "app --token %",
            "app --api-key=% in",
            "app -password '%'; done",
            "API_KEY=% app",
            "PGPASSWORD=\"%\" app",
            r#"cc -DKEY="\"%\"" a.c"#,
            "cc '-DAUTH_TOKEN=\"%\"' a.c",
            "cmake -D DB_PASS=% ..",
            "curl -H 'Authorization: Bearer %' x",
            "curl -H \"X-Api-Key: %\" x",
            "cmake -DAPI_TOKEN:STRING=% ..",
            "curl -u me:% x",
            "app --license % in",
            "mysql -u me -p% db",
            "sshpass -p % ssh x",
            "redis-cli -p 7777 -a % ping",
            "redis-server --requirepass % --port 7777",
            "Server=x;Pwd=%;",
            "api_key = %\nname = x;",
            "postgres://me:%@db/x",
            "redis://:%@db",
            "https://host/a?n=1&access_token=%&b=2",
            r#"{"clientSecret": "%", "n": 1}"#,
            "the password: %.",
        ] {
            assert_eq!(found(&place.replace('%', "k3Vq9xT2mB")), ["k3Vq9xT2mB"], "{place}");
        }
        assert_eq!(found("--password swordfish ftp://me:p@ss@host"), ["p@ss", "swordfish"]);
        assert_eq!(
            found("--password=-x9 DB_PASS=hunter2 ftp://me:%40b@x"),
            ["%40b", "-x9", "hunter2"]
        );
        assert_eq!(found("--password '$Zq7abc'"), ["$Zq7abc"]);
        assert_eq!(found("curl -sS -b 'a=1; sid=k3Vq9xT2mB' x"), ["a=1; sid=k3Vq9xT2mB"]);
        assert_eq!(found("-H 'Cookie: a=1; sid=k3Vq9xT2mB' x"), ["a=1; sid=k3Vq9xT2mB"]);
        assert_eq!(found("--token super-secret"), ["super-secret"]);
        assert!(is_distinctive("swordfish") && !is_distinctive("postgres"));
        assert!(is_secret("CI_TOKEN", "-k3Vq9xT2mB"));
        assert_eq!(found("--password 'open sesame' x"), ["open sesame"]);
        assert_eq!(found(&format!("app ghp_{}", "a1".repeat(18))).len(), 1);
    }

    #[test]
    fn innocent_text_is_left_alone() {
        for text in [
            "app --passes 3 --key 5 --keys 100000000 --max-tokens 4096 --token 42",
            "app --key column12 --token identifier --tokenizer gpt2-large9 --auth none",
            "app --password-file pw1.txt --token ./secrets/t1 --key keys/a1b2c3d4.pem",
            "app --password --verbose --no-password input1 --token $TOKEN --key {key}",
            "KEYBOARD=us AUTHOR=Ann1984x MONKEY=k3Vq9xT2mB CACHE_KEY=linux-x86_64-gcc12 app",
            "cc -DKEY=0x9e3779b97f4a7c15ULL -DPASS=2 -DUSE_PASSWORD=1 -DTOKEN main1.c",
            "cc -DHASH_KEY=2654435761u -mllvm -passes=loop-unroll<O3>,sroa -fdisable-tree-pass=cunroll2",
            "cmake -DUSE_TOKEN:BOOL=ON -DTOKEN_T=uint32_t; cc -ljwt main1.o; mysql -p db; mkdir -p a1",
            "src/token.c:120:15: in Token::parse_v2 and password::check1",
            "token = input[at+1];\nkey = table64[i] + 1;",
            "app --token $authToken --password ${PW} --secret $(pass1) --password %s",
            "app --license GPL-3.0-or-later --licence MIT/Apache-2.0; curl -b jar.txt -b sid=$SID x",
            "password: incorrect; the token expired2day; bearer of news",
            "http://host:8080/a@b ssh://git@host/x sort -u a.txt docker run -u 1000:1000",
            "echo \"password: \"; app1 \"x\"",
        ] {
            assert_eq!(found(text), [""; 0], "{text}");
        }
        for (name, value) in [
            ("SSH_AUTH_SOCK", "/tmp/ssh-k3Vq9xT2mB/agent.1"),
            ("PWD", "/srv/k3Vq9xT2mB"),
            ("OLDPWD", "k3Vq9xT2mB"),
            ("GIT_AUTHOR_NAME", "k3Vq9xT2mB"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/k3Vq9xT2mB.json"),
            ("TOKENIZERS_PARALLELISM", "false"),
            ("BUILD_SECRET", "release"),
        ] {
            assert!(!is_secret(name, value), "{name}");
        }
    }

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn spans_fall_between_characters(text in r#"(--token|key|://|[=: '"\\@é]|a1B|Bearer){0,20}"#) {
            prop_assert!(by_place(text.as_bytes()).into_iter().all(|at| text.get(at).is_some()));
        }
    }
}
