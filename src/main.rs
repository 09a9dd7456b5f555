fn main() -> std::process::ExitCode {
    aspectd::cli::main()
}
