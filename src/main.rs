fn main() -> std::process::ExitCode {
    git_skillopt::main()
}
