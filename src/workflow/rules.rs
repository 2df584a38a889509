//! Reads a site's rule files on top of the built-in ones.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::advice::rules::RuleSet;
use crate::{files, text};

pub const SITE_FOLDER: &str = "/etc/nfstune/rules.d";

/// The rules in force, and the site's files that went into them.
pub struct Loaded {
    pub rules: RuleSet,
    pub files: Vec<PathBuf>,
}

/// Each of `named` is a folder or one file.
pub fn load(named: &[PathBuf]) -> Result<Loaded> {
    let site = Path::new(SITE_FOLDER);
    let mut files = if site.exists() { files_in(site)? } else { Vec::new() };
    for path in named {
        files.extend(if path.is_dir() { files_in(path)? } else { vec![path.clone()] });
    }
    let mut rules = RuleSet::default();
    for file in &files {
        rules.add(&file.display().to_string(), &text::decode(files::read_bytes(file)?))?;
    }
    Ok(Loaded { rules, files })
}

/// The YAML files, by name. Editors' hidden and backup files are passed over.
fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let unreadable = |error| files::explain(folder, "read", &error);
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let (name, path) = (entry.file_name().to_string_lossy().to_lowercase(), entry.path());
        if !name.starts_with('.') && (name.ends_with(".yaml") || name.ends_with(".yml")) {
            // Opening a pipe would wait for ever.
            ensure!(path.is_file(), "{}: not a plain file; remove it from the folder", path.display());
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}
