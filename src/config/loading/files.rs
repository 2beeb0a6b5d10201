//! Reads the config file and those that it includes. A path in any of them is relative to that file.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::de::IgnoredAny;

use super::parse_toml;
use crate::config::{Config, ConfigError};

/// What an included file may hold. The rest stands once, in the main file.
const INCLUDABLE: [&str; 7] = ["models", "tools", "agents", "workflows", "schedules", "webhooks", "spend_limits"];

pub(super) struct ConfigFile {
    pub path: PathBuf,
    pub text: String,
}

impl ConfigFile {
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let bytes = std::fs::read(path).map_err(|cause| ConfigError::Unreadable { path: path.into(), cause })?;
        Ok(Self { path: path.into(), text: dalsegno_sandbox::text::decode(&bytes, None).into_owned() })
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// Its config with all that it includes, and the files that those came from.
    pub fn parse_with_includes(&self) -> Result<(Config, Vec<Self>), ConfigError> {
        let mut config = self.parse()?;
        let mut paths: Vec<PathBuf> = Vec::new();
        for pattern in &config.include {
            let matches =
                self.matches(pattern).map_err(|why| ConfigError::invalid("include", format!("`{pattern}`: {why}")))?;
            let new: Vec<_> = matches.into_iter().filter(|path| !paths.contains(path)).collect();
            paths.extend(new);
        }
        paths.retain(|path| path.canonicalize().ok() != self.path.canonicalize().ok());
        let files = paths.iter().map(|path| Self::read(path)).collect::<Result<Vec<_>, _>>()?;
        files.iter().try_for_each(|file| file.add_to(&mut config))?;
        Ok((config, files))
    }

    /// In the order of their names. Only a pattern with a wildcard may match nothing.
    fn matches(&self, pattern: &str) -> Result<Vec<PathBuf>, String> {
        if glob::Pattern::escape(pattern) == pattern {
            return Ok(vec![self.folder().join(pattern)]);
        }
        let whole = Path::new(&glob::Pattern::escape(&self.folder().to_string_lossy())).join(pattern);
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let paths = glob::glob_with(&whole.to_string_lossy(), options).map_err(|error| error.to_string())?;
        paths.collect::<Result<_, _>>().map_err(|error| error.to_string())
    }

    fn add_to(&self, config: &mut Config) -> Result<(), ConfigError> {
        let sections: BTreeMap<String, IgnoredAny> = parse_toml(&self.path, &self.text)?;
        let more = self.parse()?;
        if let Some(section) = sections.keys().find(|section| !INCLUDABLE.contains(&section.as_str())) {
            return Err(ConfigError::invalid(
                section,
                format!("it belongs in the main file, not in {}", self.path.display()),
            ));
        }
        self.merge("models", &mut config.models, more.models)?;
        self.merge("tools", &mut config.tools, more.tools)?;
        self.merge("agents", &mut config.agents, more.agents)?;
        self.merge("workflows", &mut config.workflows, more.workflows)?;
        self.merge("schedules", &mut config.schedules, more.schedules)?;
        self.merge("webhooks", &mut config.webhooks, more.webhooks)?;
        config.spend_limits.extend(more.spend_limits);
        config.unset_variables.extend(more.unset_variables);
        Ok(())
    }

    fn merge<T>(
        &self,
        section: &str,
        all: &mut BTreeMap<String, T>,
        mut more: BTreeMap<String, T>,
    ) -> Result<(), ConfigError> {
        if let Some(name) = more.keys().find(|name| all.contains_key(*name)) {
            let message = format!("it is defined a second time in {}", self.path.display());
            return Err(ConfigError::invalid(format!("{section}.{name}"), message));
        }
        all.append(&mut more);
        Ok(())
    }

    fn parse(&self) -> Result<Config, ConfigError> {
        let (mut config, folder): (Config, _) = (parse_toml(&self.path, &self.text)?, self.folder());
        config.models.values_mut().for_each(|model| model.folder = folder.into());
        config.tools.values_mut().for_each(|tool| tool.folder = folder.into());
        let scripts = config.models.values_mut().map(|model| &mut model.script);
        let directories = config.tools.values_mut().map(|tool| &mut tool.directory);
        let workspaces = config.agents.values_mut().map(|agent| &mut agent.workspace);
        let workspaces = workspaces.chain(config.workflows.values_mut().map(|workflow| &mut workflow.workspace));
        let models = [&mut config.reranker.folder, &mut config.embeddings.folder];
        for path in scripts.chain(directories).chain(workspaces).chain(models).flatten() {
            *path = folder.join(&*path);
        }
        for (name, agent) in &mut config.agents {
            let Some(file) = &agent.instructions_file else { continue };
            if !agent.instructions.is_empty() {
                return Err(ConfigError::invalid(
                    format!("agents.{name}"),
                    "give `instructions` or `instructions_file`, not both",
                ));
            }
            agent.instructions = Self::read(&folder.join(file))?.text.replace("\r\n", "\n");
        }
        config.fill_in(|name| super::variable(name, folder));
        Ok(config)
    }
}
