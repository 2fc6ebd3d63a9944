use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::from(pounet_cli::run(std::env::args_os()))
}
