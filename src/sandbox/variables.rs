//! The variables that every program in the sandbox gets.

use crate::redact::holds_secret;

/// A name that ends in `*` stands for all that start so.
const GENERAL: &str = "PATH PATHEXT LANG LANGUAGE LC_* TZ TERM NO_COLOR USER LOGNAME SHELL CI SOURCE_DATE_EPOCH \
    CC CXX AR CFLAGS CXXFLAGS CPPFLAGS LDFLAGS MAKEFLAGS MACOSX_DEPLOYMENT_TARGET NIX_CC* NIX_BINTOOLS* NIX_CFLAGS_COMPILE NIX_LDFLAGS \
    GOFLAGS GOPROXY GOPRIVATE GONOPROXY GOSUMDB GONOSUMDB GOTOOLCHAIN CGO_* RUSTUP_TOOLCHAIN RUSTUP_AUTO_INSTALL RUSTFLAGS CARGO_BUILD_JOBS \
    PYENV_VERSION RBENV_VERSION NODENV_VERSION GOENV_VERSION PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONUTF8 \
    PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST PIP_DEFAULT_TIMEOUT UV_INDEX_URL UV_DEFAULT_INDEX UV_NATIVE_TLS \
    NPM_CONFIG_REGISTRY COREPACK_NPM_REGISTRY COREPACK_ENABLE_*";
/// Each names files or folders of a toolchain, or certificates, which can then be read too.
pub const NAMING_PATHS: &str = "SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE \
    AWS_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT PIP_FIND_LINKS CARGO_HTTP_CAINFO LD_LIBRARY_PATH LIBRARY_PATH CPATH PKG_CONFIG_PATH \
    LOCALE_ARCHIVE SDKROOT DEVELOPER_DIR JAVA_HOME MAVEN_HOME GRADLE_HOME ANDROID_HOME DOTNET_ROOT GOROOT GEM_HOME GEM_PATH CONDA_PREFIX \
    RUSTUP_HOME PYENV_ROOT RBENV_ROOT NODENV_ROOT GOENV_ROOT NVM_DIR FNM_DIR VOLTA_HOME ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR \
    SDKMAN_DIR PLAYWRIGHT_BROWSERS_PATH";
/// A proxy's address may hold a password, without which there would be no network.
const FOR_THE_NETWORK: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY";

/// Whether a list has a name, in any case. One that ends in `*` stands for all that start so.
pub fn is_listed(list: impl IntoIterator<Item = impl AsRef<str>>, name: &str) -> bool {
    let name = name.to_uppercase();
    list.into_iter().map(|it| it.as_ref().to_uppercase()).any(|listed| match listed.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == listed,
    })
}

pub fn looks_secret(name: &str) -> bool {
    ["KEY", "TOKEN", "SECRET", "PASSWORD"].iter().any(|word| name.to_uppercase().contains(word))
}

/// Whether a variable is one that any program may have.
pub fn is_ordinary(name: &str, value: &str, has_network: bool) -> bool {
    let is_general = is_listed(GENERAL.split_whitespace().chain(NAMING_PATHS.split_whitespace()), name);
    (is_general && !looks_secret(name) && !(value.contains('@') && holds_secret(value)))
        || (has_network && is_listed(FOR_THE_NETWORK.split(' '), name))
}

/// The names of the person's other variables.
pub fn unlisted(has_network: bool) -> Vec<String> {
    let all = std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
    all.filter(|(name, value)| !is_ordinary(name, &value.to_string_lossy(), has_network)).map(|it| it.0).collect()
}

#[test]
fn an_index_with_a_password_and_a_proxy_without_a_network_are_not_ordinary() {
    assert!(
        is_ordinary("PIP_INDEX_URL", "https://index.test/simple", false) && is_ordinary("https_proxy", "p:1", true)
    );
    assert!(
        !is_ordinary("PIP_INDEX_URL", "https://me:S3cr3tPw@index.test", true)
            && !is_ordinary("https_proxy", "p:1", false)
    );
    assert!(!is_ordinary("LC_API_TOKEN", "x", true) && !is_ordinary("DATABASE_URL", "x", true));
}
