//! The `tenants` key: who is given a model, tool or agent.

use dalsegno_core::check_name;
use serde::Deserialize;

pub const DEFAULT_TENANT: &str = "default";
const EVERY_TENANT: &str = "*";

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Tenants(Vec<String>);

impl Tenants {
    pub fn all() -> Self {
        Self(vec![EVERY_TENANT.into()])
    }

    pub fn include(&self, tenant: &str) -> bool {
        self.0.iter().any(|name| name == tenant || name == EVERY_TENANT)
    }
}

impl Default for Tenants {
    fn default() -> Self {
        Self(vec![DEFAULT_TENANT.into()])
    }
}

impl TryFrom<Vec<String>> for Tenants {
    type Error = String;

    fn try_from(names: Vec<String>) -> Result<Self, String> {
        names.iter().filter(|name| *name != EVERY_TENANT).try_for_each(|name| check_name(name))?;
        Ok(Self(names))
    }
}
