//! The sandbox on macOS: a Seatbelt profile, in which the last rule that matches decides.

use std::ffi::OsString;
use std::path::PathBuf;

use super::policy::Policy;

const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork pseudo-tty ipc-posix* ipc-sysv* system-socket user-preference-read iokit-get-properties)
(allow signal process-info* mach-priv-task-port (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow file-read-metadata)
(allow file-read* (literal "/"))
(allow file-read* file-write* file-ioctl (regex #"^/dev/(null|zero|u?random|tty|ptmx|ttys[0-9]+|dtracehelper|fd(/[0-9]+)?)$"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.opendirectoryd.membership"
  "com.apple.bsd.dirhelper" "com.apple.system.logger" "com.apple.logd" "com.apple.system.notification_center"
  "com.apple.cfprefsd.daemon" "com.apple.cfprefsd.agent" "com.apple.FSEvents" "com.apple.PowerManagement.control"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"#;
const NETWORK: &str = r#"(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.networkd" "com.apple.ocspd" "com.apple.trustd" "com.apple.trustd.agent"
  "com.apple.SystemConfiguration.DNSConfiguration" "com.apple.SystemConfiguration.configd"))
"#;
const KEYCHAIN: &str = "(allow mach-lookup (global-name \"com.apple.SecurityServer\" \"com.apple.securityd.xpc\"))\n";

const READING: &str = "allow file-read* file-map-executable";
const WRITING: &str = "allow file* network-bind network-inbound network-outbound";
/// A hidden folder can still be passed through, on the way to one that is allowed.
const HIDING: &str = "deny file-read-data file-read-xattr file-write* file-map-executable";

/// The words that go before the program. Paths are parameters, so none can break out of the profile's text.
pub fn words(policy: &Policy) -> Vec<OsString> {
    let kinds = [(READING, &policy.read), (WRITING, &policy.write), (HIDING, &policy.hidden)];
    let mut rules: Vec<(&str, &PathBuf)> =
        kinds.into_iter().flat_map(|(rule, paths)| paths.iter().map(move |path| (rule, path))).collect();
    rules.sort_by_key(|(_, path)| path.components().count());
    let optional = [(policy.has_network, NETWORK), (policy.has_keychain, KEYCHAIN)];
    let mut profile: String = [BASE].into_iter().chain(optional.iter().filter(|it| it.0).map(|it| it.1)).collect();
    let mut words = vec!["/usr/bin/sandbox-exec".to_owned()];
    for (at, (rule, path)) in rules.into_iter().enumerate() {
        // A rule for one operation outranks one for its whole family, so what hiding denies is allowed by name.
        let by_name = if rule == HIDING { "" } else { " file-read-data file-read-xattr" };
        let writes = if rule == WRITING { " file-write* file-map-executable" } else { "" };
        profile += &format!("({rule}{by_name}{writes} (subpath (param \"P{at}\")))\n");
        words.push(format!("-DP{at}={}", path.display()));
    }
    words.into_iter().chain(["-p".into(), profile, "--".into()]).map(OsString::from).collect()
}

#[test]
fn longer_paths_come_later_and_no_path_is_in_the_profile() {
    let paths = |path: &str| vec![PathBuf::from(path)];
    let policy =
        Policy { read: paths("/h/.tool\")"), write: paths("/h/c/w"), hidden: paths("/h"), ..Policy::default() };
    let words: Vec<String> = words(&policy).into_iter().map(|word| word.into_string().unwrap()).collect();
    assert_eq!(words[1..4], ["-DP0=/h", "-DP1=/h/.tool\")", "-DP2=/h/c/w"]);
    let rules: Vec<&str> = words[5].lines().filter(|line| line.contains("(param")).collect();
    assert!([HIDING, READING, WRITING].iter().zip(&rules).all(|(kind, rule)| rule[1..].starts_with(kind)));
    assert!(!words[5].contains(".tool") && !words[5].contains("*:*"));
}
