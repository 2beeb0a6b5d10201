//! Which addresses `fetch_url` may connect to: public ones, and those in `server.allow_hosts`.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::{Arc, LazyLock},
};

use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

/// IANA's special-purpose ranges. For IPv6, the first three are everything outside global unicast.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    let ranges = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 \
                  192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
                  ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20";
    ranges.split(' ').flat_map(str::parse).collect()
});

#[derive(Debug, thiserror::Error)]
#[error("The address is private or reserved, and is not in `server.allow_hosts`.")]
pub struct AddressRefusedError;

#[derive(Clone)]
pub struct AddressFilter {
    names: Arc<[String]>,
    ranges: Arc<[IpNet]>,
}

impl AddressFilter {
    pub fn new(allow_hosts: &[String]) -> Result<Self, String> {
        let (mut names, mut ranges) = (Vec::new(), Vec::new());
        let is_plain = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        for entry in allow_hosts {
            match (entry.parse().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)), Host::parse(entry)) {
                (Ok(range), _) => ranges.push(range),
                (_, Ok(Host::Domain(name))) if is_plain(&name) => names.push(name.trim_end_matches('.').to_owned()),
                _ => return Err(format!("`server.allow_hosts`: `{entry}` is not a host name, an IP or a CIDR range")),
            }
        }
        Ok(Self { names: names.into(), ranges: ranges.into() })
    }

    /// Judges an IP in a URL, which no resolver gets to see. `Url` has already undone odd spellings.
    pub fn check_literal(&self, url: &Url) -> Result<(), AddressRefusedError> {
        match url.host() {
            Some(Host::Ipv4(address)) if !self.allows(address.into()) => Err(AddressRefusedError),
            Some(Host::Ipv6(address)) if !self.allows(address.into()) => Err(AddressRefusedError),
            _ => Ok(()),
        }
    }

    fn allows(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        is_public(address) || self.ranges.iter().any(|range| range.contains(&address))
    }
}

/// The client connects to the very addresses that were judged, so a name cannot change its answer in between.
impl Resolve for AddressFilter {
    fn resolve(&self, name: Name) -> Resolving {
        let filter = self.clone();
        Box::pin(async move {
            let is_listed = filter.names.iter().any(|listed| listed == name.as_str().trim_end_matches('.'));
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let allowed: Vec<_> = found.filter(|address| is_listed || filter.allows(address.ip())).collect();
            if allowed.is_empty() {
                Err(AddressRefusedError.into())
            } else {
                Ok(Box::new(allowed.into_iter()) as Addrs)
            }
        })
    }
}

fn is_public(address: IpAddr) -> bool {
    let address = match address {
        IpAddr::V6(v6) => behind_nat64(v6).map_or(address, IpAddr::V4),
        IpAddr::V4(_) => address,
    };
    !NOT_PUBLIC.iter().any(|range| range.contains(&address))
}

/// On an IPv6-only network, every IPv4 site has such an address.
fn behind_nat64(address: Ipv6Addr) -> Option<Ipv4Addr> {
    let [.., a, b, c, d] = address.octets();
    address.segments().starts_with(&[0x64, 0xff9b, 0, 0, 0, 0]).then(|| Ipv4Addr::new(a, b, c, d))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(allow_hosts: &[&str], host: &str) -> bool {
        let filter = AddressFilter::new(&allow_hosts.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap();
        filter.check_literal(&format!("http://{host}/").parse().unwrap()).is_ok()
    }

    #[test]
    fn only_public_addresses_pass_however_they_are_spelled() {
        let refused = "0 10.1.2.3 100.127.0.1 127.1 2130706433 0x7f.1 0177.0.0.1 １２７.0.0.1 169.254.1.1 172.31.0.1 \
                       192.0.0.8 192.0.2.1 192.88.99.1 192.168.0.1 198.19.0.1 198.51.100.1 203.0.113.1 224.0.0.1 \
                       255.255.255.255 [::] [::1] [::ffff:10.0.0.1] [::10.0.0.1] [64:ff9b::10.0.0.1] [64:ff9b:1::1] \
                       [2002:a00:1::] [2001::1] [2001:db8::1] [3fff::1] [5f00::1] [fd00::1] [fe80::1] [ff02::1]";
        for host in refused.split(' ') {
            assert!(!passes(&[], host), "{host}");
        }
        for host in "1.2.3.4 100.128.0.1 172.32.0.1 [2600::1] [::ffff:1.2.3.4] [64:ff9b::1.2.3.4]".split(' ') {
            assert!(passes(&[], host), "{host}");
        }
    }

    #[test]
    fn the_list_opens_only_what_it_names() {
        let list = ["10.1.0.0/16", "fd00::1", "Wiki.Internal"];
        let hosts = ["10.1.9.9", "[::ffff:10.1.0.1]", "[fd00::1]", "10.2.0.1", "[fd00::2]"];
        assert_eq!(hosts.map(|host| passes(&list, host)), [true, true, true, false, false]);
        for entry in ["", "*.internal", "http://wiki", "wiki:80", "10.0.0.0/33", "10.1"] {
            assert!(AddressFilter::new(&[entry.into()]).is_err(), "{entry}");
        }
    }
}
