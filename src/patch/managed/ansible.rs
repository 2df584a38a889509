//! An Ansible playbook.

use super::resources::{Entry, Line, Resource, State};
use super::yaml::quoted;
use crate::patch::comment::paragraph;
use crate::patch::own_files::OwnFile;
use crate::patch::request::Request;

const MOUNT_MODULE: &str = "ansible.posix.mount";

pub fn playbook(request: &Request, state: &State) -> String {
    let tasks: String = state.resources.iter().map(tasks).collect();
    let collection = if tasks.contains(MOUNT_MODULE) { " It needs the ansible.posix collection." } else { "" };
    let usage = format!(
        "This edits files, and mounts and unmounts nothing.{collection} To try it on a copy of /etc, add -e nfstune_root=DIR."
    );
    format!(
        "{}---
- name: {}
  hosts: all
  gather_facts: false
  become: \"{{{{ not nfstune_root }}}}\"
  vars:
    nfstune_root: \"\"
  tasks:{}\n",
        paragraph("", &usage),
        text(&format!("NFS settings for {}", request.subject())),
        if tasks.is_empty() { " []" } else { &tasks }
    )
}

fn tasks(resource: &Resource) -> String {
    match resource {
        Resource::File(OwnFile { path, contents }) => {
            let folder = path.rsplit_once('/').map_or("/", |(folder, _)| folder);
            let make = [("path", rooted(folder)), ("state", "directory".into())];
            let copy = [("dest", rooted(path)), ("content", text(contents)), ("mode", quoted("0644"))];
            task(&format!("Make {folder}"), "ansible.builtin.file", &make)
                + &task(&format!("Write {path}"), "ansible.builtin.copy", &copy)
        }
        Resource::NoFile(path) => task(
            &format!("Remove {path}"),
            "ansible.builtin.file",
            &[("path", rooted(path)), ("state", "absent".into())],
        ),
        Resource::Line(line) => line_task(line),
        Resource::Fstab(entry) if module_keeps(entry) => {
            let arguments = [
                ("src", text(&entry.export)),
                ("path", text(&entry.mount_point)),
                ("fstype", text(&entry.fs_type)),
                ("opts", text(&entry.options)),
                ("fstab", rooted("/etc/fstab")),
                ("state", "present".into()),
            ];
            task(&format!("Define {}", entry.mount_point), MOUNT_MODULE, &arguments)
        }
        Resource::Fstab(entry) => line_task(&entry.as_line()),
    }
}

/// The mount module expands `$NAME` in a path, and writes a tab or a newline into fstab unescaped.
fn module_keeps(entry: &Entry) -> bool {
    let is_altered = |c: char| matches!(c, '$' | '\\') || c.is_control() || (c.is_whitespace() && c != ' ');
    entry.is_regular && !entry.fields().iter().any(|field| field.contains(is_altered))
}

fn line_task(line: &Line) -> String {
    let arguments = [
        ("path", rooted(&line.file)),
        ("regexp", text(&line.pattern)),
        ("line", text(&line.text)),
        ("state", "present".into()),
    ];
    task(&format!("Set {} in {}", line.subject, line.file), "ansible.builtin.lineinfile", &arguments)
}

fn task(name: &str, module: &str, arguments: &[(&str, String)]) -> String {
    let arguments: String = arguments.iter().map(|(key, value)| format!("\n        {key}: {value}")).collect();
    format!("\n    - name: {}\n      {module}:{arguments}", text(name))
}

fn rooted(path: &str) -> String {
    quoted(&format!("{{{{ nfstune_root }}}}{path}"))
}

/// Text that Jinja will leave alone.
fn text(text: &str) -> String {
    let is_template = ["{{", "{%", "{#"].iter().any(|opening| text.contains(opening));
    format!("{}{}", if is_template { "!unsafe " } else { "" }, quoted(text))
}
