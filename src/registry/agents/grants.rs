//! Which tenants may use each model, tool, agent and workflow of the config.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::config::Tenants;

/// An unknown name is answered with all the known ones if they are this few, and else with the nearest.
const MAX_LISTED_NAMES: usize = 40;
const NEAREST_NAMES: usize = 5;

/// Things from the config, by name, each with the tenants that it is given to.
pub struct Grants<T>(BTreeMap<String, (T, Tenants)>);

impl<T> Grants<T> {
    pub fn new(grants: impl IntoIterator<Item = (String, T, Tenants)>) -> Self {
        Self(grants.into_iter().map(|(name, item, tenants)| (name, (item, tenants))).collect())
    }

    pub fn insert(&mut self, name: String, item: T, tenants: Tenants) {
        self.0.insert(name, (item, tenants));
    }

    /// A `tenant` of `None` is the operator, who has everything.
    pub fn of(&self, tenant: Option<&str>) -> impl Iterator<Item = (&str, &T)> {
        let given = self.0.iter().filter(move |(_, (_, tenants))| tenant.is_none_or(|tenant| tenants.include(tenant)));
        given.map(|(name, (item, _))| (name.as_str(), item))
    }

    pub fn get(&self, tenant: Option<&str>, name: &str) -> Option<&T> {
        let (item, tenants) = self.0.get(name)?;
        tenant.is_none_or(|tenant| tenants.include(tenant)).then_some(item)
    }

    /// What belongs to other tenants is reported as not there.
    pub fn require(&self, kind: &str, tenant: Option<&str>, name: &str) -> Result<&T, String> {
        self.get(tenant, name).ok_or_else(|| {
            let mut names: Vec<_> = self.of(tenant).map(|(name, _)| name).collect();
            if names.len() <= MAX_LISTED_NAMES {
                return format!("there is no {kind} `{name}`; the {kind}s are: {}", names.join(", "));
            }
            names.sort_by_key(|known| {
                Reverse(known.bytes().zip(name.bytes()).take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count())
            });
            format!("there is no {kind} `{name}`; the nearest are: {}", names[..NEAREST_NAMES].join(", "))
        })
    }
}
