//! NFS versions and transports, under each spelling that a mount option has for them.

use std::fmt;

use super::{MountOptions, Tunable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Version {
    pub major: u8,
    /// `None` before NFSv4, and where the mount may negotiate it.
    pub minor: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transport {
    Tcp,
    Udp,
    Rdma,
}

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        Some(match text.split_once('.') {
            Some((major, minor)) => Self { major: major.parse().ok()?, minor: Some(minor.parse().ok()?) },
            None => Self { major: text.parse().ok()?, minor: None },
        })
    }

    /// From `vers`, `nfsvers` or a flag such as `v3`, whichever comes last, and from `minorversion`.
    pub fn asked(options: &MountOptions) -> Option<Self> {
        let named = options.0.iter().rev().find_map(|(name, value)| match (name.as_str(), value) {
            (name, Some(value)) if name == Tunable::Vers.name() || name == "nfsvers" => Self::parse(value),
            (flag, _) => Self::parse(flag.strip_prefix('v')?),
        });
        match options.value("minorversion").and_then(|minor| minor.parse().ok()) {
            Some(minor) if named.is_none_or(|named| named.is_v4() && named.minor.is_none()) => {
                Some(Self { major: 4, minor: Some(minor) })
            }
            _ => named,
        }
    }

    pub fn is_v4(self) -> bool {
        self.major == 4
    }

    /// Whether a mount that asks for this version may get `other`.
    pub fn admits(self, other: Self) -> bool {
        self.major == other.major && self.minor.is_none_or(|minor| Some(minor) == other.minor)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.major)?;
        self.minor.iter().try_for_each(|minor| write!(f, ".{minor}"))
    }
}

impl Transport {
    pub const ALL: [Self; 3] = [Self::Tcp, Self::Udp, Self::Rdma];

    /// From its name, over either address family.
    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|transport| transport.name() == name.trim_end_matches('6'))
    }

    /// From `proto` or a flag such as `udp`, whichever comes last.
    pub fn asked(options: &MountOptions) -> Option<Self> {
        options.0.iter().rev().find_map(|(name, value)| match value {
            Some(value) => Self::parse(value).filter(|_| name == Tunable::Proto.name()),
            None => Self::parse(name),
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Tcp => "tcp",
            Self::Udp => "udp",
            Self::Rdma => "rdma",
        }
    }
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
