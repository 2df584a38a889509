//! A Puppet manifest.

use super::resources::{Entry, Line, Resource, State};
use crate::patch::comment::paragraph;
use crate::patch::own_files::OwnFile;
use crate::text::is_control;

/// Every node has these, and a site may well manage them already.
const USUAL_FOLDERS: [&str; 4] = ["/etc/modprobe.d", "/etc/modules-load.d", "/etc/sysctl.d", "/etc/udev/rules.d"];

pub fn manifest(state: &State) -> String {
    let body: String = state.resources.iter().map(declarations).collect();
    let mut usage = "This unmounts nothing.".to_owned();
    if body.contains("\nmount {") {
        usage += " When it changes a mount's options, Puppet tries `mount -o remount` once, which ignores nconnect and \
                  refuses a new rsize; with remounts => false it would unmount.";
    }
    if body.contains("\nfile_line {") {
        usage += " It needs the puppetlabs-stdlib module.";
    }
    paragraph("", &usage) + &body
}

fn declarations(resource: &Resource) -> String {
    match resource {
        Resource::File(OwnFile { path, contents }) => {
            let folder =
                path.rsplit_once('/').map(|(folder, _)| folder).filter(|folder| !USUAL_FOLDERS.contains(folder));
            let make = folder.map(|folder| declaration("file", folder, &[("ensure", "directory".into())]));
            let attributes = [("ensure", "file".into()), ("mode", quoted("0644")), ("content", quoted(contents))];
            make.unwrap_or_default() + &declaration("file", path, &attributes)
        }
        Resource::NoFile(path) => declaration("file", path, &[("ensure", "absent".into())]),
        Resource::Line(line) => file_line(line),
        Resource::Fstab(entry) if type_keeps(entry) => {
            let attributes = [
                ("ensure", "present".into()),
                ("device", quoted(&entry.export)),
                ("fstype", quoted(&entry.fs_type)),
                ("options", quoted(&entry.options)),
                ("remounts", "true".into()),
            ];
            declaration("mount", &entry.mount_point, &attributes)
        }
        Resource::Fstab(entry) => file_line(&entry.as_line()),
    }
}

/// The mount type refuses white space, and escapes nothing.
fn type_keeps(entry: &Entry) -> bool {
    entry.is_regular
        && !entry
            .fields()
            .iter()
            .any(|field| field.contains(|c: char| c.is_whitespace() || c.is_control() || c == '\\'))
}

fn file_line(line: &Line) -> String {
    let attributes = [("path", quoted(&line.file)), ("match", quoted(&line.pattern)), ("line", quoted(&line.text))];
    declaration("file_line", &format!("{} in {}", line.subject, line.file), &attributes)
}

fn declaration(kind: &str, title: &str, attributes: &[(&str, String)]) -> String {
    let width = attributes.iter().map(|(name, _)| name.len()).max().unwrap_or_default();
    let lines: String = attributes.iter().map(|(name, value)| format!("  {name:width$} => {value},\n")).collect();
    format!("\n{kind} {{ {}:\n{lines}}}\n", quoted(title))
}

fn quoted(text: &str) -> String {
    if !text.contains(is_control) {
        return format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"));
    }
    let escape = |c: char| match c {
        '"' | '\\' | '$' => format!("\\{c}"),
        '\n' => "\\n".into(),
        c if is_control(c) => format!("\\u{{{:x}}}", u32::from(c)),
        c => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
