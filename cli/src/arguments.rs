//! The command line, and its help.

use clap::{Args, Parser, Subcommand, ValueEnum};
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Parser)]
#[command(
    name = "earmark",
    version,
    about,
    after_help = "Examples:
  earmark enroll intro.wav -o host.earmark
  earmark extract episode.wav --voice host.earmark -o clean.wav
  earmark split episode.wav --voice host.earmark --voice guest.earmark -o tracks"
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Keep one voice in recordings
    #[command(after_help = "Examples:
  earmark extract episode.wav --voice host.earmark -o clean.wav
  earmark extract episode.m4a --voice 0:05-0:20 -o clean.flac     enroll from the input itself
  earmark extract *.wav --voice Host -o cleaned                   a library voice, into a folder
  ffmpeg -i show.mkv -f wav - | earmark extract - --voice Host -o - | ffmpeg -i - clean.mp3")]
    Extract(Extract),
    /// Write a track per voice, one for the rest, and labels of who speaks when
    #[command(after_help = "Example:
  earmark split episode.wav --voice host.earmark --voice guest.earmark -o tracks")]
    Split(Split),
    /// Make a voice from clips in which one person speaks alone
    #[command(after_help = "Examples:
  earmark enroll intro.wav outro.mp3 -o host.earmark
  earmark enroll episode.wav --passage 12:05-12:30 --name Guest   into the library")]
    Enroll(Enroll),
    /// List and manage the library of voices that the plugin shares
    #[command(after_help = "Examples:
  earmark voices
  earmark voices import host.earmark
  earmark voices default host")]
    Voices {
        #[command(subcommand)]
        action: Option<VoicesAction>,
    },
    /// Print a PipeWire configuration for an "Earmark microphone"
    #[command(after_help = "Example:
  earmark pipewire > ~/earmark.conf && pipewire -c ~/earmark.conf")]
    Pipewire(Pipewire),
    /// Print completions for a shell
    #[command(after_help = "Example:
  earmark completions bash > ~/.local/share/bash-completion/completions/earmark")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Extract {
    /// Recordings, or - for a WAV stream on standard input
    #[arg(required = true, value_name = "IN")]
    pub inputs: Vec<PathBuf>,
    /// A clip, a profile, a name from the library, or a time range of the input such as 0:05-0:20
    #[arg(long)]
    pub voice: OsString,
    /// A .wav or .flac file, a folder, or - for a WAV stream on standard output
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// Turn everything else down by at most this many dB
    #[arg(long, value_name = "DB", value_parser = decibels, default_value = "full")]
    pub reduction: f32,
    /// Write what is removed instead of the voice
    #[arg(long)]
    pub removed: bool,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Split {
    /// A recording, or - for a WAV stream on standard input
    #[arg(value_name = "MIX")]
    pub input: PathBuf,
    /// Once for each voice: a clip, a profile, a name from the library, or a time range of the input
    #[arg(long = "voice", value_name = "VOICE", required = true)]
    pub voices: Vec<OsString>,
    /// The folder for the tracks and labels
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Common {
    /// Studio sounds better; Live gives what the plugin's 40 ms mode does
    #[arg(long, value_enum, default_value_t = Mode::Studio)]
    pub mode: Mode,
    /// The format of files written into a folder
    #[arg(long, value_enum, default_value_t = Container::Wav)]
    pub format: Container,
    /// Replace files that exist. An input is never replaced
    #[arg(long)]
    pub force: bool,
    /// Use a checkpoint of the trainer instead of the built-in weights
    #[arg(long, value_name = "FILE")]
    pub weights: Option<PathBuf>,
}

#[derive(Args)]
pub struct Enroll {
    /// Recordings of the one voice
    #[arg(required = true, value_name = "CLIP")]
    pub clips: Vec<PathBuf>,
    /// The profile to write. Without this the voice goes into the library
    #[arg(short, long, value_name = "NAME.earmark", required_unless_present = "name")]
    pub output: Option<PathBuf>,
    /// The voice's name [default: the profile's file name]
    #[arg(long)]
    pub name: Option<String>,
    /// Use only this time range of each clip, such as 12:05-12:30
    #[arg(long, value_name = "FROM-TO", value_parser = crate::voices::time_range)]
    pub passage: Option<std::ops::Range<f64>>,
    /// Replace the profile's file if it exists
    #[arg(long, requires = "output")]
    pub force: bool,
}

#[derive(Subcommand)]
pub enum VoicesAction {
    /// Print the names; the default is marked
    List,
    /// Add a profile or a clip
    Import { file: PathBuf },
    /// Write a voice as a profile
    Export {
        name: String,
        #[arg(short, long, value_name = "NAME.earmark")]
        output: PathBuf,
        /// Replace the file if it exists
        #[arg(long)]
        force: bool,
    },
    /// Give a voice another name
    Rename { name: String, new_name: String },
    /// Delete a voice, after asking
    Delete {
        name: String,
        /// Do not ask
        #[arg(long)]
        yes: bool,
    },
    /// Choose the voice that the LADSPA plugin and the standalone application start with
    Default { name: String },
}

#[derive(Args)]
pub struct Pipewire {
    /// The LADSPA plugin [default: beside this command, or where `cargo xtask install` puts it]
    #[arg(long, value_name = "earmark_ladspa.so")]
    pub plugin: Option<PathBuf>,
    /// The node name of the microphone to clean [default: the system's default]
    #[arg(long, value_name = "NODE")]
    pub source: Option<String>,
    /// Make a stereo microphone
    #[arg(long)]
    pub stereo: bool,
    /// Studio has 96 ms of latency and Live 40 ms
    #[arg(long, value_enum, default_value_t = Mode::Studio)]
    pub mode: Mode,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Mode {
    Studio,
    Live,
}

impl From<Mode> for dsp_core::Mode {
    fn from(mode: Mode) -> Self {
        if mode == Mode::Live { Self::Live } else { Self::Studio }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Container {
    Wav,
    Flac,
}

impl Container {
    pub fn extension(self) -> &'static str {
        if self == Self::Flac { "flac" } else { "wav" }
    }
}

fn decibels(text: &str) -> Result<f32, &'static str> {
    if text == "full" {
        Ok(f32::INFINITY)
    } else {
        text.parse().ok().filter(|&value| value >= 0.0).ok_or("give 0 or more dB, or full")
    }
}
