fn main() {
    aspectd::cli::main()
}
