//! The NFS lines of /etc/fstab.

use super::definition::{self, Definition, DefinitionKind, OptionsField};
use super::scan::{self, Joining, Line, Quoting};
use super::tree::{File, Tree};
use crate::host::escapes::unescape;

pub fn definitions(tree: &Tree) -> Vec<Definition> {
    let Some(file) = tree.open("/etc/fstab") else { return Vec::new() };
    file.lines(Joining::Never).iter().filter_map(|line| entry(&file, line)).collect()
}

fn entry(file: &File, line: &Line) -> Option<Definition> {
    let mut fields = scan::words(&file.bytes, line.span.clone(), Quoting::None);
    let before_comment = fields.iter().take(6).take_while(|field| file.bytes[field.start] != b'#').count();
    fields.truncate(before_comment);
    let text = |index: usize| Some(unescape(&file.bytes[fields.get(index)?.clone()]));
    let (export, mount_point, fs_type) = (text(0)?, text(1)?, text(2)?);
    if !definition::is_nfs(&fs_type, &export) {
        return None;
    }
    let end = fields.last()?.end;
    file.keep(&(line.span.start..end));
    let span = fields.get(3).cloned().unwrap_or(end..end);
    Some(Definition {
        kind: DefinitionKind::Fstab,
        mount_point: scan::normal_path(&mount_point),
        export,
        fs_type,
        origin: file.origin(line),
        lists: vec![definition::option_list(file, line, span.clone(), unescape::<[u8]>)],
        field: OptionsField { span, lead: " ".into(), line_start: line.start },
    })
}
