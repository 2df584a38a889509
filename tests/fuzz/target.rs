//! Gives any bytes to the readers that the project wrote, and carries what they accept through to its output.
//!
//! `tests/fuzz/run` links this with libFuzzer. Without it, the program replays the files that it is given.
#![cfg_attr(fuzzing, no_main)]

mod readers;

/// The first byte chooses the reader, so one corpus serves them all.
fn read(input: &[u8]) {
    if let Some((choice, rest)) = input.split_first() {
        readers::ALL[usize::from(*choice) % readers::ALL.len()](rest);
    }
}

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| read(input));

#[cfg(not(fuzzing))]
fn main() -> std::io::Result<()> {
    std::env::args_os().skip(1).try_for_each(|path| std::fs::read(path).map(|input| read(&input)))
}
