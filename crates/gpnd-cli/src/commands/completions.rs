use crate::arguments::Arguments;
use anyhow::Result;
use clap::{Args, CommandFactory};
use clap_complete::Shell;
use std::io::{self, Write};

/// Print a script that completes commands and options in a shell
#[derive(Args)]
#[command(after_help = "\
Examples:
  eval \"$(gpnd completions bash)\"      # in ~/.bashrc, or with zsh in ~/.zshrc after compinit
  gpnd completions fish > ~/.config/fish/completions/gpnd.fish")]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(&self) -> Result<()> {
        // `generate` would panic on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "gpnd", &mut script);
        Ok(io::stdout().write_all(&script)?)
    }
}
