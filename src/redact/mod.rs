//! Secrets are replaced in what goes into git, is shown, or is sent to an optimizer or a judge.

mod assignments;
mod rules;

use std::ops::Range;
use std::sync::LazyLock;

use base64::Engine;
use regex::{Captures, Regex};

use crate::text::digest;

/// What gitleaks' rules pass over: keys that are cut short or wrapped. The first group of each is kept, to show the kind.
const KEYS: [&str; 6] = [
    r"\b(sk-)([A-Za-z0-9_-]*[0-9A-Z][A-Za-z0-9_-]{19,})",
    r"\b([sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AIza)([A-Za-z0-9_-]{20,})",
    r"\b(hf_|npm_|whsec_|gsk_|xai-)([A-Za-z0-9]{30,})",
    r"\b(AKIA|ASIA)([A-Z0-9]{16})\b",
    r"\b(eyJ)([A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,})",
    r"(-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----)((?:\s*[A-Za-z-]+: [^\n\x22]*\n)*\s*[A-Za-z0-9+/=]{32,}(?:\s+[A-Za-z0-9+/=]{4,})*)",
];

const SHORTEST_SECRET: usize = 6;
/// Levels of Base64 that are looked into.
const DEEPEST: usize = 2;

/// With ASCII's word boundaries, so that a secret is found right after a word of a script that has no spaces.
fn pattern(text: &str) -> Regex {
    Regex::new(&text.replace(r"\b", r"(?-u:\b)")).expect("a valid pattern")
}

static KEY_PATTERNS: LazyLock<[Regex; 6]> = LazyLock::new(|| KEYS.map(pattern));
/// A terminal's colour, an escape of JSON or HTML, or one of an address.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?:\x1b|\\+(?:u001[bB]|x1[bB]|033|e))\[[0-9;]*[A-Za-z]|\\+(?:[nrt"]|u00[0-7][0-9a-fA-F])|&quot;|(?<percent>%(?:0[9AD]|2[026C]|3[AD]))"#,
    )
});
static BASE64: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z0-9+/]{32,}={0,2}"));
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)x{6}|0{12}|\*{3}|example|your[_-]|placeholder|changeme|dummy|redacted:|[_-]here$|^[<{]|^\$[({]|^\$\w+$",
    )
});
/// Short words and numbers with dashes between them, as in the name of a branch.
static SLUG: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:(?:[0-9]{1,8}|[A-Za-z]?[a-z]{1,15}[0-9]{0,3}|[A-Z]{2,8})(?:[_-]+|$)){3,}$"));

struct Secret {
    span: Range<usize>,
    /// Whether its shape leaves no doubt.
    is_key: bool,
}

/// The text with each escape turned into what it stands for, and padded so that no offset changes.
fn unescaped(text: &str, decodes_addresses: bool) -> std::borrow::Cow<'_, str> {
    ESCAPE.replace_all(text, |found: &Captures| {
        let escape = &found[0];
        let meant = match u8::from_str_radix(&escape[escape.len() - 2..], 16) {
            _ if found.name("percent").is_some() && !decodes_addresses => return escape.to_owned(),
            _ if escape.contains('[') => ' ',
            _ if escape.ends_with(['"', ';']) => '"',
            code => code.map_or('\n', char::from),
        };
        format!("{meant}{}", " ".repeat(escape.len() - 1))
    })
}

fn plain_secrets(text: &str) -> Vec<Secret> {
    let keys = KEY_PATTERNS.iter().flat_map(|it| it.captures_iter(text)).filter_map(|it| it.get(2));
    let mut found: Vec<Secret> = keys.map(|value| Secret { span: value.range(), is_key: true }).collect();
    // Where both know a key, ours stands, since it leaves the key's kind to be read.
    let ends: std::collections::BTreeSet<usize> = found.iter().map(|it| it.span.end).collect();
    found.extend(rules::secrets(text).into_iter().filter(|it| !ends.contains(&it.span.end)));
    found.retain(|it| !SLUG.is_match(&text[it.span.clone()]));
    found.extend(assignments::secrets(text));
    found.retain(|it| !is_placeholder(&text[it.span.clone()]));
    found
}

fn secrets(text: &str, depth: usize) -> Vec<Secret> {
    // `%26` may end a password in an address that is itself escaped, or be a part of one, so both readings count.
    let [plain, decoded] = [false, true].map(|decodes_addresses| unescaped(text, decodes_addresses));
    let mut found = plain_secrets(&plain);
    if decoded != plain {
        found.extend(plain_secrets(&decoded));
    }
    for run in BASE64.find_iter(&decoded).filter(|_| depth < DEEPEST) {
        let inner = base64::engine::general_purpose::STANDARD_NO_PAD.decode(run.as_str().trim_end_matches('='));
        let inner = inner
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .map(|it| secrets(&it, depth + 1))
            .unwrap_or_default();
        found.extend(inner.iter().map(|it| it.is_key).max().map(|is_key| Secret { span: run.range(), is_key }));
    }
    found.sort_by_key(|it| (it.span.start, std::cmp::Reverse(it.span.end)));
    found
}

fn is_placeholder(value: &str) -> bool {
    // A long key may hold any short word by chance.
    value.len() < SHORTEST_SECRET || (value.len() < 200 && PLACEHOLDER.is_match(value))
}

/// Replaces each secret with a tag. Equal secrets get equal tags, so a reader can still compare them.
pub fn redact(text: &str) -> String {
    let mut clean = String::new();
    let mut end = 0;
    for Secret { span, .. } in if text.len() < SHORTEST_SECRET { Vec::new() } else { secrets(text, 0) } {
        if span.start >= end {
            clean += &format!("{}[redacted:{}]", &text[end..span.start], &digest(&text[span.clone()])[..4]);
        }
        end = end.max(span.end);
    }
    clean + &text[end..]
}

pub fn holds_secret(text: &str) -> bool {
    !secrets(text, 0).is_empty()
}

/// The offset of the first thing that is certainly a key.
pub fn find_key(text: &str) -> Option<usize> {
    secrets(text, 0).into_iter().find(|it| it.is_key).map(|it| it.span.start)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::json;

    const BODY: &str = "Zk8qLm3VtR7xWc2NbY6hJd9PfS4gAe5UoT1i";

    fn shapes() -> Vec<String> {
        let pem = |kind: &str, headers: &str| {
            format!("-----BEGIN {kind}-----\n{headers}{BODY}\n{BODY}\n-----END {kind}-----\n")
        };
        vec![
            format!("use sk-{BODY} here"),
            format!("keys:\nghp_{BODY}"),
            format!("postgres://app:{BODY}@db/x"),
            format!("SECRET_KEY={BODY}"),
            format!("**Password:** {BODY}"),
            format!("{{\"api_key\": \"{BODY}\"}}"),
            format!("SG.{}.{BODY}Qw7Er2T", &BODY[..22]),
            pem("PRIVATE KEY", ""),
            pem("PGP PRIVATE KEY BLOCK", "\n"),
            pem("RSA PRIVATE KEY", "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0123\n\n"),
        ]
    }

    #[test]
    fn secrets_go_once_and_for_all_and_json_around_them_stays_json() {
        for shape in shapes() {
            for (text, is_json) in [(json(&json(&shape)), true), (json(&shape), true), (shape, false)] {
                let clean = redact(&text);
                assert!(!clean.contains(&BODY[4..20]), "{clean}");
                assert_eq!(redact(&clean), clean);
                assert!(!is_json || serde_json::from_str::<String>(&clean).is_ok(), "{clean}");
            }
        }
        let encoded = base64::engine::general_purpose::STANDARD.encode(format!("me:ghp_{BODY}"));
        assert!(!redact(&format!("auth {encoded}")).contains(&encoded[8..24]));
    }

    /// The secret is what stands between « and ».
    const EVERYDAY: &str = r#"postgres://app:«p%26ssW0rd3t»@db/x
amqp://app:«Qm9vW0rd2s%3D%3D»@mq/x
postgres://app:«abcde/S3cr3tPw8y»@db/x
password = «WqzmNrwUtI7z»
redis://:«p@ss(W0rd»@cache:6379
DB_PASSWORD=«Tr0ub.4dor$and~more»
export SMTP_PASS=«Winter.2031»
SECRET_KEY = '«django-insecure-k#2$z(8v!q@w^e&r*t)y_u+i=o-p1a2s3d4f5g6h7j8»'
SECRET_KEY_BASE=«9f8e7d6c5b4a3f2e1d0c9b8a7f6e5d4c4b»
const apiKey: string = "«9f8e7d6c5b4a3f2e1d0c9b8a7f6e5d4c18»"
const TOKEN: &str = "«9f8e7d6c5b4a3f2e1d0c»";
'api_key' => '«9f8e7d6c5b4a3f2e1d0c9b8a7f6e5d4cf6»'
token := "«q8Zr41LmPw»"
config["secret"] = b"«q8Zr41LmPw»"
  password: «hunter22»
passphrase = "«correcthorsebatterystaple»"
<password>«S3cr3tPw8y»</password>
Server=db;Password=«S3cr3t!Pw»;Encrypt=true
https://api.test/v1?access_token=«a1B2c3D4e5F6»&page=2
mysql --password «S3cr3tPw8y»
mysql -u root -p«S3cr3tPw8y» shop
["deploy", "--api-key", "«S3cr3tPw8y»"]
CREATE USER app IDENTIFIED BY '«S3cr3tPw8y»'
machine host login me password «S3cr3tPw8y»
curl -u me:«S3cr3tPw8y» https://host
Authorization: Basic «bWU6UzNjcjN0UHc=»
{"auths":{"r":{"auth":"«bWU6UzNjcjN0UHdEZFMzY3IzdFB3RGQ=»"}}}
//registry.test/:_authToken=«5f1c0a9e-77b2-4c1d-9a3e-0b6d2f8c4e71»
redis-cli -h cache -a «S3cr3tPw8y» ping
keytool -list -storepass «S3cr3tPw8y»
ENV DB_PASSWORD «S3cr3tPw8y»
aws configure set aws_secret_access_key «S3cr3tPw8y»
define('DB_PASSWORD', '«S3cr3tPw8y»');
source.setPassword("«S3cr3tPw8y»");
process.env.JWT_SECRET || '«S3cr3tPw8y»'
{"name": "DB_PASSWORD", "value": "«S3cr3tPw8y»"}
<add key="DbPassword" value="«S3cr3tPw8y»" />
| password | «S3cr3tPw8y» |
app:«S3cr3tPw8y»@tcp(db:3306)/shop
Authorization: Token «9f8e7d6c5b4a3f2e1d0c9b8a»
requests.get(url, auth=("me", "«S3cr3tPw8y»"))
HTTPBasicAuth(user, '«S3cr3tPw8y»')
smtp.login("me@shop.test", "«S3cr3tPw8y»")
db.internal:5432:shop:app:«S3cr3tPw8y»
dsn="https://«9f8e7d6c5b4a3f2e1d0c9b8a7f6e5d4c»@o1.ingest.test/7"
Cookie: sessionid=«kfn5P3EhvC9kp0h8»
キーはsk-«Zk8qLm3VtR7xWc2NbY6hJd9PfS4g»です"#;

    #[test]
    fn secrets_go_from_logs_addresses_settings_and_command_lines() {
        let coloured = format!("\x1b[32mghp_«{BODY}»\x1b[0m");
        let yaml = ["- name: DB_PASSWORD\n  value: «S3cr3tPw8y»", "password: |\n  «S3cr3tPw8y»"];
        for line in EVERYDAY.lines().chain(yaml).chain([coloured.as_str()]) {
            let secret = line.split(['«', '»']).nth(1).unwrap();
            let text = line.replace(['«', '»'], "");
            for (text, is_json) in [(json(&text), true), (text, false)] {
                let clean = redact(&text);
                assert!(!clean.contains(&secret[..5]) && !clean.contains(&secret[secret.len() - 5..]), "{clean}");
                assert!(!is_json || serde_json::from_str::<String>(&clean).is_ok(), "{clean}");
            }
        }
    }

    #[test]
    fn names_types_and_expressions_stay() {
        let code = r#"function sign(secret: Uint8Array): string
password = argon2.hash(raw)
token = base64.b64encode(raw)
private_key = ed25519.generate()
token = oauth2_session.fetch_token()
user.password = password2
login(password=password1, token=self.oauth2.token)
fn new(secret: &[u8; 32], private_key: Ed25519PrivateKey, token: Vec<u8>)
api_key = os.environ["API_KEY_2"]
const token = await getToken2(user)
secret: process.env.S3_SECRET,
if (token === previous2) return
"token": "identifier", "password": "Enter at least 8 characters"
API_TOKEN=${CI_JOB_TOKEN_2} DB_PASSWORD=$(cat /run/secrets/db1) PRIVATE_KEY=/etc/ssl/k1.pem
accessToken = refreshedAccessTokenValue
token: ${{ secrets.GH_PAT_2 }}
docker login --password-stdin registry1.test, or pass --token YOUR_TOKEN
https://host:8080/a@b2
hash_password(password1, rounds2) or get_token(client2Id) or parse_token(line42)
columns = ["password", "address2", "token", "sha256sum"]
token || fallback123
get(url, auth=(user1, word2)), smtp.login(user, passwd2) at src/a.rs:5432:12:error:E0308x
echo $TOKEN | python3 decode.py, or type T = Token | Web3Provider
| token | ERC20Token |
git+ssh://github.com:acme/lib2.git@v1.2.0 and http://localhost:port/users/@me
t("token", "i18nKey"); check("password", "too-short-8"); sessionId = session1
Name branches as in sk-1234-fix-the-login-page or sk-PROJ-77-add-oauth2-login-flow."#;
        for line in code.lines() {
            assert_eq!((redact(line).as_str(), find_key(line)), (line, None));
        }
    }

    #[test]
    fn prose_code_and_placeholders_stay() {
        let placeholders =
            format!("API_KEY=sk-{} AKIAIOSFODNN7EXAMPLE token: ghp_YOUR_TOKEN_GOES_IN_HERE_1", "X".repeat(32));
        for text in [
            "A task-specific-checklist-for-reviewers, max_token: 128000, password: required.",
            "token = sha256(data)",
            &placeholders,
        ] {
            assert_eq!((redact(text).as_str(), find_key(text)), (text, None));
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_key_is_found_whatever_stands_around_it(before in r#"(\PC|\\n|%3D|"){0,12}"#, after in r"\PC{0,12}") {
            let clean = redact(&format!("{before} ghp_{BODY} {after}"));
            proptest::prop_assert!(!clean.contains(BODY), "{}", clean);
        }
    }
}

#[test]
fn a_secret_is_found_behind_a_harmless_assignment_or_a_type_in_any_script() {
    let filler = "page=1&".repeat(100);
    for text in [
        "?token=none&password=Tr0ub4dor3x".to_owned(),
        format!("?token=none&{filler}password=Tr0ub4dor3x"),
        format!("f({{token:none,{}password:\"Tr0ub4dor3x\"}})", "page:1,".repeat(100)),
        "token=get(a)|password=Tr0ub4dor3x".to_owned(),
        "token=/a/b/password:'Tr0ub4dor3x'".to_owned(),
        "token = \"log in with password=Tr0ub4dor3x first\"".to_owned(),
        format!("{}password=Tr0ub4dor3x", "token=f()+".repeat(5_000)),
        "password: Пароль = \"Tr0ub4dor3x\"".to_owned(),
    ] {
        assert!(!redact(&text).contains("Tr0ub4dor3x"), "{text}");
    }
}
