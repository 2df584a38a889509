//! The `nfstune` command.

fn main() -> std::process::ExitCode {
    nfstune::cli::main()
}
