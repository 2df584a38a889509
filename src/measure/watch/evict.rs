//! Dropping files from this node's page cache, in a process of its own so that a hung mount cannot hold the watch.

use std::fs::{self, OpenOptions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use serde::{Deserialize, Serialize};

use crate::run::Eviction;
use crate::{files, units};

/// The hidden flag of `watch` that runs [`serve`].
pub const WORKER_FLAG: &str = "evict-worker";
/// Dropping cached pages takes time too, so a large file goes in pieces that each count as progress.
const PIECE_BYTES: u64 = units::GIB;

/// One line of the worker's output.
#[derive(Serialize, Deserialize)]
enum Progress {
    SoFar(Eviction),
    Done(Eviction),
    Failed(String),
}

/// Evicts these files, and those under these folders. Gives up after `patience` without progress.
pub fn evict(paths: &[PathBuf], patience: Duration) -> Result<Eviction> {
    let mut worker = Command::new("/proc/self/exe")
        .args(["watch", &format!("--{WORKER_FLAG}"), "--"])
        .args(paths)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .context("cannot start the process that evicts files")?;
    let output = BufReader::new(worker.stdout.take().context("the process that evicts files has no output")?);
    let (sender, lines) = mpsc::channel();
    let reader =
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    let outcome = loop {
        match lines.recv_timeout(patience).map(|line| serde_json::from_str(&line)) {
            Ok(Ok(Progress::SoFar(_))) => {}
            Ok(Ok(Progress::Done(eviction))) => break Ok(eviction),
            Ok(Ok(Progress::Failed(message))) => break Err(anyhow!("--evict: {message}")),
            Ok(Err(_)) | Err(RecvTimeoutError::Disconnected) => break Err(anyhow!("--evict: its process ended early")),
            Err(RecvTimeoutError::Timeout) => {
                let _ = worker.kill();
                let waited = humantime::format_duration(patience);
                bail!("--evict: the mount is stalled, with no answer for {waited}; check the server and the network");
            }
        }
    };
    // The reader must be gone before signals are blocked, or it would take them.
    let _ = (worker.wait(), reader.join());
    outcome
}

/// The worker's side: evicts, and reports each step on `output`.
pub fn serve(paths: &[PathBuf], output: &mut impl Write) -> Result<()> {
    let mut walk = Walk { total: Eviction::default(), output };
    let last = match paths.iter().try_for_each(|path| walk.named(path)) {
        Ok(()) => Progress::Done(walk.total),
        Err(error) => Progress::Failed(format!("{error:#}")),
    };
    Ok(walk.tell(&last)?)
}

struct Walk<'a, W> {
    total: Eviction,
    output: &'a mut W,
}

impl<W: Write> Walk<'_, W> {
    fn named(&mut self, path: &Path) -> Result<()> {
        let kind = fs::metadata(path).map_err(|error| files::explain(path, "evict", &error))?.file_type();
        if kind.is_file() {
            return self.file(path).map_err(|error| files::explain(path, "evict", &error));
        }
        let mut folders = vec![path.to_owned()];
        while let Some(folder) = folders.pop() {
            self.folder(&folder, &mut folders)?;
        }
        Ok(())
    }

    /// Follows a link to a file, as a model cache is made of them, and never one to a folder.
    fn folder(&mut self, folder: &Path, later: &mut Vec<PathBuf>) -> Result<()> {
        let explain = |error: io::Error| files::explain(folder, "evict", &error);
        for entry in fs::read_dir(folder).map_err(explain)? {
            let entry = entry.map_err(explain)?;
            let path = entry.path();
            if entry.file_type().map_err(explain)?.is_dir() {
                later.push(path);
            } else if path.is_file() {
                self.file(&path).map_err(|error| files::explain(&path, "evict", &error))?;
            }
            self.tell(&Progress::SoFar(self.total))?;
        }
        Ok(())
    }

    fn file(&mut self, path: &Path) -> io::Result<()> {
        let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        let bytes = file.metadata()?.len();
        for offset in (0..bytes).step_by(PIECE_BYTES as usize) {
            posix_fadvise(&file, offset as _, PIECE_BYTES as _, PosixFadviseAdvice::POSIX_FADV_DONTNEED)?;
            self.tell(&Progress::SoFar(self.total))?;
        }
        self.total = Eviction { files: self.total.files + 1, bytes: self.total.bytes.saturating_add(bytes) };
        Ok(())
    }

    fn tell(&mut self, progress: &Progress) -> io::Result<()> {
        writeln!(self.output, "{}", serde_json::to_string(progress)?)?;
        self.output.flush()
    }
}
