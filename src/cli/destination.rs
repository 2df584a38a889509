//! The `-o` of the commands that write a page: to a file, or else to standard output.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::ValueEnum;

use super::output;
use crate::files;
use crate::report::terminal::Style;

#[derive(Debug, clap::Args)]
pub struct Destination {
    /// Write to FILE instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Destination {
    fn file(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != Path::new("-"))
    }

    /// The format that the file's ending names.
    pub fn format<F: ValueEnum>(&self) -> Option<F> {
        F::from_str(self.file()?.extension()?.to_str()?, true).ok()
    }

    /// Fails where the file is this run, under any name.
    pub fn spare(&self, run: &Path) -> Result<()> {
        let Some(file) = self.file() else { return Ok(()) };
        let identity = |path: &Path| path.metadata().ok().filter(|at| at.is_file()).map(|at| (at.dev(), at.ino()));
        let is_the_run = identity(file).is_some_and(|found| Some(found) == identity(run));
        ensure!(!is_the_run, "{}: -o would replace a run; name another file", file.display());
        Ok(())
    }

    pub fn write(&self, render: impl FnOnce(Style) -> Result<String>) -> Result<()> {
        let Some(file) = self.file() else { return output::print(render(output::style())?) };
        files::write_atomically(file, render(Style::PLAIN)?.as_bytes())?;
        output::tell(&format!("Wrote {}", file.display()));
        Ok(())
    }
}
