//! Parameters of the NFS client's modules: modprobe.d, the kernel command line and sysctl.d.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::scan::{self, Joining, Line, Quoting, Span};
use super::tree::{File, Tree};
use super::{Configured, Origin};

pub const KERNEL_COMMAND_LINE: &str = "/proc/cmdline";

/// Each of these loads `sunrpc`.
const MODULES: [&str; 7] = ["sunrpc", "nfs", "nfsv3", "nfsv4", "nfsd", "lockd", "rpcrdma"];
/// The slot settings that are both a module parameter and a sysctl.
const SOCKET_SLOTS: [&str; 3] =
    ["sunrpc.tcp_slot_table_entries", "sunrpc.tcp_max_slot_table_entries", "sunrpc.udp_slot_table_entries"];
const OTHER_SLOT_PARAMETERS: [&str; 2] = ["nfs.max_session_slots", "nfs.max_session_cb_slots"];
const OTHER_SLOT_SYSCTLS: [&str; 1] = ["sunrpc.rdma_slot_table_entries"];

/// Settings are named as in `sunrpc.tcp_max_slot_table_entries`.
#[derive(Clone, Debug, Default)]
pub struct Modules {
    options: BTreeMap<String, Vec<Configured>>,
    sysctls: BTreeMap<String, Vec<Configured>>,
    built_in: BTreeSet<String>,
    rdma_loaded_early: bool,
    /// The udev rule or modprobe command that applies sysctl.d again once sunrpc has loaded.
    pub sysctl_replay: Option<Origin>,
    /// The line of modules-load.d that loads sunrpc before sysctl.d is applied.
    pub loaded_early: Option<Origin>,
    /// The line that makes the initramfs load sunrpc, which then reads its own copy of modprobe.d.
    pub loaded_by_initramfs: Option<Origin>,
    /// The first slot setting that is misspelt, or set where the kernel does not offer it.
    pub misnamed: Option<(String, Origin)>,
}

impl Modules {
    /// The module option that counts: the kernel command line's, or else the last in modprobe.d.
    pub fn option(&self, setting: &str) -> Option<&Configured> {
        self.options(setting).last()
    }

    /// Every module option for a setting, in the order in which they apply.
    pub fn options(&self, setting: &str) -> &[Configured] {
        self.options.get(setting).map_or(&[], Vec::as_slice)
    }

    /// The last sysctl line for a setting, whether or not it works.
    pub fn sysctl(&self, setting: &str) -> Option<&Configured> {
        self.sysctls(setting).last()
    }

    pub fn sysctls(&self, setting: &str) -> &[Configured] {
        self.sysctls.get(setting).map_or(&[], Vec::as_slice)
    }

    /// Whether a sysctl line for this setting is applied at boot while its module is loaded.
    pub fn sysctl_applies(&self, setting: &str) -> bool {
        // rpcrdma adds its sysctls later than sunrpc, whose loading starts the replay.
        let sunrpc_is_there =
            self.loaded_early.is_some() || self.loaded_by_initramfs.is_some() || self.is_built_in("sunrpc");
        let rdma_is_there = self.rdma_loaded_early || self.is_built_in("rpcrdma");
        if setting.contains("rdma") { rdma_is_there } else { self.sysctl_replay.is_some() || sunrpc_is_there }
    }

    /// The value after a reboot; `None` where it is the kernel's default.
    pub fn at_boot(&self, setting: &str) -> Option<&Configured> {
        let reads_modprobe = !self.is_built_in(setting);
        let option = self.option(setting).filter(|set| reads_modprobe || set.origin.file == KERNEL_COMMAND_LINE);
        self.sysctl(setting).filter(|_| self.sysctl_applies(setting)).or(option)
    }

    /// Whether a module, or the module of a setting, is part of the kernel, and so ignores modprobe.d.
    pub fn is_built_in(&self, setting: &str) -> bool {
        self.built_in.contains(setting.split('.').next().unwrap_or(setting))
    }

    pub(super) fn read(tree: &Tree, udev_rules: &[Rc<File>]) -> Self {
        let mut modules = Self::default();
        tree.layered("modprobe.d", ".conf").iter().for_each(|file| modules.read_modprobe(file));
        let sysctl_files = tree.layered("sysctl.d", ".conf").into_iter().chain(tree.open("/etc/sysctl.conf"));
        sysctl_files.for_each(|file| modules.read_sysctl(&file));
        let replays = |text: &str| text.contains("sunrpc") && text.contains("sysctl");
        modules.sysctl_replay = modules.sysctl_replay.or_else(|| first_line(udev_rules, replays));
        let names_a_module = |text: &str| text.split_whitespace().next().is_some_and(|name| MODULES.contains(&name));
        let lists = [tree.layered("modules-load.d", ".conf"), tree.open("/etc/modules").into_iter().collect()].concat();
        modules.loaded_early = first_line(&lists, names_a_module);
        modules.rdma_loaded_early = first_line(&lists, |text| matches!(text, "rpcrdma" | "xprtrdma")).is_some();
        let forces = |text: &str| text.starts_with("force_drivers") && text.split([' ', '"']).any(names_a_module);
        modules.loaded_by_initramfs = first_line(tree.open("/etc/initramfs-tools/modules").as_slice(), names_a_module)
            .or_else(|| first_line(&tree.with_drop_ins("/etc/dracut.conf"), forces));
        tree.open(KERNEL_COMMAND_LINE).inspect(|file| modules.read_command_line(file));
        modules.built_in = built_in(tree).unwrap_or_default();
        modules
    }

    fn read_modprobe(&mut self, file: &File) {
        for line in file.lines(Joining::Backslash) {
            let words = scan::words(&file.bytes, line.span.clone(), Quoting::Quotes);
            let [command, module, rest @ ..] = words.as_slice() else { continue };
            match (&*file.text(command), &*file.text(module)) {
                ("options", module) if MODULES.contains(&module) => {
                    file.keep(&line.span);
                    let parameters = rest.iter().take_while(|word| file.bytes[word.start] != b'#');
                    parameters.for_each(|word| self.add_option(file, &line, &format!("{module}."), word));
                }
                ("install", "sunrpc") if file.text(&line.span).contains("sysctl") => {
                    file.keep(&line.span);
                    self.sysctl_replay = Some(file.origin(&line));
                }
                _ => {}
            }
        }
    }

    fn read_command_line(&mut self, file: &File) {
        for line in file.lines(Joining::Never) {
            for word in scan::words(&file.bytes, line.span.clone(), Quoting::Quotes) {
                let text = file.text(&word);
                let nfs_root = ["root=/dev/nfs", "root=nfs", "netroot=nfs", "boot=nfs", "nfsroot="];
                if let Some(prefix) = nfs_root.iter().find(|prefix| text.starts_with(**prefix)) {
                    file.keep(&(word.start..word.start + prefix.len()));
                    self.loaded_by_initramfs = Some(file.origin(&line));
                } else if text.split_once('.').is_some_and(|(module, _)| MODULES.contains(&module)) {
                    file.keep(&word);
                    self.add_option(file, &line, "", &word);
                }
            }
        }
    }

    fn add_option(&mut self, file: &File, line: &Line, prefix: &str, word: &Span) {
        if let Some((name, value)) = scan::assignment(&file.bytes, word.clone()) {
            let setting = format!("{prefix}{}", file.text(&name).replace('-', "_"));
            if is_misnamed(&setting, &OTHER_SLOT_PARAMETERS) {
                self.misnamed.get_or_insert((setting, file.origin(line)));
            } else {
                self.options.entry(setting).or_default().push(file.configured(line, value));
            }
        }
    }

    fn read_sysctl(&mut self, file: &File) {
        for line in file.lines(Joining::Never) {
            let Some((name, value)) = scan::assignment(&file.bytes, line.span.clone()) else { continue };
            let setting = file.text(&name).trim_start_matches(['-', '/']).replace('/', ".");
            if is_misnamed(&setting, &OTHER_SLOT_SYSCTLS) {
                file.keep(&line.span);
                self.misnamed.get_or_insert((setting, file.origin(&line)));
            } else if setting.starts_with("sunrpc.") {
                file.keep(&line.span);
                let number = scan::words(&file.bytes, value.clone(), Quoting::None).into_iter().next();
                self.sysctls.entry(setting).or_default().push(file.configured(&line, number.unwrap_or(value)));
            }
        }
    }
}

fn is_misnamed(setting: &str, others: &[&str]) -> bool {
    let is_about_slots = setting.contains("slot_table") || setting.contains("session_slot");
    is_about_slots && !SOCKET_SLOTS.contains(&setting) && !others.contains(&setting)
}

fn first_line(files: &[Rc<File>], matches: impl Fn(&str) -> bool) -> Option<Origin> {
    files.iter().find_map(|file| {
        let line = file.lines(Joining::Backslash).into_iter().find(|line| matches(&file.text(&line.span)))?;
        file.keep(&line.span);
        Some(file.origin(&line))
    })
}

fn built_in(tree: &Tree) -> Option<BTreeSet<String>> {
    let release_file = tree.open("/proc/sys/kernel/osrelease")?;
    let release = release_file.lines(Joining::Never).into_iter().next()?.span;
    release_file.keep(&release);
    let file = tree.open(&format!("/lib/modules/{}/modules.builtin", release_file.text(&release)))?;
    let module = |line: Line| {
        let name = file.text(&line.span).rsplit('/').next()?.strip_suffix(".ko")?.to_owned();
        MODULES.contains(&name.as_str()).then(|| file.keep(&line.span))?;
        Some(name)
    };
    Some(file.lines(Joining::Never).into_iter().filter_map(module).collect())
}
