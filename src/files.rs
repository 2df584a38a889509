//! The user's own files: read within a bound, and written whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::NamedTempFile;

use crate::{text, units};

/// No input may be larger, so that a device or a data file named by mistake ends in a message.
pub const MAX_INPUT_BYTES: u64 = 256 * units::MIB;

/// Reads a text file, or standard input for `-`, in any encoding that [`text::decode`] knows.
pub fn read_text(path: &Path) -> Result<String> {
    let text = text::decode(read_bytes(path)?);
    ensure!(!text.trim().is_empty(), "{}: the file is empty; check that it was copied whole", path.display());
    Ok(text)
}

/// Reads a file as it is, or standard input for `-`.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut read = |source: &mut dyn Read| source.take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes);
    let outcome =
        if path == Path::new("-") { read(&mut io::stdin()) } else { File::open(path).and_then(|mut f| read(&mut f)) };
    outcome.map_err(|error| explain(path, "read", &error))?;
    ensure!(
        bytes.len() as u64 <= MAX_INPUT_BYTES,
        "{}: larger than the limit of {}; check that this is the right file",
        path.display(),
        units::size(MAX_INPUT_BYTES)
    );
    Ok(bytes)
}

/// Replaces `path` in one step, so that a crash or a full disk leaves the earlier file as it was.
pub fn write_atomically(path: &Path, contents: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let existing = fs::metadata(path).ok();
        // Renaming over /dev/stdout or a pipe would replace it with a plain file.
        if existing.as_ref().is_some_and(|found| !found.is_file()) {
            return fs::write(path, contents);
        }
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let mut draft = draft_beside(&path)?;
        if let Some(existing) = existing {
            draft.as_file().set_permissions(existing.permissions())?;
        }
        draft.as_file_mut().write_all(contents)?;
        draft.as_file().sync_all()?;
        draft.persist(&path)?;
        Ok(())
    };
    write().map_err(|error| explain(path, "write", &error))
}

/// Fails now where [`write_atomically`] would fail later, so that no measurement is made in vain.
pub fn check_writable(path: &Path) -> Result<()> {
    match fs::metadata(path) {
        Ok(found) if found.is_dir() => Err(explain(path, "write", &ErrorKind::IsADirectory.into())),
        Ok(found) if !found.is_file() => Ok(()),
        _ => draft_beside(path).map(drop).map_err(|error| explain(path, "write", &error)),
    }
    .context("nothing was measured")
}

fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    tempfile::Builder::new().prefix(".nfstune-").permissions(Permissions::from_mode(0o666)).tempfile_in(folder)
}

/// An I/O error with the file's name, the cause and the next step.
pub fn explain(path: &Path, verb: &str, error: &io::Error) -> anyhow::Error {
    let cause_and_remedy = match error.kind() {
        ErrorKind::NotFound => "no such file or folder; check the path".into(),
        ErrorKind::PermissionDenied => "permission denied; check its mode and owner, or choose another path".into(),
        ErrorKind::IsADirectory => "it is a folder; name a file".into(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "no space left; free some, or choose another path".into(),
        ErrorKind::ReadOnlyFilesystem => "the file system is read-only; choose another path".into(),
        _ => format!("{error}; check the path and its file system"),
    };
    anyhow!("cannot {verb} {}: {cause_and_remedy}", path.display())
}
