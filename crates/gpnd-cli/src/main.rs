//! The `gpnd` command: arguments, progress and output over `gpnd-core` and `gpnd-eval`.

mod arguments;
mod commands;
mod console;
mod output;

use anyhow::Result;
use arguments::{Arguments, Command};
use clap::Parser;
use console::Console;
use std::backtrace::Backtrace;
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};
use std::{io, panic};

const BAD_ARGUMENTS: u8 = 2;
const FOUND_NOVEL: u8 = 3;
const PANICKED: u8 = 101;

/// A panic is told only if it ends the command. The readers turn a decoder's into a plain error.
fn main() -> ExitCode {
    static LAST: Mutex<String> = Mutex::new(String::new());
    let last = || LAST.lock().unwrap_or_else(PoisonError::into_inner);
    panic::set_hook(Box::new(move |panic| {
        *last() = format!("{panic}\n{}", Backtrace::capture());
    }));
    panic::catch_unwind(parse_and_run).unwrap_or_else(|_| {
        console::error(last().as_str());
        ExitCode::from(PANICKED)
    })
}

fn parse_and_run() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        // The message may quote a file name that the shell filled in.
        Err(error) if error.use_stderr() => {
            console::write(error.render());
            return ExitCode::from(BAD_ARGUMENTS);
        }
        Err(help) => help.exit(),
    };
    match run(arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<commands::FoundNovel>() => ExitCode::from(FOUND_NOVEL),
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            console::error(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: Arguments) -> Result<()> {
    let device = gpnd_core::open_device(&arguments.device)?;
    if let Some(threads) = arguments.threads {
        gpnd_core::rayon::ThreadPoolBuilder::new()
            .num_threads(threads.into())
            .build_global()?;
    }
    let console = Console {
        quiet: arguments.quiet,
    };
    match arguments.command {
        Command::Fit(fit) => fit.run(&device, &console),
        Command::Calibrate(calibrate) => calibrate.run(&device, &console),
        Command::Update(update) => update.run(&device, &console),
        Command::Score(score) => score.run(&device, &console),
        Command::Drift(drift) => drift.run(&device, &console),
        Command::Eval(eval) => eval.run(&device, &console),
        Command::Info(info) => info.run(),
        Command::Export(export) => export.run(&device, &console),
        Command::Reproduce(reproduce) => reproduce.run(&device, &console),
        Command::Completions(completions) => completions.run(),
    }
}

/// The reader has seen all that it wants, as `head` has.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
