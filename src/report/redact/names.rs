//! Stand-ins: the same one for the same name, wherever it turns up.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::host::config::is_tuning_option;
use crate::host::{ADDRESS_SEPARATORS, Tunable};

/// Blocks that no network uses: reserved for the future, and for discarding traffic.
const UNUSED_V4: Ipv4Addr = Ipv4Addr::new(240, 0, 0, 0);
const UNUSED_V6: Ipv6Addr = Ipv6Addr::new(0x100, 0, 0, 0, 0, 0, 0, 0);
const LOOPBACK_V4: Ipv4Addr = Ipv4Addr::new(127, 128, 0, 0);

/// What a server's profile is picked by: the public domains of storage services, and the names of products.
const SERVICE_DOMAINS: [&str; 5] =
    [".amazonaws.com", ".amazonaws.com.cn", ".on.aws", ".core.windows.net", ".storage.azure.net"];
const SERVICE_LABELS: [&str; 5] = ["efs", "fsx", "s3files", "file", "blob"];
const PRODUCTS: [&str; 6] = ["vast", "qumulo", "flashblade", "isilon", "powerscale", "svm-"];
/// The makers' own domains, by which a server names its software. Any other may be the site's.
const MAKERS_DOMAINS: [&str; 5] = ["netapp.com", "vastdata.com", "qumulo.com", "kernel.org", "nfs-ganesha.org"];
/// The root of every PowerScale export.
const PRODUCT_ROOT: &str = "ifs";

/// Mount options whose value is one of the kernel's own words.
const KEYWORD_OPTIONS: [&str; 11] = [
    Tunable::Vers.name(),
    "nfsvers",
    Tunable::Proto.name(),
    "mountproto",
    "sec",
    Tunable::LocalLock.name(),
    Tunable::Lookupcache.name(),
    "xprtsec",
    "write",
    "fatal_neterrors",
    "fstype",
];

#[derive(Default)]
pub struct Names {
    words: HashMap<String, usize>,
    addresses: HashMap<IpAddr, u32>,
    /// Addresses that stand for themselves.
    kept: HashSet<IpAddr>,
    /// Every host name so far as it was spelt, with its first label and its domains.
    host_words: HashSet<String>,
}

impl Names {
    pub fn keep(&mut self, addresses: impl Iterator<Item = IpAddr>) {
        self.kept.extend(addresses.map(|address| address.to_canonical()));
    }

    pub fn word(&mut self, word: &str) -> String {
        let next = self.words.len() + 1;
        format!("redacted-{}", self.words.entry(word.into()).or_insert(next))
    }

    /// Part by part, so that a file still lies under its mount point. `*` and `&` are autofs's wildcards.
    pub fn path(&mut self, path: &str) -> String {
        let part = |part: &str| {
            if matches!(part, "" | "." | ".." | "*" | "&" | PRODUCT_ROOT) { part.into() } else { self.word(part) }
        };
        path.split('/').map(part).collect::<Vec<String>>().join("/")
    }

    /// A path, or `HOST:/EXPORT`.
    pub fn place(&mut self, place: &str) -> String {
        match place.split_once(":/").filter(|(host, _)| !host.contains('/')) {
            Some((host, path)) => format!("{}:/{}", self.host(host), self.path(path)),
            None => self.path(place),
        }
    }

    /// A name, or an address with or without brackets.
    pub fn host(&mut self, host: &str) -> String {
        if let Some(inner) = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            return format!("[{}]", self.host(inner));
        }
        if let Some(address) = parse_address(host) {
            return self.address(address).to_string();
        }
        let name = host.to_lowercase();
        if matches!(name.as_str(), "" | "localhost" | "*" | "&") {
            return name;
        }
        let domains = host.match_indices('.').map(|(dot, _)| &host[dot + 1..]).filter(|domain| domain.contains('.'));
        self.host_words.extend(domains.chain(host.split('.').next()).chain([host]).map(str::to_owned));
        // A host that is called after its product and nothing else loses that too.
        let product = PRODUCTS
            .iter()
            .find(|product| name.split('.').any(|label| label != **product && label.contains(**product)));
        let mut stand_in = product.map(|product| format!("{}-", product.trim_end_matches('-'))).unwrap_or_default();
        stand_in += &self.word(&name);
        if let Some(domain) = SERVICE_DOMAINS.iter().find(|domain| name.ends_with(**domain)) {
            let service = name.split('.').skip(1).find(|label| SERVICE_LABELS.contains(label));
            stand_in.extend(service.map(|label| format!(".{label}")));
            stand_in += domain;
        }
        stand_in
    }

    /// Keeps what the analysis goes by: the family, a mapping into IPv6, and being loopback.
    pub fn address(&mut self, address: IpAddr) -> IpAddr {
        let plain = address.to_canonical();
        if plain.is_unspecified() || plain == Ipv6Addr::LOCALHOST || self.kept.contains(&plain) {
            return address;
        }
        let next = self.addresses.len() as u32 + 1;
        let number = *self.addresses.entry(plain).or_insert(next);
        let block = if plain.is_loopback() { LOOPBACK_V4 } else { UNUSED_V4 };
        let v4 = Ipv4Addr::from_bits(block.to_bits() | number);
        match (address, plain) {
            (IpAddr::V4(_), _) => v4.into(),
            (IpAddr::V6(_), IpAddr::V4(_)) => v4.to_ipv6_mapped().into(),
            (IpAddr::V6(_), IpAddr::V6(_)) => Ipv6Addr::from_bits(UNUSED_V6.to_bits() | u128::from(number)).into(),
        }
    }

    /// An interface's name can hold a MAC address or a site's word.
    pub fn interface(&mut self, name: &str) -> String {
        if name == "lo" { name.into() } else { self.word(name) }
    }

    /// A list of mount options. Their names are the kernel's, or a mount helper's, but for those that start with `x-`.
    pub fn options(&mut self, list: &str) -> String {
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let option = |option: &str| match option.split_once('=') {
            Some((name, value)) => is_name(name).then(|| format!("{name}={}", self.option_value(name, value))),
            None => (is_name(option) || is_tuning_option(option)).then(|| option.into()),
        };
        list.split(',').filter_map(option).collect::<Vec<String>>().join(",")
    }

    fn option_value(&mut self, name: &str, value: &str) -> String {
        let name = name.to_lowercase();
        let is_figure = is_number(value.trim_end_matches(['k', 'K', 'm', 'M'])) && !name.ends_with("id");
        let is_kept =
            |text: &str| text.parse().is_ok_and(|address: IpAddr| self.kept.contains(&address.to_canonical()));
        let are_kept = value.split(ADDRESS_SEPARATORS).all(is_kept);
        if is_figure || are_kept || KEYWORD_OPTIONS.contains(&name.as_str()) { value.into() } else { self.host(value) }
    }

    /// Free text from the server, which is kept since it tells the product, but for any address or host name in it.
    pub fn in_text(&mut self, text: &str) -> String {
        let in_word = |c: char| c.is_alphanumeric() || "._-:".contains(c);
        let mut redacted = String::new();
        for piece in text.split_inclusive(|c| !in_word(c)) {
            let word = piece.trim_end_matches(|c| !in_word(c) || c == '.' || c == ':');
            let in_known_domain = word.match_indices('.').any(|(dot, _)| self.host_words.contains(&word[dot + 1..]));
            let is_known = in_known_domain || self.host_words.contains(word);
            let is_name = is_known || may_be_a_sites_domain(word) || parse_address(word).is_some();
            redacted += &if is_name { self.host(word) + &piece[word.len()..] } else { piece.into() };
        }
        redacted
    }
}

/// Whether an address lies in one of the blocks that stand-ins come from.
pub fn is_stand_in(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => [UNUSED_V4, LOOPBACK_V4].iter().any(|block| (v4.to_bits() ^ block.to_bits()) >> 23 == 0),
        IpAddr::V6(v6) => (v6.to_bits() ^ UNUSED_V6.to_bits()) >> 64 == 0,
    }
}

fn may_be_a_sites_domain(word: &str) -> bool {
    let is_top_level = |label: &str| label.len() >= 2 && label.chars().all(char::is_alphabetic);
    word.rsplit_once('.').is_some_and(|(_, last)| is_top_level(last))
        && !MAKERS_DOMAINS.iter().any(|domain| domain.eq_ignore_ascii_case(word))
}

/// Less the zone of a link-local address, which is an interface's name.
pub fn parse_address(text: &str) -> Option<IpAddr> {
    text.split('%').next()?.parse().ok()
}

pub fn is_number(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_still_lies_under_its_mount_point() {
        let mut names = Names::default();
        assert_eq!(names.place("nas:/data"), "redacted-1:/redacted-2");
        assert_eq!(names.place("/data/a:/b"), "/redacted-2/redacted-3/redacted-4");
        assert_eq!(names.place("NAS:/"), "redacted-1:/");
    }

    #[test]
    fn an_address_keeps_its_nature() {
        let mut names = Names::default();
        let hosts = ["10.1.2.3", "::ffff:10.1.2.3", "127.0.0.1", "[fe80::1%eth0]", "::1", "0.0.0.0"];
        let expected = ["240.0.0.1", "::ffff:240.0.0.1", "127.128.0.2", "[100::3]", "::1", "0.0.0.0"];
        assert_eq!(hosts.map(|host| names.host(host)), expected);
    }

    #[test]
    fn a_server_keeps_the_name_of_its_product() {
        assert_eq!(Names::default().place("acme-isilon3:/ifs/home"), "isilon-redacted-1:/ifs/redacted-2");
        assert_eq!(Names::default().host("fs-12ab.efs.eu-west-1.amazonaws.com"), "redacted-1.efs.amazonaws.com");
        assert_eq!(Names::default().host("acme.file.core.windows.net"), "redacted-1.file.core.windows.net");
    }

    #[test]
    fn options_keep_their_figures_and_keywords_alone() {
        let list = "hard,vers=4.1,rsize=1048576,addr=10.1.2.3,uid=1042,x-acme,accesspoint=fsap-1";
        let redacted = "hard,vers=4.1,rsize=1048576,addr=240.0.0.1,uid=redacted-1,accesspoint=redacted-2";
        assert_eq!(Names::default().options(list), redacted);
    }

    #[test]
    fn a_server_that_was_mounted_by_address_does_not_give_its_name_away() {
        let text = Names::default().in_text("name='Release 9.13.1P2 nas.acme.example',domain='netapp.com'");
        assert_eq!(text, "name='Release 9.13.1P2 redacted-1',domain='netapp.com'");
    }

    #[test]
    fn a_servers_own_words_lose_only_its_names() {
        let mut names = Names::default();
        names.host("nas.acme.example");
        let text = names.in_text("name='ONTAP 9.13 on nas at 10.1.2.3',domain='acme.example'");
        assert_eq!(text, "name='ONTAP 9.13 on redacted-2 at 240.0.0.1',domain='redacted-3'");
    }
}
