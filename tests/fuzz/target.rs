//! Gives any bytes to the reader that `READER` names, and carries what it accepts through to its output.
//!
//! `tests/fuzz/run` links this with libFuzzer. Without it, the program replays the files that it is given.
#![cfg_attr(fuzzing, no_main)]

mod readers;

use std::sync::LazyLock;

static READ: LazyLock<readers::Reader> = LazyLock::new(|| {
    let name = std::env::var("READER").unwrap_or_default();
    readers::ALL.iter().find(|(known, _)| *known == name).expect("READER names one of readers::ALL").1
});

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| READ(input));

#[cfg(not(fuzzing))]
fn main() -> std::io::Result<()> {
    std::env::args_os().skip(1).try_for_each(|path| std::fs::read(path).map(|input| READ(&input)))
}
