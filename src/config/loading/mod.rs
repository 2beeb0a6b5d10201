//! Reads the config's files, fills in its variables, and adds the agents that need no config.

mod defaults;
mod files;
mod syntax;

use std::path::Path;

use self::files::ConfigFile;
pub use self::{
    defaults::{ASSISTANT, DEMO},
    syntax::parse_toml,
};
use super::{Config, ConfigError, expanded::FILE_PREFIX};

pub const DEFAULT_FILE: &str = "dalsegno.toml";

impl Config {
    /// Reads `path`, or else `dalsegno.toml` if there is one, and adds the agents that need no config.
    pub fn load(path: Option<&Path>) -> Result<Self, ConfigError> {
        let (config, files) = Self::read(path)?;
        match config.unset_variables.first() {
            Some(name) => Err(unset_variable(name, &files)),
            None => config.validate().map(|()| config),
        }
    }

    /// The same with stand-ins for variables that are not set, so that it can be checked where its secrets are not.
    pub fn load_without_secrets(path: Option<&Path>) -> Result<Self, ConfigError> {
        let (config, _) = Self::read(path)?;
        config.validate().map(|()| config)
    }

    fn read(path: Option<&Path>) -> Result<(Self, Vec<ConfigFile>), ConfigError> {
        let main = match path.or_else(|| Some(Path::new(DEFAULT_FILE)).filter(|path| path.exists())) {
            Some(path) => ConfigFile::read(path)?,
            None => ConfigFile { path: DEFAULT_FILE.into(), text: String::new() },
        };
        let (mut config, mut files) = main.parse_with_includes()?;
        defaults::add(&mut config)?;
        files.insert(0, main);
        Ok((config, files))
    }
}

/// What `${name}` stands for in a file of this folder.
fn variable(name: &str, folder: &Path) -> Option<String> {
    match name.strip_prefix(FILE_PREFIX) {
        Some(path) => ConfigFile::read(&folder.join(path)).ok().map(|file| file.text.trim().to_owned()),
        None => std::env::var(name).ok(),
    }
}

pub fn why_unset(name: &str) -> String {
    match name.strip_prefix(FILE_PREFIX) {
        Some(path) => format!("the file `{path}` cannot be read"),
        None => format!("the environment variable `{name}` is not set"),
    }
}

fn unset_variable(name: &str, files: &[ConfigFile]) -> ConfigError {
    let uses_it = |line: &str| !line.trim_start().starts_with('#') && line.contains(&format!("${{{name}}}"));
    match files.iter().find_map(|file| Some((file.path.clone(), file.text.lines().position(uses_it)? + 1))) {
        Some((path, line)) => ConfigError::Syntax { path, line, message: why_unset(name) },
        None => ConfigError::invalid("the config", why_unset(name)),
    }
}
