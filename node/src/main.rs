//! The `stripelog` program.

fn main() -> std::process::ExitCode {
    stripelog::run()
}
