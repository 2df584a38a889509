//! Whether a node's configuration gives it a change at the next boot.

use super::check::Check;
use crate::advice::{Change, ChangeKind};
use crate::host::config::{Config, Configured, Definition, Files, KERNEL_COMMAND_LINE, Origin};
use crate::host::{Host, Scope, Tunable, UNCAPPED_SLOTS};
use crate::patch::edit::{hidden_read_ahead, risk};
use crate::patch::own_files;
use crate::patch::reach::{self, Obstacle, Reach};
use crate::patch::request::Request;
use crate::patch::steps::MountSteps;
use crate::text::sentence;

/// Why a change may not survive a reboot.
pub struct Fault {
    found: String,
    by_hand: String,
    kind: FaultKind,
}

#[derive(PartialEq)]
enum FaultKind {
    /// The diff fixes it.
    Patchable,
    Manual,
    /// A guard keeps the change from this node.
    Withheld,
    Unknown,
}

impl FaultKind {
    fn fault(self, found: String, by_hand: impl Into<String>) -> Fault {
        Fault { found, by_hand: by_hand.into(), kind: self }
    }
}

use FaultKind::{Manual, Patchable, Unknown, Withheld};

const KEEP_AS_IS: &str = "Leave this node as it is, or measure it with `nfstune sweep --trial`";

impl Fault {
    pub fn check(self, request: &Request) -> Check {
        match self.kind {
            Patchable => Check::no(self.found, format!("Apply the diff from `nfstune patch {}`", request.arguments())),
            Manual | Withheld => Check::no(self.found, self.by_hand),
            Unknown => Check::unknown(self.found, self.by_hand),
        }
    }
}

/// One run's steps, set against a node's configuration.
#[derive(Clone, Copy)]
pub struct NextBoot<'a> {
    pub steps: &'a MountSteps,
    pub reach: &'a Reach<'a>,
    pub config: &'a Config,
    pub live: &'a Host,
}

impl NextBoot<'_> {
    /// Gives what makes the change persistent.
    pub fn check(self, change: &Change) -> Result<String, Fault> {
        let found = match change.scope {
            Scope::Mount => mount_option(self, change),
            Scope::Module => module_option(self, change),
            Scope::Bdi => read_ahead(self, change),
        };
        // A definition that lacks an option fails whatever other files hold, but any file can override a host-wide value.
        let is_settled = change.scope == Scope::Mount && found.as_ref().is_err_and(|fault| fault.kind != Unknown);
        let mut unread = self.config.unread.iter().filter(|(_, why)| !is_settled && !why.is_garbled);
        match unread.find(|(path, _)| bears_on(path, change.setting)) {
            Some((path, _)) => {
                let found = format!("{path} cannot be read, and may bear on it");
                Err(Unknown.fault(found, "Run this as root, or check that file"))
            }
            None => found,
        }
    }

    /// Whether a guard keeps the change from this node, so that nobody should be told to make it live.
    pub fn withholds(self, change: &Change) -> bool {
        match change.scope {
            Scope::Mount => {
                let needs = self.reach.needs(change);
                let is_guard = |obstacle: &Obstacle| matches!(obstacle, Obstacle::Guard(_) | Obstacle::Bystander(..));
                needs.edits.is_empty() && needs.obstacles.iter().any(|(_, obstacle)| is_guard(obstacle))
            }
            Scope::Module => self.risk(change).is_some(),
            Scope::Bdi => false,
        }
    }

    fn risk(self, change: &Change) -> Option<String> {
        risk(self.steps, self.config, self.reach, change, self.live)
    }
}

fn bears_on(path: &str, setting: Tunable) -> bool {
    let has = |parts: &[&str]| parts.iter().any(|part| path.contains(part));
    let of_modules = has(&["modprobe", "sysctl", "/modules", "dracut", KERNEL_COMMAND_LINE, ".service"]);
    match setting.scope() {
        Scope::Module => of_modules,
        Scope::Bdi => has(&["/udev/", "/nfs.conf"]),
        // An autofs map can have any name.
        Scope::Mount => !of_modules && !has(&["/udev/", "/nfs.conf"]),
    }
}

/// What would still keep the changes from surviving a reboot, on a node that has been patched.
pub fn obstacles(steps: &MountSteps, files: &dyn Files, patched: &Config, live: &Host) -> Vec<String> {
    let reach = Reach::find(&steps.target, files, patched, live);
    let boot = NextBoot { steps, reach: &reach, config: patched, live };
    let note = |change: &Change| {
        let Fault { found, by_hand, kind } = boot.check(change).err()?;
        Some(match kind {
            Withheld => format!("{} is not set: {found}. {by_hand}.", change.assignment()),
            Unknown => format!("{} {by_hand}.", sentence(&found)),
            Patchable | Manual => format!("Left to you: {found}. {by_hand}."),
        })
    };
    let mut notes: Vec<_> = steps.changes.iter().filter_map(note).collect();
    let careless = patched.read_ahead.rules.iter().filter(|rule| !rule.matches_nfs_alone);
    notes.extend(careless.filter(|_| steps.changes_of(Scope::Bdi).next().is_some()).map(|rule| {
        format!("{} sets the read-ahead of other file systems too, and may harm them: remove it.", rule.sets.origin)
    }));
    notes
}

/// A count of connections is worked out for the slots that each had in the run, which a reboot may not give.
pub fn other_slots_at_boot(request: &Request, config: &Config) -> Option<String> {
    let changes = |setting| request.steps.changes.iter().any(|change| change.setting == setting);
    let has_slots = request.steps.target.traits().slot_table() == Some(Tunable::TcpSlots);
    let measured = request.slots.filter(|_| has_slots && changes(Tunable::Nconnect) && !changes(Tunable::TcpSlots))?;
    let at_boot = |setting: Tunable| config.modules.at_boot(setting.name()).and_then(Configured::number);
    let slots =
        at_boot(Tunable::TcpSlots).unwrap_or(UNCAPPED_SLOTS.into()).max(at_boot(Tunable::TcpSlotFloor).unwrap_or(0));
    (slots != u64::from(measured)).then(|| {
        format!(
            "The advice assumes {measured} RPC slots on each connection, as in the run, and a reboot gives {slots} here. To \
             keep them, put `options sunrpc {}={measured}` in modprobe.d, and no other value in sysctl.d.",
            Tunable::TcpSlots.parameter()
        )
    })
}

fn sets(set: &Configured) -> String {
    format!("{} sets it to {}", set.origin, set.value)
}

fn sets_or_default(set: Option<&Configured>, setting: Tunable) -> String {
    set.map_or_else(|| format!("nothing sets it, and the default is {}", setting.default().unwrap_or_default()), sets)
}

fn generated(kind: FaultKind, origin: &Origin, change: &Change) -> Fault {
    let found = format!("{} says that it is generated, so a reboot or a new deployment writes it again", origin.file);
    kind.fault(found, format!("{} belongs in the system that generates the file: set it there", change.assignment()))
}

/// The same value may well be in the generator's source, which cannot be seen from here.
fn unless_generated(config: &Config, set: Option<&Configured>, change: &Change) -> Result<String, Fault> {
    match set.filter(|set| config.generated_at(&set.origin).is_some()) {
        Some(set) => Err(generated(Unknown, &set.origin, change)),
        None => Ok(sets_or_default(set, change.setting)),
    }
}

fn mount_option(NextBoot { steps, reach, config, .. }: NextBoot, change: &Change) -> Result<String, Fault> {
    let (setting, option) = (change.setting, change.assignment());
    let Some(first) = reach.measured.first().map(|member| member.definition) else {
        let found =
            format!("no definition of {} was found in fstab, a mount unit or an autofs map", steps.target.name());
        return Err(Unknown.fault(found, format!("If something else mounts it, set {option} there")));
    };
    let asked = |definition: &Definition| reach::asked(config, definition, setting);
    let lacks = |definition: &&Definition| !change.is_met_by(asked(definition).as_deref());
    let concerned = reach.concerned(setting);
    let lacking: Vec<_> = concerned.iter().copied().filter(lacks).collect();
    if let Some(definition) = lacking.first() {
        let Definition { origin, mount_point, .. } = definition;
        let needs = reach.needs(change);
        return Err(match needs.obstacles.first().filter(|_| needs.edits.is_empty()) {
            Some((other, Obstacle::Guard(why))) => {
                Withheld.fault(format!("it would reach {}, which {why}", reach::listing(&[other])), KEEP_AS_IS)
            }
            Some((_, Obstacle::Bystander(place, why))) => {
                Withheld.fault(format!("it could reach {place}, which {why}"), KEEP_AS_IS)
            }
            Some((other, Obstacle::Generated)) => generated(Manual, &other.origin, change),
            Some((other, Obstacle::ManyServers)) => Manual.fault(
                format!("{} serves other mounts too, so an option there would reach them all", other.origin),
                format!("Give {} an entry of its own, with {option}", steps.target.name()),
            ),
            Some((other, Obstacle::UnknownValue)) => Unknown.fault(
                format!(
                    "{} has a variable, or a {setting} that is not a plain number",
                    reach::source(config, other, setting).origin
                ),
                format!("Check what it asks for, and set {option} there by hand if that suits"),
            ),
            None if !reach.measured.iter().any(|member| std::ptr::eq(member.definition, *definition)) => Patchable
                .fault(
                    format!(
                        "the first mount of a server decides for all, and it is missing from {}",
                        reach::listing(&lacking)
                    ),
                    format!("Add {option} there"),
                ),
            None => Patchable.fault(
                asked(definition).map_or_else(
                    || format!("{origin} defines {mount_point} without it"),
                    |_| sets(&reach::source(config, definition, setting)),
                ),
                format!("Set {option} there by hand"),
            ),
        });
    }
    if let Some(definition) = concerned.iter().find(|definition| config.generated_at(&definition.origin).is_some()) {
        return Err(generated(Unknown, &definition.origin, change));
    }
    let doubtful: Vec<_> = reach.lookalikes.iter().copied().filter(|_| setting.is_shared()).filter(lacks).collect();
    if !doubtful.is_empty() {
        let found = format!("the server of {} may be the same one under another name", reach::listing(&doubtful));
        return Err(
            Unknown.fault(found, format!("If it is, add {option} there, since the first mount decides for all"))
        );
    }
    unless_generated(config, asked(first).map(|_| reach::source(config, first, setting)).as_ref(), change)
}

fn module_option(boot: NextBoot, change: &Change) -> Result<String, Fault> {
    let config = boot.config;
    let (modules, setting, name) = (&config.modules, change.setting, change.setting.name());
    if let Some(why) = boot.risk(change) {
        return Err(Withheld.fault(why, KEEP_AS_IS));
    }
    let (at_boot, change_it) = (modules.at_boot(name), format!("Set it to {} there", change.to));
    let in_place = |set: &Configured, found: String| match config.generated_at(&set.origin) {
        Some(_) => generated(Manual, &set.origin, change),
        None => Patchable.fault(found, &change_it),
    };
    if let Some(sysctl) = modules.sysctl(name).filter(|set| !change.is_met_by(Some(&set.value))) {
        return Err(in_place(sysctl, format!("{} whenever sysctl.d is applied", sets(sysctl))));
    }
    if change.is_met_by(at_boot.map(|set| set.value.as_str())) {
        return higher_floor(change, config).map_or_else(|| unless_generated(config, at_boot, change), Err);
    }
    let in_boot_loader =
        format!("Put {} on the kernel command line, in the boot loader's settings", change.assignment());
    let sysctl_can_set_it = setting.is_sysctl() && modules.sysctl_applies(name);
    Err(match (at_boot, modules.sysctl(name)) {
        (Some(set), _) if modules.service_of(name).is_some() => {
            Manual.fault(format!("{} late in the boot", sets(set)), change_it)
        }
        (None, None) if modules.option(name).is_some() && !modules.reads_modprobe(name) => Patchable.fault(
            "only modprobe.d sets it, and at boot the module is loaded without that".into(),
            "Set it in sysctl.d too",
        ),
        (Some(set), _) if set.origin.file == KERNEL_COMMAND_LINE && !sysctl_can_set_it => Manual.fault(
            format!("the kernel command line sets {setting} to {}, and overrides modprobe.d", set.value),
            in_boot_loader,
        ),
        _ if modules.is_built_in(name) && !setting.is_sysctl() => Manual.fault(
            format!("the module of {setting} is built into this kernel, and ignores modprobe.d"),
            in_boot_loader,
        ),
        (_, Some(sysctl)) => Patchable
            .fault(format!("{}, but at boot that runs before its module is loaded", sets(sysctl)), in_boot_loader),
        (Some(set), None) => Patchable.fault(sets(set), change_it),
        (None, None) => Patchable.fault(format!("nothing sets {setting} at boot"), in_boot_loader),
    })
}

/// The kernel takes the larger of the starting size and the maximum.
fn higher_floor(change: &Change, config: &Config) -> Option<Fault> {
    let limits = change.setting == Tunable::TcpSlots && change.kind != ChangeKind::Raise;
    let floor = config.modules.at_boot(Tunable::TcpSlotFloor.name()).filter(|_| limits)?;
    (floor.number()? > change.to.parse().ok()?).then(|| {
        let found = format!(
            "{} sets {} to {}, which overrides a lower maximum",
            floor.origin,
            Tunable::TcpSlotFloor,
            floor.value
        );
        Manual.fault(found, format!("Lower it to {} or less", change.to))
    })
}

fn read_ahead(NextBoot { reach, config, .. }: NextBoot, change: &Change) -> Result<String, Fault> {
    let set = config.read_ahead.at_mount(own_files::fs_type(reach.is_v4()));
    if change.is_met_by(set.map(|set| set.value.as_str())) {
        return unless_generated(config, set, change);
    }
    let by_hand = format!("Set {} to {} in the udev rule that runs last", change.setting, change.to);
    Err(match hidden_read_ahead(config, reach, change) {
        Some(found) => Unknown.fault(
            found,
            format!("Check that it gives each new mount at least {} KiB, and raise it if not", change.to),
        ),
        None => Patchable.fault(set.map_or_else(|| "no udev rule sets it for a new mount".into(), sets), by_hand),
    })
}
