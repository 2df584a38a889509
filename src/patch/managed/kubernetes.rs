//! A StorageClass and a PersistentVolume, with what must be set on the node instead.

use super::resources::{Resource, State};
use super::yaml::quoted;
use crate::advice::Scope;
use crate::host::config::server_of;
use crate::patch::comment::paragraph;
use crate::patch::own_files::OwnFile;
use crate::patch::request::Request;
use crate::text::printable;

/// These speak to mount(8), systemd or autofs, and mean nothing to a kubelet.
const NOT_FOR_PODS: [&str; 11] =
    ["defaults", "_netdev", "nofail", "auto", "noauto", "bg", "user", "users", "nouser", "comment", "fstype"];
/// Well inside the 253 characters of a name.
const MAX_NAME_CHARACTERS: usize = 60;

pub fn objects(request: &Request, state: &State) -> String {
    let export = &request.mount.export;
    let (server, path) = (server_of(export), export.find(":/").map_or("/", |colon| &export[colon + 1..]));
    let name = object_name(server, path);
    let (server, path) = (quoted(server), quoted(path));
    let options = |indent: &str| mount_options(&state.options, indent);
    format!(
        "{}{}---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: {name}
provisioner: nfs.csi.k8s.io
parameters:
  server: {server}
  share: {path}
reclaimPolicy: Retain
{}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: {name}
spec:
  capacity:
    storage: 1Ti
  accessModes:
    - ReadWriteMany
  persistentVolumeReclaimPolicy: Retain
  nfs:
    server: {server}
    path: {path}
{}
",
        usage(request),
        node_settings(request, state),
        options(""),
        options("  ")
    )
}

fn usage(request: &Request) -> String {
    if request.changes_of(Scope::Mount).next().is_none() {
        return paragraph("", "No mount option changes: the objects below only repeat the present ones.");
    }
    let host = request.hostname.as_deref().unwrap_or("one node");
    let usage = format!(
        "Copy mountOptions into your own objects; the names, provisioner and capacity here are examples. The StorageClass \
         must be recreated, and only new volumes get its options: edit each existing PersistentVolume too. Then drain each \
         node, since every pod that mounts this server there must stop before nconnect changes. The options reach every \
         node that mounts the volume, and were worked out on {host}: give unlike nodes a class of their own."
    );
    paragraph("", &usage)
}

fn node_settings(request: &Request, state: &State) -> String {
    if request.changes.iter().all(|change| change.scope == Scope::Mount) {
        return String::new();
    }
    let file = |path: &str, lines: &str| {
        let lines =
            lines.lines().filter(|line| !line.starts_with('#')).map(|line| format!("#     {}\n", printable(line)));
        format!("#   {}:\n{}", printable(path), lines.collect::<String>())
    };
    let files = state.resources.iter().filter_map(|resource| match resource {
        Resource::File(OwnFile { path, .. }) | Resource::NoFile(path) if path.contains("/systemd/") => None,
        Resource::File(OwnFile { path, contents }) => Some(file(path, contents)),
        Resource::NoFile(path) => Some(file(path, "(remove it)")),
        Resource::Line(line) if line.file == "/etc/sysctl.conf" => Some(file(&line.file, &line.text)),
        Resource::Line(_) | Resource::Fstab(_) => None,
    });
    let lead = "A volume cannot set the following. Set it on each node, in its image or with the diff, Ansible or Puppet format:";
    format!("#\n{}{}", paragraph("", lead), files.collect::<String>())
}

fn mount_options(options: &[String], indent: &str) -> String {
    let is_for_pods = |option: &&String| {
        !option.starts_with("x-") && !NOT_FOR_PODS.contains(&option.split('=').next().unwrap_or_default())
    };
    let items: String =
        options.iter().filter(is_for_pods).map(|option| format!("\n{indent}  - {}", quoted(option))).collect();
    format!("{indent}mountOptions:{}", if items.is_empty() { " []" } else { &items })
}

fn object_name(server: &str, path: &str) -> String {
    let whole: String = format!("nfs {server} {path}").chars().take(MAX_NAME_CHARACTERS).collect();
    let parts = whole.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("-").to_lowercase()
}
